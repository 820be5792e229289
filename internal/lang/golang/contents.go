package golang

import (
	"reflect"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Contents recognises maps, channels, interfaces, times and atomics.
func (Language) Contents(f *lang.Frame, o lang.Object) lang.Contents {
	t, kinded := o.Type.Underlying(), withKind(o.Type)
	switch kind, meaning := reflect.Kind(kinded.GoKind), pointerMeaning(o.Type); {
	case t.Kind == debuginfo.Pointer && (meaning.NoTarget != "" || meaning.NoElements != "" && Untested(f) != ""):
		return address(f, o)
	case Untested(f) != "":
		return lang.Contents{}
	case kind == reflect.Map:
		return mapContents(f, o, kinded)
	case kind == reflect.Chan:
		return channelContents(f, o)
	case isInterface(t):
		return interfaceContents(f, o)
	case t.Kind == debuginfo.Pointer:
		return pointerContents(f, o)
	case t.Kind == debuginfo.Struct && strings.HasPrefix(t.Name, "sync/atomic."):
		return atomicContents(f, o)
	case t.Kind == debuginfo.Struct:
		return timeContents(f, o)
	default:
		return lang.Contents{}
	}
}

// withKind returns t or the first type behind its typedefs that has a GoKind.
func withKind(t *debuginfo.Type) *debuginfo.Type {
	for i := 0; t.GoKind == 0 && t.Kind == debuginfo.Typedef && i < lang.MaxNesting; i++ {
		t = t.Elem()
	}
	return t
}

// shown is the Contents of a value that leads nowhere.
func shown(cause string, value func() ir.Value) lang.Contents {
	return lang.Contents{Show: func(sh lang.DeepShaper) ir.Value {
		if sh.Spend(1); cause != "" {
			return lang.Unavailable(cause)
		}
		return value()
	}}
}

// address keeps --depth from following a pointer to what is not understood.
func address(f *lang.Frame, o lang.Object) lang.Contents {
	x, cause := f.Word(o.Place)
	return shown(cause, func() ir.Value { return hexOrNull(f, x) })
}

func hexOrNull(f *lang.Frame, x *ir.Expr) ir.Value {
	return ir.NullOr(x, ir.Value{Kind: ir.Hex, Size: f.Arch.PtrSize, X: x})
}

// pointerAt reads a pointer, without the rest of a register on a 32-bit machine.
func pointerAt(f *lang.Frame, p lang.Place) (x *ir.Expr, cause string) {
	if x, cause = f.PointerAt(p); cause == "" && x.Op != ir.OpLoad {
		x = lang.Field(x, 0, 8*f.WordSize(), false)
	}
	return x, cause
}

// wordAt reads the word at an offset from an address.
func wordAt(f *lang.Frame, addr *ir.Expr, offset int64) *ir.Expr {
	return ir.Load(ir.Offset(addr, offset), f.Arch.PtrSize)
}

// pointerContents gives a target the runtime's type, as an interface does. A cycle
// shows only if every way round it has the same one.
func pointerContents(f *lang.Frame, o lang.Object) (c lang.Contents) {
	types, err := f.GoTypes()
	addr, cause := pointerAt(f, o.Place)
	target := o.Type.Underlying().Elem()
	if err != nil || cause != "" || target.Kind == debuginfo.Void {
		return c
	}
	if errorFormats[target.Name] != nil {
		if named := types.Named("*" + target.Name); len(named) == 1 {
			c.Text = func(sh lang.DeepShaper) ir.Value { return joinError(f, sh, addr, ir.Addr(named[0].Addr), addr) }
		}
	}
	c.Show = func(sh lang.DeepShaper) ir.Value {
		if d, ok := types.Of(target); ok {
			return sh.Pointee(addr, d.Type(), 1)
		}
		return sh.Pointee(addr, target, 1)
	}
	return c
}

// channelContents reads the two words that a runtime.hchan starts with.
func channelContents(f *lang.Frame, o lang.Object) lang.Contents {
	ch, cause := pointerAt(f, o.Place)
	count := func(i int64) ir.Value {
		return ir.Value{Kind: ir.Signed, Size: f.Arch.PtrSize, X: wordAt(f, ch, i*f.WordSize())}
	}
	c := shown(cause, func() ir.Value {
		return ir.NullOr(ch, ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: "len", Value: count(0)}, {Name: "cap", Value: count(1)}}})
	})
	if c.Length = ir.Fail(cause); cause == "" {
		c.Length = ir.If(ch, count(0).X, ir.Const(0))
	}
	return c
}

// atomicContents shows what a type of sync/atomic holds.
func atomicContents(f *lang.Frame, o lang.Object) lang.Contents {
	held, ok := f.Only(o, "v")
	switch t := o.Type.Underlying(); {
	case !ok:
		return lang.Contents{}
	case t.Name == "sync/atomic.Bool":
		x, cause := held.Bits(32, false)
		c := shown(cause, func() ir.Value { return ir.Value{Kind: ir.Bool, Size: 4, X: x} })
		c.Held = &held
		return c
	case strings.HasPrefix(t.Name, "sync/atomic.Pointer["):
		// The pointer has no type, but an empty array before it has.
		if first := t.Members()[0].Type.Underlying(); first.Kind == debuginfo.Array {
			held.Type = first.Elem()
		}
	}
	return lang.Contents{Held: &held, Show: func(sh lang.DeepShaper) ir.Value { return sh.Shape(held) }}
}

// timeContents recognises time.Time, and the types that are declared as one.
func timeContents(f *lang.Frame, o lang.Object) lang.Contents {
	m := o.Type.Members()
	if len(m) != 3 || m[0].Name != "wall" || m[1].Name != "ext" || m[2].Type.Name != "*time.Location" {
		return lang.Contents{}
	}
	wall, cause := f.Part(o, &m[0]).Bits(64, false)
	ext, extCause := f.Part(o, &m[1]).Bits(64, true)
	if cause == "" {
		cause = extCause
	}
	return shown(cause, func() ir.Value {
		// With a monotonic reading in ext, wall has 33 bits of seconds since 1885.
		const from1885, fromYear1 = -2682288000, -62135596800
		seconds := ir.If(ir.Bits(wall, 63, 1, false), ir.Offset(ir.Bits(wall, 30, 33, false), from1885), ir.Offset(ext, fromYear1))
		nanos := ir.Bits(wall, 0, 30, false)
		nanos = ir.Check(ir.Apply(ir.OpBelow, nanos, ir.Const(1e9)), nanos, lang.Changing)
		return ir.Value{Kind: ir.Struct, Format: ir.FormatTime, Fields: []ir.Field{
			{Name: "seconds", Value: ir.Value{Kind: ir.Signed, Size: 8, X: seconds}},
			{Name: "nanoseconds", Value: ir.Value{Kind: ir.Signed, Size: 8, X: nanos}},
		}}
	})
}
