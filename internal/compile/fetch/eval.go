package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/probespec"
)

func rawMemory(p lang.Place) lang.Object { return lang.Object{Place: p, Format: ir.Hex, Raw: true} }

// eval finds what v stands for. Unless typed, it spares a data symbol the
// search for its type.
func (f *frame) eval(v probespec.Value, typed bool) (lang.Object, error) {
	switch v := v.(type) {
	case *probespec.Variable:
		return f.nameOf(v)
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
			return lang.Object{}, f.needsReturn(v)
		}
		o, err := f.start.eval(v.X, typed)
		if o.Place = o.Then(); o.Fixed != nil {
			o.Fixed = new(o.Fixed.MapExprs(ir.Entry))
		}
		return o, err
	case *probespec.Memory:
		return f.memory(v)
	case *probespec.Absolute:
		return rawMemory(lang.Pointee(ir.Const(int64(v.Address)), "")), nil
	case *probespec.FileOffset:
		return rawMemory(lang.Pointee(ir.Addr(f.Addr-f.Offset+uint64(v.Offset)), "")), nil
	case *probespec.Immediate:
		return lang.Number(lang.ValueOf(ir.Const(v.N)), ir.Hex, 8), nil
	case *probespec.ImmediateString:
		return lang.Object{Fixed: &ir.Value{Kind: ir.Label, Text: v.Text}}, nil
	default:
		return f.derived(v)
	}
}

func (f *frame) register(v *probespec.Register) (lang.Object, error) {
	if r, ok := f.Arch.Register(v.Name); ok {
		o := lang.Number(lang.ValueOf(ir.Reg(r.Name)), ir.Hex, r.Size)
		o.Bit = int64(r.Shift)
		return o, nil
	}
	if r, ok := f.Arch.VectorRegister(v.Name); ok {
		return lang.Number(lang.ValueOf(ir.Reg(r.Name)), ir.Hex, r.Size), nil
	}
	if isVectorRegister(v.Name) {
		return lang.Object{}, f.errorf(v.Span, "%s cannot be read: the vector registers that can are %s to %s", v, ir.Vector(f.Arch.Name, 0), ir.Vector(f.Arch.Name, f.Arch.Vectors-1)).
			Hint("read the value where it is in memory, as +OFFSET(%%%s):f64 does", f.Arch.SP)
	}
	names := f.Arch.RegisterNames()
	return lang.Object{}, f.errorf(v.Span, "%s is not a register that a probe can read on %s", v, f.Arch.Name).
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

func (f *frame) builtin(v *probespec.Builtin) (lang.Object, error) {
	switch v.Name {
	case probespec.BuiltinArg:
		if f.USDT != nil {
			return f.usdtArg(v)
		}
		return f.argument(v)
	case probespec.BuiltinRetval:
		return f.result(v)
	case probespec.BuiltinStack:
		sp := ir.Reg(f.Arch.SP)
		if !v.Numbered {
			return lang.Number(lang.ValueOf(sp), ir.Hex, f.Arch.PtrSize), nil
		}
		return lang.Number(lang.MemoryAt(ir.Offset(sp, int64(v.N)*f.WordSize())), ir.Hex, 0), nil
	case probespec.BuiltinComm:
		return lang.Object{Fixed: &ir.Value{Kind: ir.Comm}}, nil
	case probespec.BuiltinLatency:
		return f.sinceEntry(v, ir.Value{Kind: ir.Latency, Size: 8})
	case probespec.BuiltinGoid:
		return f.goroutineID(v)
	case probespec.BuiltinPID, probespec.BuiltinTID, probespec.BuiltinCPU:
		id, _ := check.ThreadValue(v)
		return objectOf(id, nil), nil
	case probespec.BuiltinCaller:
		return f.caller(), nil
	default:
		return lang.Object{}, f.errorf(v.Span, "%s stands for several values, so it must stand alone", v)
	}
}

func (f *frame) goroutineID(v *probespec.Builtin) (lang.Object, error) {
	if f.Language != debuginfo.Go {
		return lang.Object{}, f.errorf(v.Span, "$goid needs Go code, and %s is not that", f.Where()).Hint("every hit shows its thread's id")
	}
	if id, ok := golang.GoroutineID(f.Frame); ok {
		return id, nil
	}
	return lang.Object{}, f.needsDWARF(v)
}

func (f *frame) sinceEntry(v probespec.Value, value ir.Value) (lang.Object, error) {
	if !f.IsReturn() {
		return lang.Object{}, f.needsReturn(v)
	}
	return lang.Object{Fixed: &value}, nil
}

// memory evaluates +OFFSET(X).
func (f *frame) memory(v *probespec.Memory) (lang.Object, error) {
	o, err := f.eval(v.X, false)
	if err != nil {
		return lang.Object{}, err
	}
	to, ok := f.Target(o)
	if !ok {
		fault := f.errorf(v.X.Pos(), "%s is not an address", v.X)
		if o.Type != nil {
			fault.Hint("it has the type %s; its own address is &%s", o.Type, v.X)
		}
		return lang.Object{}, fault
	}
	if to.Kind == debuginfo.Memory {
		to.X = ir.Offset(to.X, v.Offset)
	} else {
		to = to.Plus(8 * v.Offset)
	}
	out := rawMemory(to)
	out.Variable, out.Hint = o.Variable, o.Hint
	return out, nil
}
