package filter

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// mirrored gives the operator that keeps its meaning when the sides swap.
var mirrored = map[probespec.Op]probespec.Op{
	probespec.OpEqual: probespec.OpEqual, probespec.OpNotEqual: probespec.OpNotEqual,
	probespec.OpLess: probespec.OpGreater, probespec.OpGreater: probespec.OpLess,
	probespec.OpLessEqual: probespec.OpGreaterEqual, probespec.OpGreaterEqual: probespec.OpLessEqual,
}

// keywords are the constants that every integer can be compared with.
var keywords = map[string]uint64{"true": 1, "false": 0, "nil": 0, "null": 0, "NULL": 0, "nullptr": 0}

// comparison binds a leaf of the filter, with its value on the left.
func (s *scope) comparison(written *probespec.Cond) (*ir.Expr, *fault) {
	c := *written
	if c.Op == probespec.OpNonzero {
		c.Op, c.Right = probespec.OpNotEqual, probespec.Operand{Span: c.Span, Kind: probespec.OperandInt}
	}
	left, f := s.named(c.Left)
	if op, swaps := mirrored[c.Op]; f != nil && f.absent && swaps {
		right, rightFault := s.named(c.Right)
		if rightFault == nil || c.Left.Kind != probespec.OperandValue {
			left, f = right, rightFault
			c.Op, c.Left, c.Right = op, c.Right, c.Left
		}
	}
	if f != nil {
		return nil, f
	}
	if name, ok := left.dynamicType(); ok && c.Right.Kind == probespec.OperandString {
		left = name
	}
	cond, f := s.compare(left, &c)
	if f != nil {
		return nil, f
	}
	return s.guard(left, cond), nil
}

func (s *scope) named(o probespec.Operand) (target, *fault) {
	if o.Kind == probespec.OperandValue {
		return s.resolve(o.Value)
	}
	f := s.faultf(o.Span, "expected the name of a value, found a constant").choices("", "values", s.known)
	f.absent = true
	return target{}, f
}

// guard makes cond false unless each variant on the way to t has the case
// that t lies in.
func (s *scope) guard(t target, cond *ir.Expr) *ir.Expr {
	for n := len(t.path) - 1; n > 0; n-- {
		if outer := (target{path: t.path[:n], value: ir.Resolve(s.args, t.path[:n])}); outer.value.Kind == ir.Choice {
			cond = ir.And(inCases(outer, func(i int) bool { return i == t.path[n] }), cond)
		}
	}
	return cond
}

func (s *scope) compare(left target, c *probespec.Cond) (*ir.Expr, *fault) {
	v := left.value
	switch {
	case v.Kind == ir.Unavailable || v.Kind == ir.Null:
		// Its type is unknown here, and the comparison is false whatever it is.
		return ir.Try(ir.Fail("")), nil
	case v.Kind == ir.Struct || v.Kind == ir.List:
		return nil, s.faultf(c.Left.Span, "%s is %s, which cannot be compared whole", c.Left.Value, describe(v)).
			hint("compare a part of it, as in NAME.MEMBER or NAME[0]").choices("", "members", fieldNames(v))
	case c.Left.Mask != nil && !isInteger(v):
		return nil, s.faultf(c.Left.Span, "& needs an integer, and %s is %s", c.Left.Value, describe(v))
	case v.IsString() || v.Kind == ir.Label:
		return s.compareString(left, c)
	case v.Kind == ir.Choice:
		return s.compareChoice(left, c)
	case c.Op == probespec.OpMatch:
		return nil, s.faultf(c.Left.Span, "~ needs a string, and %s is %s", c.Left.Value, describe(v))
	default:
		return s.compareNumber(left, c)
	}
}

func isInteger(v *ir.Value) bool {
	return v.IsScalar() && v.Kind != ir.Float || v.Kind == ir.Latency || v.Kind == ir.Delta
}

