package check

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// The causes of arithmetic that is unreadable.
const (
	divisionByZero  = "division by zero"
	negativeShift   = "a negative shift"
	negativeDivisor = "an unsigned number of 2^63 or more over a negative one"
)

func computed(kind ir.Kind, size int, x *ir.Expr) Operand {
	return Operand{Value: &ir.Value{Kind: kind, Size: size, X: x}}
}

// Number returns an operand's number, extended to 64 bits.
func (o Operand) Number() ir.Integer {
	v := o.Value
	n := ir.Integer{Signed: v.Kind == ir.Signed}
	if o.path != nil {
		n.X = ir.Kept{Path: o.path}.Number()
	} else {
		n.X = lang.Field(v.X, 0, 8*int64(cmp.Or(v.Size, 8)), n.Signed)
	}
	return n
}

// isLarge reports whether the operand may be past what a signed number holds.
func (o Operand) isLarge() bool {
	n := o.Number()
	return !n.Signed && o.Value.Size == 8 && (n.X.Op != ir.OpConst || n.X.N < 0)
}

func isInteger(v *ir.Value) bool {
	return v.IsScalar() && v.Kind != ir.Float || v.Kind == ir.Latency || v.Kind == ir.Delta
}

func isMissing(v *ir.Value) bool { return v.Kind == ir.Unavailable || v.Kind == ir.Null }

// integer checks an operand of arithmetic, or of whatever else needs is.
func (c *checker) integer(v probespec.Value, needs string, like *ir.Value) (Operand, *fault) {
	if like != nil && !isInteger(like) {
		like = nil
	}
	o, f := c.operand(v, AsNumber, like)
	switch {
	case f != nil || isMissing(o.Value):
		return o, f
	case !isInteger(o.Value):
		f = c.faultf(v.Pos(), "%s needs an integer, and %s is %s", needs, v, describe(o.Value))
		if o.Value.IsString() || o.Value.Kind == ir.List {
			return o, f.hint("for its length, write len(%s)", v)
		}
		return o, f.choices("", "members", fieldNames(o.Value))
	case o.path == nil && o.Value.X == nil:
		return o, c.afterwards(v)
	}
	return o, nil
}

func (c *checker) afterwards(v probespec.Value) *fault {
	return c.faultf(v.Pos(), "%s can be part of an expression only in --where", v).hint("print %s alone, or write --where '%[1]s > 1000'", v)
}

func (c *checker) unary(v *probespec.Unary, like *ir.Value) (Operand, *fault) {
	x, f := c.integer(v.X, string(v.Op), like)
	if f != nil || isMissing(x.Value) {
		return x, f
	}
	if n := x.Number(); v.Op == probespec.OpSub {
		return x.derive(true, ir.Apply(ir.OpSub, ir.Const(0), n.X)), nil
	}
	return x.derive(!x.isLarge(), ir.Apply(ir.OpXor, x.Number().X, ir.Const(-1))), nil
}

// derive returns a number that is made from o and others.
func (o Operand) derive(signed bool, x *ir.Expr, others ...Operand) Operand {
	out := computed(ir.Unsigned, 8, x)
	if signed {
		out.Value.Kind = ir.Signed
	}
	for _, from := range append(others, o) {
		out.Untyped, out.guards = out.Untyped || from.Untyped, slices.Concat(out.guards, from.guards)
	}
	return out
}

func (c *checker) binary(v *probespec.Binary, like *ir.Value) (Operand, *fault) {
	x, xFault := c.integer(v.X, string(v.Op), like)
	if xFault == nil && (like == nil || len(x.Value.Enum) > 0) {
		like = x.Value
	}
	y, yFault := c.integer(v.Y, string(v.Op), like)
	steps := v.Op == probespec.OpAdd || v.Op == probespec.OpSub
	if steps && c.program == nil && (isPointer(x.Value) || isPointer(y.Value) || isAddress(v.X) || isAddress(v.Y)) {
		// Only the program knows how far it steps.
		return c.sought(probespec.Arg{Value: v}, cmp.Or(xFault, yFault, c.faultf(v.Span, "the size of what this pointer points to is not recorded").
			hint("to count in bytes, cast it, as in (u64)p")))
	}
	switch {
	case xFault != nil || yFault != nil:
		return x, cmp.Or(xFault, yFault)
	case isMissing(x.Value):
		return x, nil
	case isMissing(y.Value):
		return y, nil
	case steps && (x.Pointer != nil || y.Pointer != nil):
		return c.step(v, x, y)
	}
	return compute(v.Op, x, y), nil
}

func isPointer(v *ir.Value) bool {
	return v != nil && (v.Kind == ir.Hex || v.Kind == ir.CString || v.Kind == ir.Ref) && v.TypeName != ""
}

func isAddress(v probespec.Value) bool {
	_, ok := v.(*probespec.AddressOf)
	return ok
}

