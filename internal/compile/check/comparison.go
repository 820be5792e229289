package check

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// mirrored gives the operator that keeps its meaning when the sides swap.
var mirrored = map[probespec.Op]probespec.Op{
	probespec.OpEqual: probespec.OpEqual, probespec.OpNotEqual: probespec.OpNotEqual,
	probespec.OpLess: probespec.OpGreater, probespec.OpGreater: probespec.OpLess,
	probespec.OpLessEqual: probespec.OpGreaterEqual, probespec.OpGreaterEqual: probespec.OpLessEqual,
}

// join builds the logic of cond around the tests of its comparisons, which it
// takes in the order of comparisons. Long chains come out as balanced trees.
func join(cond *probespec.Cond, next func() *ir.Expr) *ir.Expr {
	switch cond.Op {
	case probespec.OpNot:
		return ir.Not(join(cond.A, next))
	case probespec.OpAnd, probespec.OpOr:
		var terms []*probespec.Cond
		first := cond
		for ; first.Op == cond.Op; first = first.A {
			terms = append(terms, first.B)
		}
		var tests []*ir.Expr
		for _, term := range slices.Backward(append(terms, first)) {
			tests = append(tests, join(term, next))
		}
		if cond.Op == probespec.OpAnd {
			return ir.And(tests...)
		}
		return ir.Or(tests...)
	default:
		return next()
	}
}

// comparisons appends the leaves of cond.
func comparisons(leaves []*probespec.Cond, cond *probespec.Cond) []*probespec.Cond {
	switch {
	case cond == nil:
		return leaves
	case cond.A == nil:
		return append(leaves, cond)
	default:
		return comparisons(comparisons(leaves, cond.A), cond.B)
	}
}

// joinAll is join for tests that are at hand.
func joinAll(cond *probespec.Cond, tests []*ir.Expr) *ir.Expr {
	return join(cond, func() (next *ir.Expr) {
		next, tests = tests[0], tests[1:]
		return next
	})
}

func (c *checker) logic(cond *probespec.Cond) (*ir.Expr, *fault) {
	var tests []*ir.Expr
	for _, leaf := range comparisons(nil, cond) {
		test, f := c.comparison(leaf)
		if f != nil {
			return nil, f
		}
		tests = append(tests, test)
	}
	return joinAll(cond, tests), nil
}

// try makes a filter's test false where it is unreadable.
func (c *checker) try(test *ir.Expr) *ir.Expr {
	if c.filter && !c.derives {
		return ir.Try(test)
	}
	return test
}

// missing returns the result of comparing a value that the site does not have.
func (c *checker) missing(v *ir.Value) *ir.Expr {
	if c.derives {
		return ir.Fail(v.Text)
	}
	return c.try(ir.Fail(""))
}

// comparison checks a leaf of a condition, with its value on the left.
func (c *checker) comparison(written *probespec.Cond) (*ir.Expr, *fault) {
	cond := *written
	if cond.Op == probespec.OpNonzero {
		cond.Op, cond.Right = probespec.OpNotEqual, probespec.Operand{Span: cond.Span, Kind: probespec.OperandInt}
	}
	left, f := c.side(cond.Left, cond.Right)
	if op, swaps := mirrored[cond.Op]; f != nil && f.absent && swaps {
		right, rightFault := c.side(cond.Right, cond.Left)
		if rightFault == nil || cond.Left.Kind != probespec.OperandValue {
			left, f = right, rightFault
			cond.Op, cond.Left, cond.Right = op, cond.Right, cond.Left
		}
	}
	if f != nil {
		return nil, f
	}
	if name, ok := c.dynamicType(left); ok && cond.Right.Kind == probespec.OperandString {
		left = name
	}
	test, f := c.compare(left, &cond)
	if f != nil {
		return nil, f
	}
	return left.guarded(test), nil
}

// side checks the side of a comparison that is no constant.
func (c *checker) side(o, other probespec.Operand) (Operand, *fault) {
	switch {
	case o.Kind != probespec.OperandValue:
		f := c.faultf(o.Span, "expected the name of a value, found a constant").choices("", "values", c.known())
		f.absent = true
		return Operand{}, f
	case other.Kind == probespec.OperandString:
		return c.operand(o.Expr(), AsText, nil)
	default:
		return c.operand(o.Expr(), AsShown, nil)
	}
}

func (o Operand) guarded(test *ir.Expr) *ir.Expr {
	return ir.And(append(slices.Clip(o.guards), test)...)
}

