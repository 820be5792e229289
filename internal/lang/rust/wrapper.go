package rust

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

func nonNull(p *probe) lang.Contents {
	pointer := p.in(p.o, "pointer")
	p.unknown = p.unknown || pointer.Type.Underlying().Kind != debuginfo.Pointer
	return lang.Contents{Pointer: &pointer}
}

// counted is Rc or Arc, whose target follows its counts. The pointer carries a
// length or a vtable if the target has no size of its own.
func counted(p *probe) lang.Contents {
	pointer, member := p.in(p.o, "ptr", "pointer"), map[string]string{"Rc": "value", "Arc": "data"}[p.name]
	if vtable, ok := find(pointer, "vtable"); ok {
		counts, table := p.number(p.in(pointer, "pointer")), p.number(vtable)
		// A vtable starts with the drop function, the size and the alignment.
		align := ir.Load(ir.Offset(table, 2*p.WordSize()), p.Arch.PtrSize)
		past := ir.Apply(ir.OpAnd, ir.Offset(align, 2*p.WordSize()-1), ir.Apply(ir.OpSub, ir.Const(0), align))
		return p.dynamic(ir.Apply(ir.OpAdd, counts, past), table)
	}
	length, sliced := find(pointer, "length")
	if !sliced {
		p.in(at(nil, p.target(pointer)), member)
		return lang.Contents{Pointer: &pointer, Member: member}
	}
	data := p.in(pointer, "data_ptr")
	first := p.in(at(p.number(data), p.target(data)), member)
	_, argument, _ := strings.Cut(p.o.Type.Underlying().Name, "<")
	isText := strings.HasPrefix(argument, "str,") || argument == "str>"
	if p.unknown = p.unknown || !isText && !strings.HasPrefix(argument, "["); p.unknown {
		return lang.Contents{}
	}
	addr, _ := first.Address(1)
	return lang.Contents{Sequence: &lang.Sequence{Data: addr, Length: p.number(length), Elem: first.Type, Text: isText, Owned: true}}
}

// cell is any type that guards one value.
func cell(p *probe) lang.Contents {
	inner := p.o
	if p.name != "UnsafeCell" {
		inner, _ = find(p.o, "value", "data", "v")
		p.unknown = standardName(inner.Type) != "UnsafeCell"
	}
	value := p.in(inner, "value")
	if strings.HasPrefix(p.name, "Atomic") {
		value = unwrap(value, "__0") // a wrapper that aligns it
	}
	return lang.Contents{Held: &value, Show: func(sh lang.DeepShaper) ir.Value {
		shown := sh.Shape(value)
		if args := p.o.Type.TemplateArgs(); shown.IsScalar() && (p.name == "AtomicBool" || p.name == "Atomic" && len(args) > 0 && args[0].Kind == debuginfo.Bool) {
			shown.Kind = ir.Bool
		}
		return shown
	}}
}

// text is a sequence of bytes, which in a C string includes the NUL.
func (p *probe) text(seq *lang.Sequence) lang.Contents {
	if p.unknown = p.unknown || seq == nil; p.unknown {
		return lang.Contents{}
	}
	if seq.Text = true; seq.Cause == "" && (p.name == "CString" || p.name == "CStr") {
		seq.Length = ir.Check(seq.Length, ir.Offset(seq.Length, -1), "")
	}
	return lang.Contents{Sequence: seq}
}

func ownedText(p *probe) lang.Contents {
	seq := p.Meaning(unwrap(p.o, "inner")).Sequence
	if seq != nil {
		seq.Owned = true
	}
	return p.text(seq)
}

func borrowedText(p *probe) lang.Contents {
	data, length := p.number(p.in(p.o, "data_ptr")), p.number(p.in(p.o, "length"))
	return p.text(&lang.Sequence{Data: data, Length: length})
}

// cow is text whichever of its two variants it holds.
func cow(p *probe) lang.Contents {
	var sides [2]*lang.Sequence
	variants := p.o.Type.Underlying().Variants()
	if p.unknown = variants == nil || variants.Tag == nil || len(variants.Cases) != len(sides); p.unknown {
		return lang.Contents{}
	}
	for i, c := range variants.Cases {
		held := p.in(p.o, c.Name, "__0")
		if p.unknown {
			return lang.Contents{}
		}
		if sides[i] = p.Contents(held).Sequence; sides[i] == nil {
			sides[i] = p.Meaning(held).Sequence
		}
		if p.unknown = sides[i] == nil || !sides[i].Text; p.unknown {
			return lang.Contents{}
		}
		p.read(nil, sides[i].Cause)
	}
	matches := variants.Cases[0].Match
	if len(matches) == 0 {
		matches, sides[0], sides[1] = variants.Cases[1].Match, sides[1], sides[0]
	}
	tag, _, cause := lang.TagOf(p.o.Place, variants)
	if p.read(tag, cause); p.cause != "" || len(matches) != 1 {
		p.unknown = len(matches) != 1
		return lang.Contents{Sequence: &lang.Sequence{Text: true}}
	}
	isFirst := ir.Apply(ir.OpEq, tag, ir.Const(int64(matches[0])))
	return p.text(&lang.Sequence{Data: ir.If(isFirst, sides[0].Data, sides[1].Data), Length: ir.If(isFirst, sides[0].Length, sides[1].Length), Owned: true})
}

func traitObject(p *probe) lang.Contents {
	return p.dynamic(p.number(p.in(p.o, "pointer")), p.number(p.in(p.o, "vtable")))
}

// dynamic shows the object at addr as the type that its vtable is for.
func (p *probe) dynamic(addr, vtable *ir.Expr) lang.Contents {
	return lang.Contents{Show: func(sh lang.DeepShaper) ir.Value {
		return sh.Refer(lang.TypeKey{Use: "dyn"}, addr, vtable, 0, p.byVtable)
	}}
}

func (p *probe) byVtable(sh lang.DeepShaper) ir.Value {
	var vtables []debuginfo.Vtable
	if data, err := p.DWARF(); err == nil {
		vtables, _ = data.Vtables() // one that is not found is marked at each hit
	}
	unknown := func(cause string) ir.Value {
		return lang.Dynamic(lang.Unavailable(cause), ir.Value{Kind: ir.Hex, Size: p.Arch.PtrSize, X: ir.Var(0)})
	}
	choice := ir.Value{Kind: ir.Choice, X: ir.Apply(ir.OpSub, ir.Var(1), ir.Addr(0)), Size: p.Arch.PtrSize}
	first := map[uint64]int{}
	for _, v := range vtables {
		name := v.Type.String()
		if i, seen := first[v.Addr]; !seen {
			first[v.Addr] = len(choice.Fields)
			choice.Fields = append(choice.Fields, ir.Field{Name: name, Match: []uint64{v.Addr}, Value: lang.Dynamic(ir.Literal(name), sh.Object(ir.Var(0), v.Type, 1))})
		} else if choice.Fields[i].Name != name {
			choice.Fields[i].Value = unknown("the compiler gave several types one vtable")
		}
	}
	choice.Fields = append(choice.Fields, ir.Field{Value: unknown("this file does not describe its type")})
	return choice
}
