package returns

import (
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Callee is where one call or tail call of a function goes: to Entry in the same
// file, or else to the Symbol of another.
type Callee struct {
	Entry  uint64
	Symbol string
	// Call is the instruction that calls a Symbol, or 0 if plain probes in the caller
	// cannot time that. Resume is the one after it, and Joins the other ways there.
	Call, Resume uint64
	Joins        []uint64
}

// Callees returns the targets of a function's direct calls. Those in other files
// are left out unless TimesImports.
func (f *File) Callees(entry uint64) []Callee {
	fn, err := f.Decode(entry)
	if err != nil {
		return nil
	}
	exits := slices.DeleteFunc(fn.Exits(), func(e arch.Exit) bool { return e.Kind == arch.Return })
	jumps := len(exits)
	for _, br := range fn.Branches() {
		if br.Call && br.Indirect {
			exits = append(exits, arch.Exit{Addr: br.Addr, Kind: arch.IndirectTailCall, Target: fn.Slot(br.Addr)})
		} else if br.Call {
			exits = append(exits, arch.Exit{Addr: br.Addr, Kind: arch.TailCall, Target: br.Target})
		}
	}
	var found []Callee
	for i, exit := range exits {
		to, around := f.ownDefinition(f.destinationOf(exit)), callers{}
		switch {
		case to.addr != 0:
			found = append(found, Callee{Entry: to.addr})
		case to.symbol == "" || !f.TimesImports():
		case i < jumps || !around.add(f, fn, exit.Addr):
			found = append(found, Callee{Symbol: to.symbol})
		default:
			found = append(found, Callee{Symbol: to.symbol, Call: exit.Addr, Resume: around.resumes[0], Joins: around.joins})
		}
	}
	return found
}

// TimesImports reports whether a caller's probes can time a call into another file.
// The kernel's emulation of a call misses a shadow stack, and a 32-bit function may
// pop more than its caller pushed.
func (f *File) TimesImports() bool { return !f.Text().ShadowStack && f.Info.Arch != ir.I386 }

// ownDefinition sees through the PLT by which a library calls what it exports.
func (f *File) ownDefinition(to destination) destination {
	if to.symbol == "" {
		return to
	}
	for _, s := range f.ELF.Lookup(to.symbol) {
		if !s.Undefined && !s.Local && !s.OldVersion && s.Kind == elfsym.Func && f.ELF.IsCode(s.Addr) {
			return destination{addr: s.Addr}
		}
	}
	return to
}
