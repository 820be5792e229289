package definition

import (
	"cmp"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// wordSize is how much the kernel reads for a pointer or a stack slot, even in
// a 32-bit program.
const wordSize = 8

// ToProbe returns the probe that reads what a kernel of architecture a reads
// for the sites of one event. Its file is unknown, so addresses count from file
// offsets. A value in a syntax that goprobe lacks is Unavailable.
func ToProbe(defs []tracefs.Definition, a ir.Arch) ir.Probe {
	first := defs[0]
	p := ir.Probe{Group: first.Group, Event: first.Event, Return: first.Return, Binary: ir.Binary{Path: first.Path, Arch: a}}
	for _, d := range defs {
		site := ir.Site{Place: ir.Place{Offset: d.Offset, Addr: d.Offset}, Uretprobe: d.Return, Semaphore: d.Semaphore}
		for _, arg := range d.Args {
			site.Args = append(site.Args, ir.Arg{Name: arg.Name, Source: arg.Fetch, Value: decoder{arch.For(a)}.arg(arg)})
		}
		p.Sites = append(p.Sites, site)
	}
	return p
}

func resultRegister(a ir.Arch) string { return arch.For(a).C.Results[0] }

// decoder gives the kernel's fetch syntax its meaning.
type decoder struct{ arch *arch.Arch }

func (d decoder) arg(arg tracefs.Arg) ir.Value {
	unknown := ir.Value{Kind: ir.Unavailable, Text: "unknown fetch syntax"}
	spec, err := probespec.Parse("f " + arg.Fetch + ":" + cmp.Or(arg.Type, "x64"))
	if err != nil || len(spec.Args) != 1 || spec.Args[0].Type == nil {
		return unknown
	}
	source, t := spec.Args[0].Value, spec.Args[0].Type
	if b, ok := source.(*probespec.Builtin); ok && b.Name == probespec.BuiltinComm {
		return ir.Value{Kind: ir.Comm}
	}
	if _, ok := source.(*probespec.ImmediateString); ok {
		// The kernel takes the text as it stands, with no escapes.
		return ir.Value{Kind: ir.Label, Text: strings.TrimSuffix(arg.Fetch[len(`\"`):], `"`)}
	}
	x, inMemory := d.place(source)
	size := cmp.Or(t.Bits/8, 1)
	if isString(t) {
		size = wordSize
	}
	switch {
	case x == nil || t.Count > 0 && !inMemory || t.Bits == 0 && !isString(t) && t.Kind != probespec.TypeChar:
		return unknown
	case t.Count > 0:
		list := ir.Value{Kind: ir.List}
		for i := range t.Count {
			list.Fields = append(list.Fields, ir.Field{Value: typed(ir.Load(ir.Offset(x, int64(i*size)), size), t)})
		}
		return list
	case inMemory && !isString(t):
		return typed(ir.Load(x, size), t)
	default:
		return typed(x, t)
	}
}

func isString(t *probespec.Type) bool {
	return t.Kind == probespec.TypeString || t.Kind == probespec.TypeUstring
}

// place returns the address of a value in memory, or else the value itself. It
// returns nil for syntax that is not the kernel's.
func (d decoder) place(v probespec.Value) (x *ir.Expr, inMemory bool) {
	switch v := v.(type) {
	case *probespec.Register:
		if r, ok := d.arch.Register(v.Name); ok {
			return ir.Reg(r.Name), false
		}
	case *probespec.Immediate:
		return ir.Const(v.N), false
	case *probespec.Absolute:
		return ir.Const(int64(v.Address)), true
	case *probespec.FileOffset:
		return ir.Addr(uint64(v.Offset)), true
	case *probespec.Builtin:
		return d.builtin(v), false
	case *probespec.Memory:
		base, baseInMemory := d.place(v.X)
		if base == nil {
			break
		}
		if baseInMemory {
			base = ir.Load(base, wordSize)
		}
		return ir.Offset(base, v.Offset), true
	}
	return nil, false
}

func (d decoder) builtin(v *probespec.Builtin) *ir.Expr {
	sp := ir.Reg(d.arch.SP)
	switch {
	case v.Name == probespec.BuiltinRetval && !v.Numbered:
		return ir.Reg(resultRegister(d.arch.Name))
	case v.Name == probespec.BuiltinStack && v.Numbered:
		return ir.Load(ir.Offset(sp, int64(v.N)*wordSize), wordSize)
	case v.Name == probespec.BuiltinStack:
		return sp
	default:
		return nil
	}
}

func typed(x *ir.Expr, t *probespec.Type) ir.Value {
	v := ir.Value{Kind: ir.Hex, Size: t.Bits / 8, X: x}
	switch t.Kind {
	case probespec.TypeString, probespec.TypeUstring:
		v.Kind = ir.CString
	case probespec.TypeChar:
		v.Kind, v.Size = ir.Char, 1
	case probespec.TypeSigned:
		v.Kind = ir.Signed
	case probespec.TypeUnsigned:
		v.Kind = ir.Unsigned
	case probespec.TypeBitfield:
		v.Kind, v.X = ir.Unsigned, ir.Bits(x, t.Offset, t.Width, false)
	case probespec.TypeHex, probespec.TypeFloat:
	}
	return v
}