func (s *scope) compareString(left target, c *probespec.Cond) (*ir.Expr, *fault) {
	op, text := c.Op, c.Right.Text
	switch {
	case c.Right.Kind != probespec.OperandString:
		return nil, s.faultf(c.Right.Span, "%s is a string, so compare it with text in quotes", c.Left.Value).
			hint(`as in %[1]s == "abc" or %[1]s ~ "ab*"`, c.Left.Value)
	case op == probespec.OpMatch:
		prefix, open := strings.CutSuffix(text, "*")
		if strings.Contains(prefix, "*") && !left.isTypeName {
			return nil, s.faultf(c.Right.Span, "~ matches a prefix, so a * may only end the pattern")
		}
		if text = prefix; !open {
			op = probespec.OpEqual
		}
	case op != probespec.OpEqual && op != probespec.OpNotEqual:
		return nil, s.faultf(c.Span, "strings have no order").hint("compare them with ==, != or ~")
	}
	test := left.kept().Equals(text)
	switch isLabel := left.value.Kind == ir.Label; {
	case isLabel && op == probespec.OpMatch:
		test = ir.Truth(strings.HasPrefix(left.value.Text, text))
	case isLabel:
		test = ir.Truth(left.value.Text == text)
	case op == probespec.OpMatch:
		test = left.kept().HasPrefix(text)
	}
	if op == probespec.OpNotEqual {
		test = ir.Not(test)
	}
	return ir.Try(test), nil
}

func (s *scope) compareNumber(left target, c *probespec.Cond) (*ir.Expr, *fault) {
	x, f := s.masked(left, c.Left)
	if f != nil {
		return nil, f
	}
	against := func(y ir.Integer) *ir.Expr {
		if left.value.Kind == ir.Float {
			return ir.Try(ir.CompareFloats(x.X, ir.Relation(c.Op), y.X, left.value.Size))
		}
		return ir.Try(ir.Compare(x, ir.Relation(c.Op), y))
	}
	right, f := s.named(c.Right)
	switch {
	case f != nil && f.absent && c.Right.Mask == nil:
		y, f := s.literal(left.value, c.Right)
		if f != nil {
			return nil, f
		}
		return against(y), nil
	case f != nil:
		return nil, f
	case right.value.Kind == ir.Unavailable:
		return s.compare(right, c)
	}
	l, r := left.value, right.value
	sameFloats := l.Kind == ir.Float && r.Kind == ir.Float && l.Size == r.Size && c.Right.Mask == nil
	if !sameFloats && (!isInteger(l) || !isInteger(r)) {
		return nil, s.faultf(c.Span, "cannot compare %s with %s", describe(l), describe(r))
	}
	y, f := s.masked(right, c.Right)
	if f != nil {
		return nil, f
	}
	return s.guard(right, against(y)), nil
}

func (s *scope) masked(t target, o probespec.Operand) (ir.Integer, *fault) {
	if o.Mask == nil {
		return ir.Integer{X: t.kept().Number(), Signed: t.value.Kind == ir.Signed}, nil
	}
	mask, f := s.literal(t.value, *o.Mask)
	if f != nil {
		return mask, f
	}
	return ir.Integer{X: ir.Apply(ir.OpAnd, t.kept().Number(), mask.X)}, nil
}

func integer(n uint64, negative bool) ir.Integer {
	return ir.Integer{X: ir.Const(int64(n)), Signed: negative}
}

// literal reads o as a constant of the type of v, which is a number.
func (s *scope) literal(v *ir.Value, o probespec.Operand) (ir.Integer, *fault) {
	whole := o.Kind == probespec.OperandInt || o.Kind == probespec.OperandDuration
	switch {
	case v.Kind == ir.Float && o.Kind == probespec.OperandFloat:
		return ir.Integer{X: ir.FloatBits(o.Float, v.Size)}, nil
	case v.Kind == ir.Float && o.Kind == probespec.OperandInt && o.Negative:
		return ir.Integer{X: ir.FloatBits(float64(int64(o.Int)), v.Size)}, nil
	case v.Kind == ir.Float && o.Kind == probespec.OperandInt:
		return ir.Integer{X: ir.FloatBits(float64(o.Int), v.Size)}, nil
	case v.Kind == ir.Float:
		return ir.Integer{}, s.faultf(o.Span, "expected a number to go with %s", describe(v))
	case whole:
		return integer(o.Int, o.Negative), nil
	case o.Kind == probespec.OperandString && len(o.Text) == 1 && v.Size == 1 && len(v.Enum) == 0:
		return character(v, o.Text[0]), nil
	case o.Kind == probespec.OperandFloat || o.Kind == probespec.OperandString && len(v.Enum) == 0:
		return ir.Integer{}, s.faultf(o.Span, "expected a whole number to go with %s", describe(v))
	default:
		return s.enumerator(v, o)
	}
}

