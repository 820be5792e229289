package rust

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// showEnum shows a variant as its name or, if it has fields, as {Name: fields}.
func showEnum(sh lang.Shaper, o lang.Object, variants *debuginfo.Variants) ir.Value {
	if variants.Tag == nil {
		if len(variants.Cases) != 1 {
			return lang.Unavailable("the enum has no variants")
		}
		return showVariant(sh, o, &variants.Cases[0])
	}
	tag, size, cause := lang.TagOf(o.Place, variants)
	if sh.Spend(1); cause != "" {
		return lang.Unavailable(cause)
	}
	choice := ir.Value{Kind: ir.Choice, X: tag, Size: int(size)}
	var byDefault []ir.Field
	for i := range variants.Cases {
		c := &variants.Cases[i]
		option := ir.Field{Name: c.Name, Match: c.Match, Value: showVariant(sh, o, c)}
		if len(c.Match) > 0 {
			choice.Fields = append(choice.Fields, option)
		} else {
			byDefault = append(byDefault, option)
		}
	}
	if len(byDefault) > 1 {
		return lang.Unavailable("the debug info does not tell its variants apart")
	}
	choice.Fields = append(choice.Fields, byDefault...)
	return choice
}

func showVariant(sh lang.Shaper, o lang.Object, c *debuginfo.Variant) ir.Value {
	if len(c.Type.Underlying().Members()) == 0 {
		return ir.Value{Kind: ir.Label, Text: c.Name}
	}
	fields := sh.Record(o.As(o.Plus(c.BitOffset), c.Type))
	if len(fields.Fields) == 1 && fields.Fields[0].Name == "0" && !fields.Cut {
		fields = fields.Fields[0].Value
	}
	return ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: c.Name, Value: fields}}}
}
