package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// object is what a value of the spec stands for, before it is given a shape.
type object struct {
	place
	// typ is nil for what DWARF does not describe.
	typ *debuginfo.Type
	// width is the number of bits in a bitfield, and otherwise 0.
	width int64

	// kind and size are how an object with no typ is shown. A size of 0 means
	// that it extends as far as a type says, and by default for one word.
	kind ir.Kind
	size int64
	// raw marks the kernel's forms for memory, where a string or an array is
	// at the place itself and not where it points.
	raw bool
	// symbol is set for a data symbol with no typ.
	symbol *elfsym.Symbol
	// fixed is set for a value that is in no place, such as $comm.
	fixed *ir.Value

	// variable is what the object is part of, and hint a way round its being
	// unreadable. Both are for messages.
	variable *debuginfo.Variable
	hint     string
}

// as returns an object of another place and type that came from o.
func (o object) as(p place, t *debuginfo.Type) object {
	return object{place: p, typ: t, variable: o.variable, hint: o.hint}
}

func number(loc debuginfo.Location, kind ir.Kind, size int) object {
	return object{place: place{Location: loc}, kind: kind, size: int64(size)}
}

func rawMemory(p place) object { return object{place: p, kind: ir.Hex, raw: true} }

// eval finds what v stands for. Unless typed, it spares a data symbol the
// search for its type.
func (f *frame) eval(v probespec.Value, typed bool) (object, error) {
	switch v := v.(type) {
	case *probespec.Variable:
		return f.variable(v)
	case *probespec.Symbol:
		return f.symbol(v, typed)
	case *probespec.Register:
		return f.register(v)
	case *probespec.Builtin:
		return f.builtin(v)
	case *probespec.Delta:
		return f.sinceEntry(v, ir.Value{Kind: ir.Delta, Size: 8, Text: v.Counter})
	case *probespec.Entry:
		if f.start == nil {
			return object{}, f.needsReturn(v)
		}
		o, err := f.start.eval(v.X, typed)
		if o.atEntry = true; o.guard != nil {
			o.guard = ir.Entry(o.guard)
		}
		return o, err
	case *probespec.Memory:
		return f.memory(v)
	case *probespec.Absolute:
		return rawMemory(pointee(ir.Const(int64(v.Address)), "")), nil
	case *probespec.FileOffset:
		return rawMemory(pointee(ir.Addr(f.Addr-f.Offset+uint64(v.Offset)), "")), nil
	case *probespec.Immediate:
		return number(valueOf(ir.Const(v.N)), ir.Hex, 8), nil
	case *probespec.ImmediateString:
		return object{fixed: &ir.Value{Kind: ir.Label, Text: v.Text}}, nil
	default:
		return f.step(v)
	}
}

func (f *frame) register(v *probespec.Register) (object, error) {
	if r, ok := f.arch.Register(v.Name); ok {
		o := number(valueOf(ir.Reg(r.Name)), ir.Hex, r.Size)
		o.bit = int64(r.Shift)
		return o, nil
	}
	if isVectorRegister(v.Name) {
		return object{}, f.errorf(v.Span, "%s cannot be read: a probe is given no vector or floating-point registers", v).
			Hint("read the value where it is in memory, as +OFFSET(%%%s):f64 does", f.arch.SP)
	}
	names := f.arch.RegisterNames()
	return object{}, f.errorf(v.Span, "%s is not a register that a probe can read on %s", v, f.Arch).
		Suggest("%", v.Name, names).Hint("the registers are %%%s", strings.Join(names, " %"))
}

func isVectorRegister(name string) bool {
	switch stem := strings.TrimRight(name, "0123456789"); stem {
	case "xmm", "ymm", "zmm", "mm", "st", "v", "q", "d", "s":
		return stem != name
	default:
		return false
	}
}

func (f *frame) builtin(v *probespec.Builtin) (object, error) {
	switch v.Name {
	case probespec.BuiltinArg:
		if f.USDT != nil {
			return f.usdtArg(v)
		}
		return f.argument(v)
	case probespec.BuiltinRetval:
		return f.result(v)
	case probespec.BuiltinStack:
		sp := ir.Reg(f.arch.SP)
		if !v.Numbered {
			return number(valueOf(sp), ir.Hex, f.arch.PtrSize), nil
		}
		return number(memoryAt(ir.Offset(sp, int64(v.N)*f.wordSize())), ir.Hex, 0), nil
	case probespec.BuiltinComm:
		return object{fixed: &ir.Value{Kind: ir.Comm}}, nil
	case probespec.BuiltinLatency:
		return f.sinceEntry(v, ir.Value{Kind: ir.Latency, Size: 8})
	case probespec.BuiltinGoid:
		return f.goroutineID(v)
	default:
		return object{}, f.errorf(v.Span, "%s stands for several values, so it must stand alone", v)
	}
}

func (f *frame) sinceEntry(v probespec.Value, value ir.Value) (object, error) {
	if !f.isReturn() {
		return object{}, f.needsReturn(v)
	}
	return object{fixed: &value}, nil
}

// memory evaluates +OFFSET(X).
func (f *frame) memory(v *probespec.Memory) (object, error) {
	o, err := f.eval(v.X, false)
	if err != nil {
		return object{}, err
	}
	to, ok := f.target(o)
	if !ok {
		fault := f.errorf(v.X.Pos(), "%s is not an address", v.X)
		if o.typ != nil {
			fault.Hint("it has the type %s; its own address is &%s", o.typ, v.X)
		}
		return object{}, fault
	}
	if to.Kind == debuginfo.Memory {
		to.X = ir.Offset(to.X, v.Offset)
	} else {
		to = to.plus(8 * v.Offset)
	}
	out := rawMemory(to)
	out.variable, out.hint = o.variable, o.hint
	return out, nil
}

// target returns the place that o points to, taken as an address. An array
// stands for its first element.
func (f *frame) target(o object) (place, bool) {
	if o.fixed != nil {
		return place{}, false
	}
	size := o.size
	if o.typ != nil {
		t := o.typ.Underlying()
		if t.Kind == debuginfo.Array {
			return o.place, true
		}
		if !isInteger(t) {
			return place{}, false
		}
		size = f.sizeOf(t)
	}
	if loc, _ := narrow(o.Location, o.bit, 8*f.wordSize()); loc.Target != nil {
		return place{Location: *loc.Target, atEntry: o.atEntry}, true
	}
	if size > 0 && size < f.wordSize() {
		return pointee(o.bits(8*size, false)), true
	}
	return pointee(f.pointerAt(o.place)), true
}

// word reads a length, or a pointer that will not be followed into the stack.
func (r *request) word(p place) (x *ir.Expr, cause string) { return p.low(8 * r.wordSize()) }

func (r *request) wordSize() int64 { return int64(r.arch.PtrSize) }

// sizeOf is Type.Size, which knows that a Go func is a pointer.
func (r *request) sizeOf(t *debuginfo.Type) int64 {
	if u := t.Underlying(); u.Kind == debuginfo.Func && u.Language == debuginfo.Go {
		return r.wordSize()
	}
	return t.Size()
}

// isInteger reports whether an underlying type is a number that general
// registers hold: an integer of any sort, or a pointer.
func isInteger(t *debuginfo.Type) bool {
	switch t.Kind {
	case debuginfo.Bool, debuginfo.Int, debuginfo.Uint, debuginfo.Char, debuginfo.Uchar, debuginfo.Enum,
		debuginfo.Pointer, debuginfo.Reference, debuginfo.MemberPointer:
		return true
	case debuginfo.Func:
		return t.Language == debuginfo.Go
	default:
		return false
	}
}
