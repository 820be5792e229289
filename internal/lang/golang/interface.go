package golang

import (
	"reflect"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

const foreignType = "its type is not of this binary"

// isInterface reports whether an underlying type is an interface.
func isInterface(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Struct && (t.Name == "runtime.iface" || t.Name == "runtime.eface" || reflect.Kind(t.GoKind) == reflect.Interface)
}

// interfaceWords is an interface. Its first word is 0 for nil, and otherwise leads
// to the descriptor typ.
type interfaceWords struct{ first, typ, data *ir.Expr }

func readInterface(f *lang.Frame, o lang.Object) (i interfaceWords, cause string) {
	if i.first, cause = o.Bits(8*f.WordSize(), false); cause != "" {
		return i, cause
	}
	if i.typ = i.first; slices.ContainsFunc(o.Type.Members(), func(m debuginfo.Member) bool { return m.Name == "tab" }) {
		i.typ = wordAt(f, i.first, f.WordSize()) // itab.Type
	}
	if i.data, cause = pointerAt(f, o.Plus(8*f.WordSize())); cause != "" {
		i.data = ir.If(i.first, ir.Fail(cause), ir.Const(0))
	}
	return i, ""
}

// showInterface shows an interface as the name of its dynamic type, or as null.
func showInterface(f *lang.Frame, sh lang.Shaper, o lang.Object) ir.Value {
	sh.Spend(2 * lang.StringCost)
	i, cause := readInterface(f, o)
	if cause != "" {
		return lang.Unavailable(cause)
	}
	return ir.Value{Kind: ir.Choice, X: i.first, Size: f.Arch.PtrSize, Fields: []ir.Field{
		{Name: "nil", Match: []uint64{0}, Value: ir.Value{Kind: ir.Null}},
		{Value: dynamicName(f, i.typ)},
	}}
}

// dynamicName reads a type's name from its descriptor, as reflect does: see
// Type and Name in Go's internal/abi.
func dynamicName(f *lang.Frame, typ *ir.Expr) ir.Value {
	if cause := Untested(f); cause != "" {
		return lang.Unavailable(cause)
	}
	table, err := f.GoTypes()
	if err != nil {
		return lang.Unavailable(err.Error())
	}
	op, n := ir.Apply, ir.Const
	types := ir.Addr(table.Start)
	offset, star := nameOffset(f, typ)
	name := op(ir.OpAdd, types, offset)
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
	outside := op(ir.OpOr, op(ir.OpLess, typ, types), op(ir.OpLess, ir.Addr(table.End), typ))
	return ir.Value{Kind: ir.Choice, X: outside, Size: 1, Fields: []ir.Field{
		{Match: []uint64{0}, Value: text},
		{Value: lang.Unavailable(foreignType)},
	}}
}

// nameOffset returns where a descriptor's name is among the types. T shares the name
// of *T, and then star is 1, the bytes to skip.
func nameOffset(f *lang.Frame, typ *ir.Expr) (offset, star *ir.Expr) {
	flags := ir.Load(ir.Offset(typ, 2*f.WordSize()+4), 1)
	return ir.Load(ir.Offset(typ, 4*f.WordSize()+8), 4), ir.Bits(flags, 1, 1, false)
}
