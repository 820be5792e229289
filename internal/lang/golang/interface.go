package golang

import (
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// showInterface shows an interface as the name of its dynamic type, or as null.
func showInterface(f *lang.Frame, sh lang.Shaper, o lang.Object) ir.Value {
	sh.Spend(2 * lang.StringCost)
	first, cause := f.Word(o.Place)
	if cause != "" {
		return lang.Unavailable(cause)
	}
	typ := first
	if o.Type.Underlying().Name == "runtime.iface" {
		typ = ir.Load(ir.Offset(first, f.WordSize()), f.Arch.PtrSize) // itab.Type
	}
	return ir.Value{Kind: ir.Choice, X: first, Size: f.Arch.PtrSize, Fields: []ir.Field{
		{Name: "nil", Match: []uint64{0}, Value: ir.Value{Kind: ir.Null}},
		{Value: dynamicName(f, typ)},
	}}
}

// dynamicName reads a type's name from its descriptor, as reflect does: see
// Type and Name in Go's internal/abi.
func dynamicName(f *lang.Frame, typ *ir.Expr) ir.Value {
	if cause := Untested(f); cause != "" {
		return lang.Unavailable(cause)
	}
	start, end := f.ELF.Lookup("runtime.types"), f.ELF.Lookup("runtime.etypes")
	if len(start) == 0 || len(end) == 0 {
		return lang.Unavailable("the symbol runtime.types is missing")
	}
	op, n := ir.Apply, ir.Const
	types := ir.Addr(start[0].Addr)
	flags := ir.Load(ir.Offset(typ, 2*f.WordSize()+4), 1)
	name := op(ir.OpAdd, types, ir.Load(ir.Offset(typ, 4*f.WordSize()+8), 4))
	// T shares the name of *T, with a flag that says to skip the star.
	star := ir.Bits(flags, 1, 1, false)
	// After a byte of flags comes the length, as a varint of one or two bytes.
	low, high := ir.Load(ir.Offset(name, 1), 1), ir.Load(ir.Offset(name, 2), 1)
	long := op(ir.OpShr, low, n(7))
	length := op(ir.OpAdd, op(ir.OpAnd, low, n(0x7f)), op(ir.OpMul, long, op(ir.OpShl, high, n(7))))
	text := ir.Value{
		Kind: ir.String,
		X:    op(ir.OpAdd, ir.Offset(name, 2), op(ir.OpAdd, long, star)),
		Len:  op(ir.OpSub, length, star),
	}
	// The name of a type from reflect or a plugin counts from somewhere else.
	outside := op(ir.OpOr, op(ir.OpLess, typ, types), op(ir.OpLess, ir.Addr(end[0].Addr), typ))
	return ir.Value{Kind: ir.Choice, X: outside, Size: 1, Fields: []ir.Field{
		{Match: []uint64{0}, Value: text},
		{Value: lang.Unavailable("its type is not of this binary")},
	}}
}
