package lang

import (
	"cmp"
	"math"
	"path"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// NoCode is the address of a site that is in no function. Its values are read from
// one known process, whose reader finds any copy of a library's variable.
const NoCode = math.MaxInt64

// Global returns a global or a static local, wherever the dynamic linker puts it.
func (f *Frame) Global(v *debuginfo.Variable) Object {
	o := Object{Place: Place{Location: v.Static()}}
	switch {
	case o.Kind == debuginfo.ThreadLocal:
		loc, err := f.ELF.LocateTLS(o.Offset)
		o = f.Located(v.Name, loc, err)
	case o.Kind == debuginfo.Memory && o.X.Op == ir.OpAddr:
		o = f.Located(v.Name, f.ELF.LocateAddr(uint64(o.X.N)), nil)
	case o.Kind == debuginfo.Unavailable && (v.Declaration() || v.External):
		// Some compilers give a thread-local no location, but it has a symbol.
		symbols := slices.DeleteFunc(f.ELF.Lookup(cmp.Or(v.LinkageName, v.Name)), func(s elfsym.Symbol) bool { return IsCode(s) || s.Local && s.File != "" })
		if symbols = elfsym.Select(symbols, ""); len(symbols) == 1 {
			loc, err := f.ELF.Locate(symbols[0])
			o = f.Located(v.Name, loc, err)
		} else if v.Declaration() {
			o.Location = Nowhere("it is only declared here, and this file never uses it")
		}
	case o.Cause == ir.OptimizedOut:
		// On arm64, gcc does that to a static one too.
		symbols := slices.DeleteFunc(f.ELF.Lookup(cmp.Or(v.LinkageName, v.Name)), func(s elfsym.Symbol) bool {
			return s.Kind != elfsym.TLS || !s.Local || path.Base(s.File) != path.Base(v.UnitName())
		})
		if len(symbols) == 1 {
			loc, err := f.ELF.Locate(symbols[0])
			o = f.Located(v.Name, loc, err)
		}
	}
	o.Type = v.Type
	return o
}

// Located turns the dynamic linker's view of a variable into an object.
func (f *Frame) Located(name string, loc elfsym.Location, err error) Object {
	if loc.Dynamic != nil {
		return Object{Place: f.dynamicTLS(loc.Dynamic)}
	}
	if err != nil {
		return Object{Place: Place{Location: Nowhere(err.Error())}, Hint: "probe a place that has its address in a variable or a register"}
	}
	if loc.MayBeCopied && f.Addr != NoCode {
		f.Note("%s is read from the library's own copy; a program that uses it directly has another, which a probe on that program reads", name)
	}
	addr := ir.Addr(loc.Addr)
	if loc.Indirect {
		addr = ir.Load(addr, f.Arch.PtrSize)
	}
	switch {
	case loc.ThreadLocal && loc.Indirect:
		addr = ir.Apply(ir.OpAdd, ir.ThreadPointer(), Field(addr, 0, 8*f.WordSize(), true))
	case loc.ThreadLocal:
		addr = ir.ThreadPointer()
	}
	return Object{Place: Pointee(ir.Offset(addr, loc.Offset), "")}
}

// IsCode reports whether a symbol is a function.
func IsCode(s elfsym.Symbol) bool { return s.Kind == elfsym.Func || s.Kind == elfsym.IFunc }
