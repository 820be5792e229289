package fetch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// rustFatPointer matches the names of the pointers that carry a length.
var rustFatPointer = regexp.MustCompile(`^(?:&|&mut |\*const |\*mut |alloc::boxed::Box<)(str(?:$|[,>])|\[)`)

// rustSequence recognises &str, slices, String and Vec.
func (f *frame) rustSequence(o object, t *debuginfo.Type) *sequence {
	if m := rustFatPointer.FindStringSubmatch(t.Name); m != nil {
		return f.counted(o, "data_ptr", "length", m[1] != "[")
	}
	text := t.Name == "alloc::string::String"
	if vec, ok := f.only(o, "vec"); text && ok {
		o, t = vec, vec.typ.Underlying()
	}
	if !strings.HasPrefix(t.Name, "alloc::vec::Vec<") || len(t.TemplateArgs()) == 0 {
		return nil
	}
	buffer, okBuffer := f.only(o, "buf")
	length, okLength := f.only(o, "len")
	if !okBuffer || !okLength {
		return nil
	}
	// The wrappers round the pointer change from one release to the next.
	leaves, _ := f.leaves(buffer.typ)
	i := slices.IndexFunc(leaves, func(l leaf) bool { return l.typ.Kind == debuginfo.Pointer })
	if i < 0 {
		return nil
	}
	seq := f.newSequence(buffer.plus(8*leaves[i].offset), length.place)
	seq.elem, seq.text, seq.owned = t.TemplateArgs()[0], text, true
	return seq
}

// tagOf reads the number that tells the variants of an enum at p apart.
func tagOf(p place, variants *debuginfo.Variants) (x *ir.Expr, size int64, cause string) {
	size = min(variants.Tag.Type.Size(), 8)
	x, cause = p.plus(variants.Tag.BitOffset).bits(8*size, false)
	return x, size, cause
}

// onlyVariant returns p, readable only while the enum there is in one variant.
func onlyVariant(p place, variants *debuginfo.Variants, name string) place {
	if variants.Tag == nil {
		return p
	}
	tag, _, cause := tagOf(p, variants)
	if cause != "" {
		return pointee(nil, cause)
	}
	own := variants.Cases[slices.IndexFunc(variants.Cases, func(c debuginfo.Variant) bool { return c.Name == name })]
	if len(own.Match) > 0 {
		return p.onlyIf(isAnyOf(tag, own.Match))
	}
	var others []uint64
	for _, c := range variants.Cases {
		others = append(others, c.Match...)
	}
	return p.onlyIf(ir.Apply(ir.OpEq, isAnyOf(tag, others), ir.Const(0)))
}

// isAnyOf is 1 if x is among values, and 0 otherwise.
func isAnyOf(x *ir.Expr, values []uint64) *ir.Expr {
	switch half := len(values) / 2; len(values) {
	case 0:
		return ir.Const(0)
	case 1:
		return ir.Apply(ir.OpEq, x, ir.Const(int64(values[0])))
	default:
		return ir.Apply(ir.OpOr, isAnyOf(x, values[:half]), isAnyOf(x, values[half:]))
	}
}

// rustEnum shows a variant as its name or, if it has fields, as {Name: fields}.
func (sh *shaper) rustEnum(o object, variants *debuginfo.Variants) ir.Value {
	if variants.Tag == nil {
		if len(variants.Cases) != 1 {
			return unavailable("the enum has no variants")
		}
		return sh.rustVariant(o, &variants.Cases[0])
	}
	tag, size, cause := tagOf(o.place, variants)
	if sh.budget--; cause != "" {
		return unavailable(cause)
	}
	choice := ir.Value{Kind: ir.Choice, X: tag, Size: int(size)}
	var byDefault []ir.Field
	for i := range variants.Cases {
		c := &variants.Cases[i]
		option := ir.Field{Name: c.Name, Match: c.Match, Value: sh.rustVariant(o, c)}
		if len(c.Match) > 0 {
			choice.Fields = append(choice.Fields, option)
		} else {
			byDefault = append(byDefault, option)
		}
	}
	if len(byDefault) > 1 {
		return unavailable("the debug info does not tell its variants apart")
	}
	choice.Fields = append(choice.Fields, byDefault...)
	return choice
}

func (sh *shaper) rustVariant(o object, c *debuginfo.Variant) ir.Value {
	if len(c.Type.Underlying().Members()) == 0 {
		return ir.Value{Kind: ir.Label, Text: c.Name}
	}
	fields := sh.record(o.as(o.plus(c.BitOffset), c.Type))
	if len(fields.Fields) == 1 && fields.Fields[0].Name == "0" && !fields.Cut {
		fields = fields.Fields[0].Value
	}
	return ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: c.Name, Value: fields}}}
}