// compute applies an operator. The result has a sign unless an operand may need
// all 64 bits; but a difference always has one, and the result of a mask never.
func compute(op probespec.Op, x, y Operand) Operand {
	a, b, large := x.Number(), y.Number(), x.isLarge() || y.isLarge()
	apply := func(op ir.Op) *ir.Expr { return ir.Apply(op, a.X, b.X) }
	negative := ir.Truth(false)
	if b.Signed {
		negative = ir.Apply(ir.OpLess, b.X, ir.Const(0))
	}
	switch op {
	case probespec.OpSub:
		return x.derive(true, apply(ir.OpSub), y)
	case probespec.OpBitAnd:
		masked := x.derive(false, apply(ir.OpAnd), y)
		masked.like = cmp.Or(x.like, x.Value)
		return masked
	case probespec.OpAdd, probespec.OpMul:
		return x.derive(!large || mayBeNegative(a) || mayBeNegative(b), apply(ir.Op(op)), y)
	case probespec.OpDiv, probespec.OpRem:
		return x.derive(!x.isLarge() || mayBeNegative(b) && op == probespec.OpDiv, ir.Check(b.X, divide(op, x, y, negative), divisionByZero), y)
	case probespec.OpShl, probespec.OpShr:
		shift, past := ir.Op(op), ir.Apply(ir.OpAnd, a.X, ir.Const(0))
		if op == probespec.OpShr && a.Signed {
			shift, past = ir.OpSar, ir.Apply(ir.OpSar, a.X, ir.Const(63))
		}
		return x.derive(a.Signed, ir.If(ir.Apply(ir.OpBelow, b.X, ir.Const(64)), apply(shift), ir.Check(ir.Not(negative), past, negativeShift)), y)
	default:
		return x.derive(!large, apply(ir.Op(op)), y)
	}
}

func mayBeNegative(n ir.Integer) bool { return n.Signed && (n.X.Op != ir.OpConst || n.X.N < 0) }

// divide gives the true quotient or remainder, whatever the signs.
func divide(op probespec.Op, x, y Operand, negative *ir.Expr) *ir.Expr {
	a, b := x.Number().X, y.Number().X
	signed, unsigned, whole := ir.Apply(ir.OpDiv, a, b), ir.Apply(ir.OpUDiv, a, b), ir.Apply(ir.OpAnd, a, ir.Const(0))
	if op == probespec.OpRem {
		signed, unsigned, whole = ir.Apply(ir.OpRem, a, b), ir.Apply(ir.OpMod, a, b), a
	}
	switch {
	case x.isLarge() && mayBeNegative(y.Number()):
		return ir.If(negative, ir.Check(ir.Apply(ir.OpLess, ir.Const(-1), a), signed, negativeDivisor), unsigned)
	case x.isLarge():
		return unsigned
	case y.isLarge():
		return ir.If(ir.Apply(ir.OpLess, b, ir.Const(0)), whole, signed)
	default:
		return signed
	}
}

// step adds to a pointer or subtracts from one, as C does.
func (c *checker) step(v *probespec.Binary, x, y Operand) (Operand, *fault) {
	if x.Pointer == nil && v.Op == probespec.OpAdd {
		x, y = y, x
	}
	if x.Pointer == nil { // a bare address less a pointer
		return compute(v.Op, x, y), nil
	}
	size := stride(x.Pointer)
	switch {
	case size <= 0:
		return x, c.faultf(v.Span, "the size of what the type %s points to is unknown", x.Pointer).hint("to count in bytes, cast it: ((u64)%s %s %s)", v.X, v.Op, v.Y)
	case y.Pointer == nil:
		x.Value = &ir.Value{Kind: ir.Hex, Size: x.Value.Size, X: ir.Apply(ir.Op(v.Op), x.Number().X, scale(ir.OpMul, y.Number().X, size))}
		return x, nil
	case v.Op == probespec.OpAdd || stride(y.Pointer) != size:
		return x, c.faultf(v.Span, "%s cannot join a %s and a %s", v.Op, x.Pointer, y.Pointer).hint("to count in bytes, cast them: ((u64)%s %s (u64)%s)", v.X, v.Op, v.Y)
	default:
		return x.derive(true, scale(ir.OpDiv, ir.Apply(ir.OpSub, x.Number().X, y.Number().X), size), y), nil
	}
}

func scale(op ir.Op, x *ir.Expr, size int64) *ir.Expr {
	if size == 1 {
		return x
	}
	return ir.Apply(op, x, ir.Const(size))
}

func stride(pointer *debuginfo.Type) int64 {
	elem := pointer.Underlying().Elem()
	if elem.Underlying().Kind == debuginfo.Void {
		return 1
	}
	return elem.Size()
}

var integerKinds = map[byte]ir.Kind{'u': ir.Unsigned, 's': ir.Signed, 'i': ir.Signed, 'x': ir.Hex}

// IntegerType knows goprobe's own integers, such as s32, and Rust's i32.
func IntegerType(name string) (kind ir.Kind, size int, ok bool) {
	if name == "" {
		return "", 0, false
	}
	kind, ok = integerKinds[name[0]]
	bits, _ := strconv.Atoi(name[1:]) // 0 is no size
	return kind, bits / 8, ok && slices.Contains([]string{"8", "16", "32", "64"}, name[1:])
}

// convert casts an integer to one of goprobe's own types.
func (c *checker) convert(v *probespec.Cast) (Operand, *fault) {
	x, f := c.integer(v.X, "a cast to "+v.Type.Name, nil)
	if f != nil && c.program == nil && isPointer(x.Value) {
		return c.sought(probespec.Arg{Value: v}, f)
	}
	if f != nil || isMissing(x.Value) {
		return x, f
	}
	kind, size, _ := IntegerType(v.Type.Name)
	out := computed(kind, size, x.Number().X)
	out.guards = x.guards
	return out, nil
}
