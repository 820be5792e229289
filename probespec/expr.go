package probespec

import (
	"fmt"
	"strings"
)

// The operators of a Binary. A Unary has OpSub or OpXor.
const (
	OpAdd    Op = "+"
	OpSub    Op = "-"
	OpBitOr  Op = "|"
	OpXor    Op = "^"
	OpMul    Op = "*"
	OpDiv    Op = "/"
	OpRem    Op = "%"
	OpBitAnd Op = "&"
	OpShl    Op = "<<"
	OpShr    Op = ">>"
)

// Function names what a Call computes.
type Function string

// The functions.
const (
	FuncLen      Function = "len"
	FuncContains Function = "contains"
	FuncEndsWith Function = "ends_with"
)

// Literal is a number, a duration or a string inside an expression.
type Literal struct{ Operand }

// Binary is (X Op Y), in arithmetic.
type Binary struct {
	Span
	Op   Op
	X, Y Value
}

// Unary is (-X) or (^X).
type Unary struct {
	Span
	Op Op
	X  Value
}

// Condition is a comparison or logic, used as a value.
type Condition struct{ *Cond }

// Element is X[Key], where Key is anything but the constant of an Index.
type Element struct {
	Span
	X, Key Value
}

// Slice is X[Low:High]. Either bound may be nil.
type Slice struct {
	Span
	X, Low, High Value
}

// Call is Func(X) or, for a test of text, Func(X, Text).
type Call struct {
	Span
	Func    Function
	X, Text Value
}

// TypeName is a type of the program, or a pointer to one.
type TypeName struct {
	Span
	// Name is what is left without the stars, such as "struct req" or "main.Conn".
	Name     string
	Pointers int
	// StarsFirst is the spelling of Go and Rust.
	StarsFirst bool
}

// Cast is (T *)X as in C, or (*T)(X) as in Go.
type Cast struct {
	Span
	Type TypeName
	X    Value
}

// Assertion is Go's X.(Type).
type Assertion struct {
	Span
	X    Value
	Type TypeName
}

func (v *Binary) String() string    { return "(" + inner(v) + ")" }
func (v *Unary) String() string     { return "(" + inner(v) + ")" }
func (v *Condition) String() string { return "(" + inner(v) + ")" }
func (v *Element) String() string   { return operand(v.X) + "[" + inner(v.Key) + "]" }

func (v *Literal) String() string { return "(" + enclosed(v) + ")" }

func (v *Slice) String() string {
	high := inner(v.High)
	if strings.HasPrefix(high, ":") {
		high = " " + high
	}
	return operand(v.X) + "[" + inner(v.Low) + ":" + high + "]"
}

func (v *Call) String() string {
	if v.Text == nil {
		return fmt.Sprintf("%s(%s)", v.Func, inner(v.X))
	}
	return fmt.Sprintf("%s(%s, %s)", v.Func, inner(v.X), inner(v.Text))
}

func (v *Cast) String() string {
	x := enclosed(v.X)
	switch v.X.(type) {
	case *Literal, *Binary, *Unary, *Condition:
		x = "(" + x + ")"
	default:
		if v.Type.StarsFirst || !startsWord(x) {
			x = "(" + x + ")"
		}
	}
	return "(" + v.Type.String() + ")" + x
}

func (v *Assertion) String() string {
	if swallowsDot(v.X) {
		return fmt.Sprintf("(%s).(%s)", v.X, v.Type)
	}
	return fmt.Sprintf("%s.(%s)", operand(v.X), v.Type)
}

// String returns the type without brackets.
func (t TypeName) String() string {
	stars := strings.Repeat("*", t.Pointers)
	if t.StarsFirst || stars == "" {
		return stars + t.Name
	}
	return t.Name + " " + stars
}

// inner prints v where brackets already surround it.
func inner(v Value) string {
	switch v := v.(type) {
	case nil:
		return ""
	case *Literal:
		return v.Operand.String()
	case *Condition:
		return v.Cond.String()
	case *Unary:
		return string(v.Op) + "(" + enclosed(v.X) + ")"
	case *Binary:
		left := term
		if x, ok := v.X.(*Binary); ok && x.Op.precedence() >= v.Op.precedence() {
			left = inner
		}
		return left(v.X) + " " + string(v.Op) + " " + term(v.Y)
	default:
		return term(v)
	}
}

// term prints v as an operand of an operator.
func term(v Value) string {
	if literal, ok := v.(*Literal); ok {
		return literal.Operand.String()
	}
	if name, ok := v.(*Variable); ok && name.Name.Quoted && name.File.Text == "" {
		return "(" + v.String() + ")" // or it would be a string
	}
	return v.String()
}

// precedence is Go's, and 0 for what is no arithmetic.
func (op Op) precedence() int {
	switch op {
	case OpAdd, OpSub, OpBitOr, OpXor:
		return 1
	case OpMul, OpDiv, OpRem, OpBitAnd, OpShl, OpShr:
		return 2
	default:
		return 0
	}
}

// Expr returns the operand as one value, with its constant or its mask.
func (o Operand) Expr() Value {
	switch {
	case o.Kind != OperandValue:
		return &Literal{o}
	case o.Mask != nil:
		return &Binary{o.Span, OpBitAnd, o.Value, o.Mask.Expr()}
	default:
		return o.Value
	}
}

// Operands returns the values that v is made from, the one that it leads on from first.
func Operands(v Value) []Value {
	var all []Value
	add := func(values ...Value) {
		for _, x := range values {
			if x != nil {
				all = append(all, x)
			}
		}
	}
	switch v := v.(type) {
	case *Member:
		add(v.X)
	case *Index:
		add(v.X)
	case *Deref:
		add(v.X)
	case *AddressOf:
		add(v.X)
	case *Entry:
		add(v.X)
	case *Memory:
		add(v.X)
	case *Unary:
		add(v.X)
	case *Cast:
		add(v.X)
	case *Assertion:
		add(v.X)
	case *Binary:
		add(v.X, v.Y)
	case *Element:
		add(v.X, v.Key)
	case *Slice:
		add(v.X, v.Low, v.High)
	case *Call:
		add(v.X, v.Text)
	case *Condition:
		if v.A == nil {
			add(v.Left.Expr(), v.Right.Expr())
			break
		}
		if add(&Condition{v.A}); v.B != nil {
			add(&Condition{v.B})
		}
	}
	return all
}

// Walk calls visit for v and then for its Operands, at any depth.
func Walk(v Value, visit func(Value)) {
	visit(v)
	for _, x := range Operands(v) {
		Walk(x, visit)
	}
}
