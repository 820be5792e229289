package compile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
)

// addReturns gives t the returns of out-of-line bodies. The kernel wants one
// kind of probe at all the sites of an event: uretprobes, or plain probes on
// the return instructions. parts are the function's split-off tails.
func (c *compilation) addReturns(t *target, heads, parts []*body) error {
	if slices.ContainsFunc(heads, c.isNeverCalled) {
		return c.spec.Errorf(c.spec.Point.Span, "%s is not entered by a call, so it never returns", t.title).
			Hint("probe the return of a function, or an instruction here without %%return")
	}
	hazard, recursive, callsBack, plain := "", false, false, true
	for _, h := range heads {
		hazard = cmp.Or(hazard, c.uretprobeHazard(h))
		recursive = recursive || c.callsItself(h, parts)
		callsBack = callsBack || c.callsBack(h)
		exits, err := c.exitsOf(h, parts)
		plain = plain && err == nil && len(exits.tailCalls) == 0 && len(exits.returns) > 0
	}
	switch {
	case hazard != "" && (plain || slices.ContainsFunc(heads, c.mayUnwind)):
		return c.addReturnInstructions(t, heads, parts, hazard)
	case recursive && plain:
		return c.addReturnInstructions(t, heads, parts, "the kernel drops uretprobes nested more than 64 deep")
	case callsBack && plain:
		return c.addReturnInstructions(t, heads, parts, "it may call its user's code, which may throw")
	}
	if recursive {
		t.notef("%s calls itself, and the kernel drops returns nested more than 64 deep; goprobe trace counts them as lost", t.title)
	}
	if callsBack {
		t.notef("only a uretprobe covers every return of %s: if it calls C++ or Rust code that throws through it, the program aborts", t.title)
	}
	for _, h := range heads {
		start, call := c.callOf(h)
		s := c.newSite(h, fetch.Uretprobe, c.firstProbeable(h), "a uretprobe, which fires in the caller")
		s.Uretprobe, s.at.Start, s.Call = true, &start, call
		call.ReturnFrame = ir.Offset(ir.Reg(c.arch.SP), -c.poppedByCallee(h))
		t.sites = append(t.sites, s)
	}
	return nil
}

func (c *compilation) addReturnInstructions(t *target, heads, parts []*body, reason string) error {
	var tailCalls []string
	for _, h := range heads {
		exits, err := c.exitsOf(h, parts)
		if err != nil {
			return c.spec.Errorf(c.spec.Point.Span, "cannot find the return instructions of %s: %v", t.title, err).
				Hint("a uretprobe is no way out: %s", reason)
		}
		tailCalls = append(tailCalls, exits.tailCalls...)
		start, call := c.callOf(h)
		for _, addr := range exits.returns {
			s := c.newSite(h, fetch.Return, addr, "a return instruction, because "+reason)
			s.at.Start, s.Call = &start, call
			if h.goFunc != nil {
				s.setPosition(c.positionAt(addr))
			}
			t.sites = append(t.sites, s)
		}
	}
	switch {
	case len(t.sites) == 0 && len(tailCalls) > 0:
		return c.spec.Errorf(c.spec.Point.Span, "%s has no return instruction: it ends in a tail call %s", t.title, some(tailCalls)).
			Hint("a uretprobe is no way out: %s", reason).
			Hint("probe the return of what it calls, or build with -fno-optimize-sibling-calls")
	case len(t.sites) == 0:
		return c.spec.Errorf(c.spec.Point.Span, "%s has no return instruction: it never returns", t.title)
	case len(tailCalls) > 0:
		t.notef("%s%%return does not cover calls that end in a tail call: %s", t.title, some(tailCalls))
	}
	return nil
}

// exits is the ways out of a body.
type exits struct {
	returns []uint64
	// tailCalls describes the jumps after which another function returns for it.
	tailCalls []string
}

func (b *Binary) exitsOf(h *body, parts []*body) (exits, error) {
	var found exits
	for queue, done := []uint64{h.entry}, 0; done < len(queue); done++ {
		f, err := b.decode(queue[done])
		if err != nil {
			return exits{}, err
		}
		for _, exit := range f.Exits() {
			switch {
			case exit.Kind == arch.Return:
				found.returns = append(found.returns, exit.Addr)
			case exit.Kind == arch.IndirectTailCall:
				found.tailCalls = append(found.tailCalls, fmt.Sprintf("through a pointer at %#x", exit.Addr))
			case exit.Kind == arch.SelfCall || slices.Contains(queue, exit.Target):
			case startsBody(parts, exit.Target) && !calls(f, exit.Target):
				queue = append(queue, exit.Target) // its own tail, which returns for it
			default:
				found.tailCalls = append(found.tailCalls, fmt.Sprintf("to %s at %#x", b.label(exit.Target), exit.Addr))
			}
		}
	}
	return found, nil
}

func startsBody(bodies []*body, addr uint64) bool {
	return slices.ContainsFunc(bodies, func(b *body) bool { return b.entry == addr })
}

func calls(f *arch.Func, addr uint64) bool {
	return slices.ContainsFunc(f.Branches(), func(br arch.Branch) bool { return br.Call && br.Target == addr })
}

func (b *Binary) callsItself(h *body, parts []*body) bool {
	return slices.ContainsFunc(append([]*body{h}, parts...), func(from *body) bool {
		f, err := b.decode(from.entry)
		return err == nil && calls(f, h.entry)
	})
}

// callOf pairs the entry of a body with its return instructions.
func (c *compilation) callOf(h *body) (fetch.Site, *ir.Call) {
	start := c.entrySite(h)
	frame := ir.Offset(ir.Reg(c.arch.SP), c.arch.EntryCFA)
	call := &ir.Call{EntryFrame: frame, ReturnFrame: frame}
	if start.at.Kind == fetch.Body {
		if call.EntryFrame = c.frameAt(start.Addr); call.EntryFrame == nil {
			start, call.EntryFrame = c.newSite(h, fetch.Entry, h.entry, ""), frame
		}
	}
	// Assembly may use g's register for anything.
	if h.name.language == debuginfo.Go && (h.goFunc == nil || !h.goFunc.IsAssembly()) {
		// The stack may move during the call. Its top moves with it.
		var top *ir.Expr
		call.Owner, top = c.values.Goroutine(start.at)
		call.EntryFrame = ir.Apply(ir.OpSub, top, ir.Reg(c.arch.SP))
		call.ReturnFrame = call.EntryFrame
	}
	call.Entry = start.Place
	return start.at, call
}

// frameAt returns the canonical frame address at an instruction, or nil.
func (b *Binary) frameAt(addr uint64) *ir.Expr {
	row, err := b.frames().Row(addr)
	if err != nil || row.CFA.Expr != nil {
		return nil
	}
	register, ok := b.arch.DWARFRegister(uint64(row.CFA.Reg))
	if !ok {
		return nil
	}
	return ir.Offset(ir.Reg(register), row.CFA.Offset)
}

// poppedByCallee returns the N of a 32-bit function's "ret $N", which leaves
// the stack pointer that far above the frame.
func (b *Binary) poppedByCallee(h *body) int64 {
	if b.info.Arch != ir.I386 {
		return 0
	}
	const retImmediate = 0xc2
	found, _ := b.exitsOf(h, nil)
	for _, addr := range found.returns {
		if code := b.elf.Data(addr, 3); len(code) == 3 && code[0] == retImmediate {
			return int64(binary.LittleEndian.Uint16(code[1:]))
		}
	}
	return 0
}
