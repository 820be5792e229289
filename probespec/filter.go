package probespec

import (
	"fmt"
	"strconv"
)

// Filter is a condition on the values of a hit, such as
//
//	latency > 10ms && (flags & 4 != 0 || path ~ "/api/*")
type Filter struct {
	// Text is what the spans count in.
	Text string
	Cond *Cond
}

// String returns text that parses to the same tree, spans aside.
func (f *Filter) String() string { return f.Cond.String() }

// Errorf returns an error that points at a part of the filter.
func (f *Filter) Errorf(at Span, format string, args ...any) *Error {
	return &Error{Text: f.Text, Span: at, Msg: fmt.Sprintf(format, args...)}
}

// Op is the operator of a Cond, a Binary or a Unary.
type Op string

// The operators, loosest first.
const (
	OpOr           Op = "||"
	OpAnd          Op = "&&"
	OpNot          Op = "!"
	OpEqual        Op = "=="
	OpNotEqual     Op = "!="
	OpLessEqual    Op = "<="
	OpGreaterEqual Op = ">="
	OpLess         Op = "<"
	OpGreater      Op = ">"
	OpMatch        Op = "~"
	// OpNonzero is an operand on its own.
	OpNonzero Op = ""
)

// Cond is A || B, A && B, !A, Left compared with Right, or Left alone.
type Cond struct {
	Span
	Op          Op
	A, B        *Cond
	Left, Right Operand
}

// String returns the condition as a filter writes it.
func (c *Cond) String() string {
	switch c.Op {
	case OpOr:
		return c.A.String() + " || " + c.B.grouped(c.B.Op == OpOr)
	case OpAnd:
		return c.A.grouped(c.A.Op == OpOr) + " && " + c.B.grouped(c.B.Op == OpOr || c.B.Op == OpAnd)
	case OpNot:
		return "!" + c.A.grouped(c.A.Op == OpOr || c.A.Op == OpAnd)
	case OpNonzero:
		return c.Left.String()
	default:
		return fmt.Sprintf("%s %s %s", c.Left, c.Op, c.Right)
	}
}

func (c *Cond) grouped(parenthesise bool) string {
	if parenthesise {
		return "(" + c.String() + ")"
	}
	return c.String()
}

// OperandKind says what an Operand holds.
type OperandKind int

// The kinds of operand.
const (
	// OperandValue names a value of the hit or, failing that, an enum's constant.
	OperandValue OperandKind = iota
	OperandInt
	// OperandDuration is an Int of nanoseconds, written with a unit.
	OperandDuration
	OperandFloat
	OperandString
)

// Operand is one side of a comparison.
type Operand struct {
	Span
	Kind  OperandKind
	Value Value
	// Mask, if set, follows Value and an &.
	Mask *Operand
	// Int is in two's complement, and Negative is its sign.
	Int      uint64
	Negative bool
	Float    float64
	Text     string
}

// String returns the operand as a filter writes it.
func (o Operand) String() string {
	switch {
	case o.Mask != nil:
		return fmt.Sprintf("%s & %s", term(o.Value), o.Mask)
	case o.Kind == OperandValue:
		return term(o.Value)
	case o.Kind == OperandString:
		return strconv.Quote(o.Text)
	case o.Kind == OperandFloat:
		return strconv.FormatFloat(o.Float, 'e', -1, 64)
	case o.Kind == OperandDuration:
		return fmt.Sprintf("%dns", int64(o.Int))
	case o.Negative:
		return strconv.FormatInt(int64(o.Int), 10)
	default:
		return strconv.FormatUint(o.Int, 10)
	}
}
