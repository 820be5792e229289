package cpp

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// smart stands for a plain pointer. One to an array has no length to go by.
func (p *probe) smart(pointer lang.Object) lang.Contents {
	p.unknown = p.unknown || pointer.Type.Underlying().Kind != debuginfo.Pointer
	c := lang.Contents{Pointer: &pointer}
	if args := p.o.Type.TemplateArgs(); len(args) > 0 && args[0].Underlying().Kind == debuginfo.Array {
		addr := p.number(pointer)
		c.Many = true
		c.Show = func(lang.DeepShaper) ir.Value {
			return ir.NullOr(addr, ir.Value{Kind: ir.Hex, Size: p.Arch.PtrSize, X: addr})
		}
	}
	return c
}

func sharedPointer(p *probe) lang.Contents { return p.smart(p.member("_M_ptr", "__ptr_")) }

func uniquePointer(p *probe) lang.Contents {
	if !p.has("_M_t") {
		return p.smart(p.member("__ptr_"))
	}
	// The deleter shares a tuple with the pointer, and is one base further in.
	return p.smart(p.member("_M_head_impl"))
}

func optional(p *probe) lang.Contents {
	engaged, value := p.number(p.member("_M_engaged", "__engaged_")), p.member("_M_value", "__val_")
	held := value.As(value.OnlyIf(ir.Not(ir.Not(engaged))), value.Type)
	return lang.Contents{Held: &held, Show: func(sh lang.DeepShaper) ir.Value { return ir.NullOr(engaged, sh.Shape(value)) }}
}

func atomic(p *probe) lang.Contents {
	value := p.member("_M_i", "_M_p", "_M_fp", "__a_value")
	return lang.Contents{Held: &value, Show: func(sh lang.DeepShaper) ir.Value { return sh.Shape(value) }}
}

// variant keeps its alternatives in a chain of unions, each of one and the rest.
func variant(p *probe) lang.Contents {
	index := p.number(p.member("_M_index", "__index"))
	var alternatives []lang.Object
	for rest := p.member("_M_u", "__data"); !p.unknown && len(rest.Type.Underlying().Members()) > 0; rest = p.in(rest, "_M_rest", "__tail") {
		holder := p.in(rest, "_M_first", "__head")
		value := p.in(holder, "_M_storage", "__value")
		if p.unknown {
			break
		}
		// One with a destructor is kept as raw bytes.
		if args := holder.Type.TemplateArgs(); len(args) > 0 {
			value.Type = args[0]
		}
		alternatives = append(alternatives, value)
	}
	return lang.Contents{Show: func(sh lang.DeepShaper) ir.Value {
		choice := ir.Value{Kind: ir.Choice, X: index, Size: 8}
		for i, value := range alternatives {
			shown := ir.Value{Kind: ir.Null}
			if !strings.HasSuffix(template(value.Type), "monostate") {
				shown = sh.Shape(value)
			}
			choice.Fields = append(choice.Fields, ir.Field{Match: []uint64{uint64(i)}, Value: shown})
		}
		valueless := ir.Field{Match: []uint64{1<<8 - 1, 1<<16 - 1, 1<<32 - 1}, Value: ir.Value{Kind: ir.Null}}
		choice.Fields = append(choice.Fields, valueless)
		return choice
	}}
}
