package fetch

import (
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// show is cast, with the types that say how a value is shown and those of a range.
func (sh *shaper) show(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	switch t := arg.Type; {
	case t == nil:
		return sh.cast(o, arg)
	case t.Kind == probespec.TypeSymbol:
		return sh.symbolAt(o, arg)
	case t.Kind == probespec.TypeHexText:
		bytes, err := sh.bytes(sh.Referent(o), arg)
		if bytes.IsString() {
			bytes.Format = ir.FormatHex
		}
		return bytes, err
	case o.Fixed != nil && o.Fixed.Len != nil && t.Count == 0:
		return sh.castRange(*o.Fixed, arg)
	default:
		return sh.cast(o, arg)
	}
}

// stride returns the size of the elements of a range.
func stride(v *ir.Value) int {
	if v.Kind == ir.List {
		return v.Size
	}
	return max(v.Unit, 1)
}

// castRange shows the elements of a range as text, or as numbers of their own size.
func (sh *shaper) castRange(v ir.Value, arg probespec.Arg) (ir.Value, error) {
	t, size := arg.Type, stride(&v)
	kind, isNumber := castKinds[t.Kind]
	switch {
	case isStringType(t) && v.Kind != ir.List:
		return v, nil
	case isStringType(t) && size == 1:
		return ir.Value{Kind: ir.String, X: v.X, Len: v.Len}, nil
	case isStringType(t) && (size == 2 || size == 4) && v.Elem.IsScalar():
		return ir.Value{Kind: ir.String, X: v.X, Len: v.Len, Unit: size}, nil
	case isNumber && t.Width == 0 && lang.IsScalarSize(int64(size)) && (t.Bits == 0 || t.Bits == 8*size):
		return ir.Array(v.X, v.Len, size, sh.MaxItems(), ir.Value{Kind: kind, Size: size, X: ir.Load(ir.Var(0), size)}), nil
	default:
		return v, sh.errorf(t.Span, "the elements of %s have %d bytes, and cannot be read as %s", arg.Value, size, t).
			Hint("cast the pointer instead, as in ((u32 *)p)[:n]")
	}
}

// bytes returns as a string the bytes that a value holds, or that it leads to.
func (sh *shaper) bytes(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	counted := func(first, count *ir.Expr, size int64) (ir.Value, error) {
		sh.needsEntry = sh.needsEntry || o.AtEntry && o.Fixed == nil
		// A wild length must not wrap round to a believable one.
		if size > 1 {
			count = ir.If(ir.Apply(ir.OpBelow, count, ir.Const(1<<32)), ir.Apply(ir.OpMul, count, ir.Const(size)), ir.Const(1<<62))
		}
		return ir.Value{Kind: ir.String, X: first, Len: count}, nil
	}
	n := int64(arg.Type.Count)
	addr, inMemory := o.Address(1)
	switch {
	case o.Fixed != nil && o.Fixed.Len != nil && n == 0:
		return counted(o.Fixed.X, o.Fixed.Len, int64(stride(o.Fixed)))
	case o.Fixed != nil:
		return sh.castFixed(*o.Fixed, arg)
	case n > 0 && inMemory && o.Type == nil && (o.Raw || o.Symbol != nil):
		return counted(addr, ir.Const(n), 1)
	case n == 0 && inMemory && o.Type == nil && o.Symbol != nil && o.Symbol.Size > 0:
		return counted(addr, ir.Const(int64(o.Symbol.Size)), 1)
	case n == 0 && inMemory && o.Type != nil && lang.IsRecord(o.Type.Underlying()) && sh.sequence(o) == nil && sh.SizeOf(o.Type) >= 0:
		return counted(addr, ir.Const(sh.SizeOf(o.Type)), 1)
	case n == 0 && (o.Type == nil || lang.IsInteger(o.Type.Underlying()) && sh.asPointer(o) == nil):
		return ir.Value{}, sh.errorf(arg.Type.Span, ":hex shows bytes, and %s is a number", arg.Value).
			Hint("write %[1]s:x for the number, or %[1]s[:16]:hex for what it points to", arg.Value)
	}
	switch r, err := sh.rowOf(o, arg.Value); {
	case err != nil:
		return ir.Value{}, err
	case n > 0 && r.length == nil:
		return counted(r.first, ir.Const(n), 1)
	case n > 0:
		within := ir.Not(ir.Apply(ir.OpLess, ir.Apply(ir.OpMul, r.length, ir.Const(r.size)), ir.Const(n)))
		return counted(r.first, ir.Check(within, ir.Const(n), outOfRange), 1)
	case r.length != nil:
		return counted(r.first, r.length, r.size)
	case r.elem != nil && isChar(r.elem):
		return sh.cstring(lang.Pointee(r.first, ""), 0), nil
	default:
		return ir.Value{}, sh.errorf(arg.Type.Span, "the length of %s is not known", arg.Value).Hint("give it, as in %s[:16]:hex", arg.Value)
	}
}

// symbolAt shows an address by its name.
func (sh *shaper) symbolAt(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	if arg.Type.Count > 0 {
		return ir.Value{}, sh.errorf(arg.Type.Span, ":symbol names one address").Hint("give each element its own value")
	}
	word, err := sh.operandOf(o, arg.Value, check.AsNumber)
	if err != nil {
		return ir.Value{}, err
	}
	address := *word.Value
	if !address.IsScalar() || address.Kind == ir.Float {
		return ir.Value{}, sh.errorf(arg.Type.Span, ":symbol needs an address, and %s is not one", arg.Value).Hint("for its own, write &%s:symbol", arg.Value)
	}
	if o.Type != nil && o.Type.Underlying().Kind == debuginfo.Func { // Go's leads to a closure, which starts with its code
		address.X = ir.If(address.X, ir.Load(address.X, sh.Arch.PtrSize), ir.Const(0))
	}
	return ir.Named(ir.Value{Kind: ir.Hex, Size: address.Size, X: address.X}, ir.FormatSymbol), nil
}

// caller evaluates $caller.
func (f *frame) caller() lang.Object {
	if scope := f.Scope(); scope != nil && scope.Func.Inlined() && !scope.Func.SplitPart() {
		return lang.Object{Fixed: &ir.Value{Kind: ir.Label, Text: scope.Func.Caller.Name}}
	}
	x, cause := f.returnAddress()
	if cause != "" {
		return lang.Object{Place: lang.Pointee(nil, cause)}
	}
	return lang.Object{Fixed: new(ir.Named(ir.Value{Kind: ir.Hex, Size: f.Arch.PtrSize, X: x}, ir.FormatCaller))}
}

func (f *frame) returnAddress() (x *ir.Expr, cause string) {
	const unknown = "the unwind tables do not say where its return address is"
	switch {
	case f.start != nil:
		if x, cause = f.start.returnAddress(); cause != "" {
			return nil, cause
		}
		return ir.Entry(x), ""
	case f.Kind == Entry && f.Arch.Link != "":
		return ir.Reg(f.Arch.Link), ""
	case f.Kind == Entry:
		return ir.Load(ir.Reg(f.Arch.SP), f.Arch.PtrSize), ""
	}
	row, err := f.Frames().Row(f.Addr)
	if err != nil || row.CFA.Expr != nil {
		return nil, unknown
	}
	base, ok := f.Arch.DWARFRegister(uint64(row.CFA.Reg))
	switch rule := row.Regs[row.ReturnReg]; {
	case rule.Kind == cfi.AtOffset && ok:
		return ir.Load(ir.Offset(ir.Reg(base), row.CFA.Offset+rule.Offset), f.Arch.PtrSize), ""
	case rule.Kind == cfi.Same && f.Arch.Link != "":
		return ir.Reg(f.Arch.Link), ""
	default:
		return nil, unknown
	}
}
