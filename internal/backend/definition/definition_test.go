package definition

import (
	"encoding/binary"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/tracefs"
)

// oneArg returns a probe with a site for each value, all of them named v.
func oneArg(spec string, values ...ir.Value) *ir.Probe {
	p := &ir.Probe{Group: "g", Event: "e", Spec: spec, Binary: ir.Binary{Path: "/app", Arch: ir.AMD64}}
	for _, v := range values {
		place := ir.Place{Addr: 0x401100, Offset: 0x1100}
		p.Sites = append(p.Sites, ir.Site{Place: place, Args: []ir.Arg{{Name: "v", Source: "v", Value: v}}})
	}
	return p
}

func signed(x *ir.Expr, size int) ir.Value {
	return ir.Value{Kind: ir.Signed, Size: size, X: x}
}

var (
	di, si = ir.Reg("di"), ir.Reg("si")
	gone   = ir.Value{Kind: ir.Unavailable, Text: ir.OptimizedOut}
)

func TestFields(t *testing.T) {
	element := ir.Field{Value: signed(ir.Load(di, 4), 4)}
	for want, v := range map[string]ir.Value{
		"v=@+0x4010:s32":                  signed(ir.Load(ir.Addr(0x404010), 4), 4),
		"v=@+-0x10:s8":                    signed(ir.Load(ir.Addr(0x3ffff0), 1), 1),
		"v=+12(%di):s16":                  signed(ir.Bits(ir.Load(ir.Offset(di, 8), 8), 32, 16, true), 4),
		"v_bits=%di:b4@3/32":              signed(ir.Bits(di, 3, 4, true), 4),
		"v=%di:x64":                       {Kind: ir.Float, Size: 8, X: di},
		"v_ptr=%di:x64 v_len=%si:u64":     {Kind: ir.String, X: di, Len: si},
		"v_ptr=%di:x64 v_len=%si:u32":     {Kind: ir.List, X: di, Len: ir.Bits(si, 0, 32, false), Fields: []ir.Field{element}},
		"v_tag=%di:x8":                    {Kind: ir.Choice, Size: 1, X: di},
		"v_0=+0(%di):s32 v_1=+0(%di):s32": {Kind: ir.List, Fields: []ir.Field{element, element}},
		"v_b=%si:s64":                     {Kind: ir.Struct, Fields: []ir.Field{{Name: "a", Value: gone}, {Name: "b", Value: signed(si, 8)}}},
	} {
		e, err := FromProbe(oneArg("f v", v))
		if err != nil {
			t.Errorf("%s: %v", want, err)
			continue
		}
		if got := e.Definitions[0].String(); got != "p:g/e /app:0x1100 "+want {
			t.Errorf("got %s, want %s", got, want)
		}
		if exact := v.Kind == ir.Signed && !strings.Contains(want, "_bits"); exact != (len(e.Notes) == 0) {
			t.Errorf("%s has the notes %q", want, e.Notes)
		}
	}
}

func TestWhatIsNamedIsRefusedAndTheRestLeftOut(t *testing.T) {
	for why, sites := range map[string][]ir.Value{
		"thread-local":           {signed(ir.Load(ir.ThreadPointer(), 4), 4)},
		"function's entry":       {signed(ir.Entry(di), 4)},
		"over a call":            {{Kind: ir.Latency}},
		"computed":               {signed(ir.Offset(di, 1), 4)},
		"32-bit pointer":         {{Kind: ir.CString, X: ir.Load(di, 4)}},
		"s32 at one site and s8": {signed(di, 4), signed(di, 1)},
		"with a space":           {{Kind: ir.Label, Text: "a\nb"}},
	} {
		if _, err := FromProbe(oneArg("f v", sites...)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got the error %v", why, err)
		}
		e, err := FromProbe(oneArg("f $params", sites...))
		if err != nil || len(e.Definitions[0].Args) != 0 || len(e.Notes) != 1 || !strings.Contains(e.Notes[0], why) {
			t.Errorf("%s: under $params, got %v, %v", why, e, err)
		}
	}
}

func TestAValueThatSomeSitesLackIsLeftOut(t *testing.T) {
	e, err := FromProbe(oneArg("f v", signed(di, 4), gone))
	if err != nil || len(e.Definitions[0].Args)+len(e.Definitions[1].Args) != 0 || !strings.Contains(e.Notes[0], "at 1 of 2 sites") {
		t.Errorf("got %v, %v", e, err)
	}
}

