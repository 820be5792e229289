package ir

import "math"

// Truth returns 1 or 0.
func Truth(holds bool) *Expr {
	if holds {
		return Const(1)
	}
	return Const(0)
}

// If returns yes if cond is not 0, and otherwise no.
func If(cond, yes, no *Expr) *Expr {
	switch {
	case cond.Op != OpConst:
		return &Expr{Op: OpIf, X: cond, Y: yes, Z: no}
	case cond.N != 0:
		return yes
	default:
		return no
	}
}

// Check returns x, which is unreadable with that cause unless valid holds.
func Check(valid, x *Expr, cause string) *Expr { return If(valid, x, Fail(cause)) }

// Try returns a test that is false where x is unreadable.
func Try(x *Expr) *Expr {
	if x.Op == OpConst {
		return x
	}
	return &Expr{Op: OpTry, X: x}
}

// Not returns 1 if x is 0, and otherwise 0.
func Not(x *Expr) *Expr { return Apply(OpEq, x, Const(0)) }

// And returns the last of some tests if all before it hold, and otherwise 0.
// It reads no further than it must.
func And(tests ...*Expr) *Expr {
	if half := len(tests) / 2; half > 0 {
		return If(And(tests[:half]...), And(tests[half:]...), Const(0))
	}
	if len(tests) == 0 {
		return Const(1)
	}
	return tests[0]
}

// Or returns 1 if one of some tests holds, and otherwise the last of them.
// It reads no further than it must.
func Or(tests ...*Expr) *Expr {
	if half := len(tests) / 2; half > 0 {
		return If(Or(tests[:half]...), Const(1), Or(tests[half:]...))
	}
	if len(tests) == 0 {
		return Const(0)
	}
	return tests[0]
}

// Relation is a comparison as a filter spells it.
type Relation string

// The relations.
const (
	Equal        Relation = "=="
	NotEqual     Relation = "!="
	Less         Relation = "<"
	LessEqual    Relation = "<="
	Greater      Relation = ">"
	GreaterEqual Relation = ">="
)

// Integer is a number with the meaning of its top bit.
type Integer struct {
	X      *Expr
	Signed bool
}

// Compare tests two integers by their true values, whatever their signs.
func Compare(a Integer, r Relation, b Integer) *Expr {
	switch r {
	case NotEqual:
		return Not(Compare(a, Equal, b))
	case Greater:
		return Compare(b, Less, a)
	case LessEqual:
		return Not(Compare(b, Less, a))
	case GreaterEqual:
		return Not(Compare(a, Less, b))
	}
	// A constant that both signs can hold takes the other side's.
	if b.X.Op == OpConst && b.X.N >= 0 {
		b.Signed = a.Signed
	} else if a.X.Op == OpConst && a.X.N >= 0 {
		a.Signed = b.Signed
	}
	op := OpEq
	if r == Less && a.Signed && b.Signed {
		op = OpLess
	} else if r == Less {
		op = OpBelow
	}
	test := Apply(op, a.X, b.X)
	switch {
	case a.Signed == b.Signed:
		return test
	case a.Signed && r == Less:
		return Apply(OpOr, test, Apply(OpLess, a.X, Const(0)))
	case a.Signed:
		return Apply(OpAnd, test, Apply(OpLess, Const(-1), a.X))
	default:
		return Apply(OpAnd, test, Apply(OpLess, Const(-1), b.X))
	}
}

// FloatBits returns f as a Float of that size holds it.
func FloatBits(f float64, size int) *Expr {
	if size == 4 {
		return Const(int64(math.Float32bits(float32(f))))
	}
	return Const(int64(math.Float64bits(f)))
}

// CompareFloats tests the bits of two floats of one size, as IEEE 754 does.
// BPF has no floating point, so each becomes an integer with the same order.
func CompareFloats(a *Expr, r Relation, b *Expr, size int) *Expr {
	if r == NotEqual {
		return Not(CompareFloats(a, Equal, b, size))
	}
	ordered := func(x *Expr) (n Integer, isNaN *Expr) {
		magnitude, sign := Bits(x, 0, 8*size-1, false), Bits(x, 8*size-1, 1, true)
		return Integer{Apply(OpSub, Apply(OpXor, magnitude, sign), sign), true}, Apply(OpBelow, FloatBits(math.Inf(1), size), magnitude)
	}
	x, xNaN := ordered(a)
	y, yNaN := ordered(b)
	return And(Not(Apply(OpOr, xNaN, yNaN)), Compare(x, r, y))
}
