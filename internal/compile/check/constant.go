package check

import (
	"cmp"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// keywords are the constants that every integer can be compared with.
var keywords = map[string]uint64{"true": 1, "false": 0, "nil": 0, "null": 0, "NULL": 0, "nullptr": 0}

func constant(n uint64, negative bool) Operand {
	if negative {
		return computed(ir.Signed, 8, ir.Const(int64(n)))
	}
	return computed(ir.Unsigned, 8, ir.Const(int64(n)))
}

// literal reads o as a constant of the type of like, which is a number or nil.
func (c *checker) literal(like *ir.Value, o probespec.Operand) (Operand, *fault) {
	v := cmp.Or(like, &ir.Value{Kind: ir.Signed, Size: 8})
	float := func(f float64) (Operand, *fault) { return computed(ir.Float, v.Size, ir.FloatBits(f, v.Size)), nil }
	switch isText := o.Kind == probespec.OperandString; {
	case v.Kind == ir.Float && o.Kind == probespec.OperandFloat:
		return float(o.Float)
	case v.Kind == ir.Float && o.Kind == probespec.OperandInt && o.Negative:
		return float(float64(int64(o.Int)))
	case v.Kind == ir.Float && o.Kind == probespec.OperandInt:
		return float(float64(o.Int))
	case v.Kind == ir.Float:
		return Operand{}, c.faultf(o.Span, "expected a number to go with %s", describe(v))
	case o.Kind == probespec.OperandInt || o.Kind == probespec.OperandDuration:
		return constant(o.Int, o.Negative), nil
	case isText && len(o.Text) == 1 && v.Size == 1 && len(v.Enum) == 0 && v.Kind == ir.Signed:
		return constant(uint64(int8(o.Text[0])), int8(o.Text[0]) < 0), nil
	case isText && len(o.Text) == 1 && v.Size == 1 && len(v.Enum) == 0:
		return constant(uint64(o.Text[0]), false), nil
	case !isText || len(v.Enum) == 0:
		return Operand{}, c.faultf(o.Span, "expected a whole number to go with %s", describe(v))
	}
	if named, ok := enumerator(v, o.Text); ok {
		return named, nil
	}
	return Operand{}, c.noConstant(v, o.Span, o.Text)
}

// enumerator finds a keyword, or a constant of like, which may be nil.
func enumerator(like *ir.Value, word string) (Operand, bool) {
	for _, e := range cmp.Or(like, &ir.Value{}).Enum {
		if sameConstant(e.Name, word) {
			return constant(uint64(e.Value), like.Kind == ir.Signed && e.Value < 0), true
		}
	}
	n, ok := keywords[word]
	return constant(n, false), ok && like != nil
}

// Constant returns what a word means beside a value such as like.
func Constant(like *ir.Value, word string) (Operand, bool) { return enumerator(like, word) }

func (c *checker) noConstant(v *ir.Value, at probespec.Span, word string) *fault {
	var names []string
	for _, e := range v.Enum {
		names = append(names, e.Name)
	}
	return c.faultf(at, "%s is not a constant of %s", word, describe(v)).choices(word, "constants", names)
}

// sameConstant lets either name have a scope that the other lacks: Color::Red is Red.
func sameConstant(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return a == b || strings.HasSuffix(a, "::"+b) || strings.HasSuffix(a, "."+b)
}