func character(v *ir.Value, c byte) ir.Integer {
	if v.Kind == ir.Signed {
		return integer(uint64(int8(c)), int8(c) < 0)
	}
	return integer(uint64(c), false)
}

func (s *scope) enumerator(v *ir.Value, o probespec.Operand) (ir.Integer, *fault) {
	word := spelling(o)
	var names []string
	for _, e := range v.Enum {
		if sameConstant(e.Name, word) {
			return integer(uint64(e.Value), v.Kind == ir.Signed && e.Value < 0), nil
		}
		names = append(names, e.Name)
	}
	if n, ok := keywords[word]; ok {
		return integer(n, false), nil
	}
	if len(names) > 0 {
		return ir.Integer{}, s.faultf(o.Span, "%s is not a constant of %s", word, describe(v)).choices(word, "constants", names)
	}
	return ir.Integer{}, s.faultf(o.Span, "expected a number, and %s names no constant here", word).choices(word, "values", s.known)
}

// spelling returns the name that o gives, with or without quotes.
func spelling(o probespec.Operand) string {
	if o.Kind == probespec.OperandString {
		return o.Text
	}
	return o.String()
}

// sameConstant lets either name have a scope that the other lacks: Color::Red is Red.
func sameConstant(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return a == b || strings.HasSuffix(a, "::"+b) || strings.HasSuffix(a, "."+b)
}

// compareChoice tests which case a variant holds.
func (s *scope) compareChoice(left target, c *probespec.Cond) (*ir.Expr, *fault) {
	fields := left.value.Fields
	if c.Right.Kind == probespec.OperandInt && c.Op != probespec.OpMatch {
		right := integer(c.Right.Int, c.Right.Negative)
		return ir.Try(ir.Compare(ir.Integer{X: left.kept().Number()}, ir.Relation(c.Op), right)), nil
	}
	if c.Op != probespec.OpEqual && c.Op != probespec.OpNotEqual {
		return nil, s.faultf(c.Span, "%s is %s, so compare it with == or !=", c.Left.Value, describe(left.value))
	}
	word := spelling(c.Right)
	n, isKeyword := keywords[word]
	named := func(f ir.Field) bool {
		return f.Name != "" && sameConstant(f.Name, word) || f.Value.Kind == ir.Null && isKeyword && n == 0
	}
	if !slices.ContainsFunc(fields, named) {
		return nil, s.faultf(c.Right.Span, "%s has no case %s", c.Left.Value, word).choices(word, "cases", fieldNames(left.value))
	}
	return inCases(left, func(i int) bool { return named(fields[i]) == (c.Op == probespec.OpEqual) }), nil
}

// inCases is true when the variant t can be read and holds a wanted case.
func inCases(t target, wanted func(field int) bool) *ir.Expr {
	fields := t.value.Fields
	last := len(fields) - 1
	wantDefault := last >= 0 && len(fields[last].Match) == 0 && wanted(last)
	// The default is whatever the other cases are not.
	tests := []*ir.Expr{ir.Apply(ir.OpAnd, t.kept().Number(), ir.Const(0))}
	for i, f := range fields {
		for _, n := range f.Match {
			if wanted(i) != wantDefault {
				tests = append(tests, ir.Apply(ir.OpEq, t.kept().Number(), ir.Const(int64(n))))
			}
		}
	}
	if wantDefault {
		return ir.Try(ir.Not(ir.Or(tests...)))
	}
	return ir.Try(ir.Or(tests...))
}