func (c *checker) compare(left Operand, cond *probespec.Cond) (*ir.Expr, *fault) {
	switch v := left.Value; {
	case isMissing(v):
		// Its type is unknown here, and the comparison is false whatever it is.
		return c.missing(v), nil
	case v.Format.NamesAddress():
		return nil, c.unnamed(cond.Left.Expr())
	case v.Kind == ir.Struct || v.Kind == ir.List:
		return nil, c.faultf(cond.Left.Span, "%s is %s, which cannot be compared whole", cond.Left, describe(v)).
			hint("compare a part of it, as in NAME.MEMBER or NAME[0]").choices("", "members", fieldNames(v))
	case v.IsString() || v.Kind == ir.Label:
		return c.compareString(left, cond)
	case v.Kind == ir.Choice:
		return c.compareChoice(left, cond)
	case cond.Op == probespec.OpMatch || v.Kind == ir.Hex && v.Size > 1 && cond.Right.Kind == probespec.OperandString:
		return nil, c.notText("a test of text", cond.Left.Expr(), v)
	case left.path == nil && v.X == nil:
		return nil, c.afterwards(cond.Left.Expr())
	default:
		return c.compareNumber(left, cond)
	}
}

func (c *checker) compareNumber(left Operand, cond *probespec.Cond) (*ir.Expr, *fault) {
	right, f := c.operand(cond.Right.Expr(), AsShown, cmp.Or(left.like, left.Value))
	if f != nil {
		return nil, f
	}
	l, r, relation := left.Value, right.Value, ir.Relation(cond.Op)
	isWord := func(v *ir.Value) bool { return isInteger(v) || v.Kind == ir.Ref }
	switch {
	case isMissing(r) || right.path == nil && r.X == nil:
		return c.compare(right, &probespec.Cond{Span: cond.Span, Op: cond.Op, Left: cond.Right, Right: cond.Left})
	case l.Kind == ir.Float && r.Kind == ir.Float && l.Size == r.Size:
		return right.guarded(c.try(ir.CompareFloats(left.Number().X, relation, right.Number().X, l.Size))), nil
	case isWord(l) && isWord(r):
		return right.guarded(c.try(ir.Compare(left.Number(), relation, right.Number()))), nil
	default:
		return nil, c.faultf(cond.Span, "cannot compare %s with %s", describe(l), describe(r))
	}
}

// compareChoice tests which case a variant holds.
func (c *checker) compareChoice(left Operand, cond *probespec.Cond) (*ir.Expr, *fault) {
	fields := left.Value.Fields
	if cond.Right.Kind == probespec.OperandInt && cond.Op != probespec.OpMatch {
		return c.try(ir.Compare(left.Number(), ir.Relation(cond.Op), constant(cond.Right.Int, cond.Right.Negative).Number())), nil
	}
	if cond.Op != probespec.OpEqual && cond.Op != probespec.OpNotEqual {
		return nil, c.faultf(cond.Span, "%s is %s, so compare it with == or !=", cond.Left, describe(left.Value))
	}
	word := cond.Right.String()
	if cond.Right.Kind == probespec.OperandString {
		word = cond.Right.Text
	}
	n, isKeyword := keywords[word]
	named := func(f ir.Field) bool {
		return f.Name != "" && sameConstant(f.Name, word) || f.Value.Kind == ir.Null && isKeyword && n == 0
	}
	if !slices.ContainsFunc(fields, named) {
		return nil, c.faultf(cond.Right.Span, "%s has no case %s", cond.Left, word).choices(word, "cases", fieldNames(left.Value))
	}
	return c.inCases(left, func(i int) bool { return named(fields[i]) == (cond.Op == probespec.OpEqual) }), nil
}

// inCases is true when the variant o can be read and holds a wanted case.
func (c *checker) inCases(o Operand, wanted func(field int) bool) *ir.Expr {
	fields, selector := o.Value.Fields, o.Number().X
	last := len(fields) - 1
	wantDefault := last >= 0 && len(fields[last].Match) == 0 && wanted(last)
	// The default is whatever the other cases are not.
	tests := []*ir.Expr{ir.Apply(ir.OpAnd, selector, ir.Const(0))}
	for i, f := range fields {
		for _, n := range f.Match {
			if wanted(i) != wantDefault {
				tests = append(tests, ir.Apply(ir.OpEq, selector, ir.Const(int64(n))))
			}
		}
	}
	if wantDefault {
		return c.try(ir.Not(ir.Or(tests...)))
	}
	return c.try(ir.Or(tests...))
}
