package version1

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/probespec"
)

// cond is a filter at one site. Nil is false.
type cond struct {
	Test        probespec.Op
	A, B        *cond
	Left, Right operand
}

type operand struct {
	Path     []int
	Mask     *uint64
	Int      uint64
	Negative bool
	Float    float64
	Text     string
}

func and(a, b *cond) *cond {
	if a == nil || b == nil {
		return nil
	}
	return &cond{Test: "&&", A: a, B: b}
}

func or(a, b *cond) *cond {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &cond{Test: "||", A: a, B: b}
}

func (t *target) test(op probespec.Op, right operand) *cond {
	return &cond{Test: op, Left: operand{Path: t.path}, Right: right}
}

var (
	mirrored = map[probespec.Op]probespec.Op{"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
	keywords = map[string]uint64{"true": 1, "false": 0, "nil": 0, "null": 0, "NULL": 0, "nullptr": 0}
)

// bind notes in fits whether each comparison has made sense at some site.
func (s site) bind(c *probespec.Cond, fits map[*probespec.Cond]bool) *cond {
	switch c.Op {
	case "!":
		return &cond{Test: "!", A: s.bind(c.A, fits)}
	case "&&":
		return and(s.bind(c.A, fits), s.bind(c.B, fits))
	case "||":
		return or(s.bind(c.A, fits), s.bind(c.B, fits))
	}
	bound, ok := s.comparison(*c)
	if fits[c] = fits[c] || ok; !ok {
		return nil
	}
	return bound
}

func (s site) comparison(c probespec.Cond) (*cond, bool) {
	if c.Op == probespec.OpNonzero {
		c.Op, c.Right = "!=", probespec.Operand{Kind: probespec.OperandInt}
	}
	if op, swaps := mirrored[c.Op]; swaps && s.named(c.Left) == nil {
		c.Op, c.Left, c.Right = op, c.Right, c.Left
	}
	left := s.named(c.Left)
	if left == nil {
		return nil, false
	}
	if c.Right.Kind == probespec.OperandString {
		left = cmp.Or(left.typeName(), left)
	}
	var bound *cond
	ok := true
	switch {
	case left.is("unavailable", "null"):
		bound = left.test("==", operand{})
	case left.is("struct", "list") || c.Left.Mask != nil && !left.isInteger():
		ok = false
	case left.isString() || left.is("label"):
		bound, ok = left.compareText(c.Op, c.Right.Text), c.Right.Kind == probespec.OperandString && !strings.ContainsAny(string(c.Op), "<>")
	case c.Op == "~":
		ok = false
	case left.is("choice"):
		bound, ok = left.compareChoice(c.Op, c.Right)
	default:
		bound, ok = left.compareNumber(c, s.named(c.Right))
	}
	return left.guard(bound), ok
}

// guard makes c false unless each variant on the way to t has the case that t lies in.
func (t *target) guard(c *cond) *cond {
	for ; t.outer != nil; t = t.outer {
		if t.outer.is("choice") {
			c = and(t.outer.inCases(func(i int) bool { return i == t.path[len(t.path)-1] }), c)
		}
	}
	return c
}

func (t *target) compareText(op probespec.Op, text string) *cond {
	if prefix, open := strings.CutSuffix(text, "*"); op == "~" && open {
		text = prefix
	} else if op == "~" {
		op = "=="
	}
	switch {
	case !t.is("label"):
		return t.test(op, operand{Text: text})
	case op == "~" && strings.HasPrefix(t.Text, text), op != "~" && (t.Text == text) == (op == "=="):
		return &cond{Test: "!"}
	}
	return nil
}

// compareNumber compares t with right or, if that is nil, with a constant.
func (t *target) compareNumber(c probespec.Cond, right *target) (*cond, bool) {
	left, ok := t.masked(c.Left.Mask)
	switch {
	case right == nil:
		constant, known := t.literal(c.Right)
		return &cond{Test: c.Op, Left: left, Right: constant}, ok && known && c.Right.Mask == nil
	case right.is("unavailable"):
		return right.test("==", operand{}), ok
	}
	other, known := right.masked(c.Right.Mask)
	alike := t.isInteger() && right.isInteger() || t.is("float") && right.is("float") && t.Size == right.Size
	return right.guard(&cond{Test: c.Op, Left: left, Right: other}), ok && known && alike
}

func (t *target) masked(mask *probespec.Operand) (operand, bool) {
	if mask == nil {
		return operand{Path: t.path}, true
	}
	bits, ok := t.literal(*mask)
	return operand{Path: t.path, Mask: &bits.Int}, ok
}

// literal reads o as a constant of the type of v, which is a number.
func (v *value) literal(o probespec.Operand) (operand, bool) {
	switch {
	case v.is("float") && o.Kind == probespec.OperandInt && o.Negative:
		return operand{Float: float64(int64(o.Int))}, true
	case v.is("float") && o.Kind == probespec.OperandInt:
		return operand{Float: float64(o.Int)}, true
	case v.is("float"):
		return operand{Float: o.Float}, o.Kind == probespec.OperandFloat
	case o.Kind == probespec.OperandInt || o.Kind == probespec.OperandDuration:
		return operand{Int: o.Int, Negative: o.Negative}, true
	case o.Kind == probespec.OperandString && len(v.Enum) == 0:
		if len(o.Text) != 1 || v.Size != 1 {
			return operand{}, false
		}
		if v.is("signed") {
			return operand{Int: uint64(int8(o.Text[0])), Negative: int8(o.Text[0]) < 0}, true
		}
		return operand{Int: uint64(o.Text[0])}, true
	}
	for _, e := range v.Enum {
		if sameConstant(e.Name, spelling(o)) {
			return operand{Int: uint64(e.Value), Negative: v.is("signed") && e.Value < 0}, true
		}
	}
	n, ok := keywords[spelling(o)]
	return operand{Int: n}, ok
}

func spelling(o probespec.Operand) string {
	if o.Kind == probespec.OperandString {
		return o.Text
	}
	return o.String()
}

func sameConstant(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return a == b || strings.HasSuffix(a, "::"+b) || strings.HasSuffix(a, "."+b)
}

func (t *target) compareChoice(op probespec.Op, o probespec.Operand) (*cond, bool) {
	if o.Kind == probespec.OperandInt {
		return t.test(op, operand{Int: o.Int, Negative: o.Negative}), true
	}
	n, isKeyword := keywords[spelling(o)]
	named := func(f field) bool {
		return f.Name != "" && sameConstant(f.Name, spelling(o)) || f.Value.is("null") && isKeyword && n == 0
	}
	return t.inCases(func(i int) bool { return named(t.Fields[i]) == (op == "==") }), (op == "==" || op == "!=") && slices.ContainsFunc(t.Fields, named)
}

// inCases is true when the variant t holds a wanted case.
func (t *target) inCases(wanted func(field int) bool) (c *cond) {
	last := len(t.Fields) - 1
	wantDefault := last >= 0 && len(t.Fields[last].Match) == 0 && wanted(last)
	if wantDefault {
		c = t.test(">=", operand{})
	}
	for i, f := range t.Fields {
		for _, n := range f.Match {
			if wantDefault && !wanted(i) {
				c = and(c, t.test("!=", operand{Int: n}))
			} else if !wantDefault && wanted(i) {
				c = or(c, t.test("==", operand{Int: n}))
			}
		}
	}
	return c
}