// eval computes e on a machine whose every register and byte holds noise.
func eval(e *ir.Expr) uint64 {
	const noise = 0x9e3779b97f4a7c15
	switch e.Op {
	case ir.OpConst:
		return uint64(e.N)
	case ir.OpReg:
		return noise * uint64(e.Reg[0])
	case ir.OpLoad:
		var word [8]byte
		for i := range e.N {
			word[i] = byte((eval(e.X) + uint64(i)) * noise >> 56)
		}
		return binary.LittleEndian.Uint64(word[:])
	}
	x, y := eval(e.X), eval(e.Y)
	return map[ir.Op]uint64{
		ir.OpAdd: x + y, ir.OpAnd: x & y, ir.OpShl: x << (y % 64), ir.OpShr: x >> (y % 64), ir.OpSar: uint64(int64(x) >> (y % 64)),
	}[e.Op]
}

// shown returns the sign and the 64 bits of the number that v prints as.
func shown(v ir.Value) (negative bool, n uint64) {
	n = eval(ir.Bits(v.X, 0, v.Size*8, v.Kind == ir.Signed))
	return v.Kind == ir.Signed && int64(n) < 0, n
}

func drawScalar(t *rapid.T) ir.Value {
	sizes := rapid.SampledFrom([]int{1, 2, 4, 8})
	bitCounts := rapid.SampledFrom([]int{0, 1, 3, 8, 16, 24, 32, 48, 56})
	x := rapid.SampledFrom([]*ir.Expr{di, si, ir.Const(-3)}).Draw(t, "leaf")
	for range rapid.IntRange(0, 4).Draw(t, "depth") {
		a, b := bitCounts.Draw(t, "a"), bitCounts.Draw(t, "b")
		x = rapid.SampledFrom([]*ir.Expr{
			ir.Load(ir.Offset(x, int64(a-b)), sizes.Draw(t, "load")),
			ir.Bits(x, a, min(max(b, 1), 64-a), rapid.Bool().Draw(t, "signed")),
			ir.Apply(ir.OpAnd, x, ir.Const(1<<a-1)),
			ir.Apply(ir.OpShr, x, ir.Const(int64(a))),
			ir.Apply(ir.OpSar, x, ir.Const(int64(a))),
			ir.Apply(ir.OpShl, x, ir.Const(int64(a))),
		}).Draw(t, "operation")
	}
	return ir.Value{Kind: rapid.SampledFrom([]ir.Kind{ir.Signed, ir.Unsigned}).Draw(t, "kind"), Size: sizes.Draw(t, "size"), X: x}
}

func TestAFieldUnderTheValuesNameIsTheValue(t *testing.T) {
	scalars := rapid.Custom(drawScalar)
	checked := 0
	for seed := range 3000 {
		v := scalars.Example(seed)
		e, err := FromProbe(oneArg("f v", v))
		if err != nil || e.Definitions[0].Args[0].Name != "v" {
			continue
		}
		checked++
		wantNegative, want := shown(v)
		if negative, got := shown(ToProbe(e.Definitions, ir.AMD64).Sites[0].Args[0].Value); got != want || negative != wantNegative {
			t.Fatalf("%s%d of %s is %#x, but %s reads %#x", v.Kind, v.Size*8, v.X, want, e.Definitions[0], got)
		}
	}
	if checked < 1000 {
		t.Errorf("only %d values could be expressed", checked)
	}
}

func FuzzToProbe(f *testing.F) {
	f.Add(`a=$stack2 b=+u8(@+-16):string[2] c=\"x":string d=%di:symbol e=$comm f=@0x10:b4@2/8[3] g=%nope h=%di:u8[2] i=x`)
	f.Fuzz(func(t *testing.T, args string) {
		d, err := tracefs.ParseDefinition("r:g/e /app:0x10 " + args)
		if err != nil {
			return
		}
		for _, arg := range ToProbe([]tracefs.Definition{d}, ir.AMD64).Sites[0].Args {
			arg.Value.Walk(func(v *ir.Value) {
				if v.IsScalar() && (v.X == nil || v.Size == 0) || v.X.Depth() > 4*len(args) {
					t.Fatalf("%s became %+v", arg.Source, v)
				}
			})
		}
	})
}
