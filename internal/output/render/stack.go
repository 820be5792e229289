package render

import "github.com/goprobe/goprobe/internal/ir"

func (e *encoder) jsonStack(stack *ir.Stack) {
	e.raw(`,"stack":[`)
	for i := range stack.Frames {
		frame := &stack.Frames[i]
		if i > 0 {
			e.raw(",")
		}
		e.raw(`{"func":`)
		e.wordOrNull(frame.Func)
		e.raw(`,"file":`)
		e.wordOrNull(frame.File)
		e.raw(`,"line":`)
		if frame.Line > 0 {
			e.uint(uint64(frame.Line))
		} else {
			e.raw("null")
		}
		e.raw(`,"addr":`)
		e.hex(frame.Addr)
		e.raw(`,"module":`)
		e.wordOrNull(frame.Module)
		if e.raw(`,"offset":`); frame.Module != "" {
			e.hex(frame.Offset)
		} else {
			e.raw("null")
		}
		e.raw("}")
	}
	e.raw("]")
	if stack.Cut != "" {
		e.raw(`,"stack_cut":`)
		e.word(stack.Cut)
		e.path = append(e.path, "stack"...)
		e.cutIf(true)
		e.path = e.path[:0]
	}
}

func (e *encoder) wordOrNull(s string) {
	if s == "" {
		e.raw("null")
	} else {
		e.word(s)
	}
}

func (e *encoder) textStack(stack *ir.Stack) {
	for i := range stack.Frames {
		frame := &stack.Frames[i]
		e.raw("\t")
		if frame.Func == "" {
			e.hex(frame.Addr)
		} else {
			e.word(frame.Func)
		}
		if frame.Func == "" && frame.Module != "" {
			e.raw(" ")
			e.word(frame.Module)
			e.raw("+")
			e.hex(frame.Offset)
		}
		if frame.File != "" {
			e.raw(" ")
			e.word(frame.File)
			e.raw(":")
			e.uint(uint64(frame.Line))
		}
		e.raw("\n")
	}
	if stack.Cut != "" {
		e.raw("\t<cut: ")
		e.word(stack.Cut)
		e.raw(">\n")
	}
}
