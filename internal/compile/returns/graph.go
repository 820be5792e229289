package returns

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
)

// mostFunctions bounds each search of the call graph.
const mostFunctions = 256

// reach is all that some functions call, however indirectly.
type reach struct {
	functions []uint64
	// library is set if a call goes through the PLT, and pointer if one goes
	// through a pointer or the search was cut short.
	library, pointer bool
}

// reachFrom follows the calls and tail calls of a function and its parts. They
// are among the result only if they are reached again.
func (f *File) reachFrom(entries ...uint64) reach {
	var r reach
	visit := func(entry uint64) {
		fn, err := f.Decode(entry)
		if err != nil {
			r.pointer = true
			return
		}
		exits := fn.Exits()
		for _, br := range fn.Branches() {
			if r.pointer = r.pointer || br.Call && br.Indirect; br.Call && !br.Indirect {
				exits = append(exits, arch.Exit{Kind: arch.TailCall, Target: br.Target})
			}
		}
		for _, exit := range exits {
			switch to := f.destinationOf(exit); {
			case exit.Kind == arch.Return || exit.Kind == arch.SelfCall:
			case to.addr == 0 && to.symbol == "" && exit.Kind == arch.IndirectTailCall:
				r.pointer = true
			case to.addr == 0:
				r.library = true
			case !slices.Contains(r.functions, to.addr):
				r.functions = append(r.functions, to.addr)
			}
		}
	}
	for _, entry := range entries {
		visit(entry)
	}
	for done := 0; done < len(r.functions) && done < mostFunctions; done++ {
		visit(r.functions[done])
	}
	r.pointer = r.pointer || len(r.functions) > mostFunctions
	return r
}

// isSealed reports whether all that a call runs is in sight, and none of it
// unwinds, switches stacks or reads a return address.
func (f *File) isSealed(entry uint64) bool {
	r := f.reachFrom(entry)
	return !r.library && !r.pointer && !slices.ContainsFunc(append(r.functions, entry), func(addr uint64) bool {
		symbol, named := f.ELF.SymbolAt(addr)
		fn, err := f.Decode(addr)
		return !named || symbol.Addr != addr || err != nil || f.usesReturnAddress(addr) || fn.SwitchesStacks()
	})
}

// callbackTakers are the C library's functions that run a function which they
// are given, and expect it to return.
var callbackTakers = []string{
	"qsort", "qsort_r", "bsearch", "lfind", "lsearch", "tsearch", "tfind", "tdelete", "twalk", "twalk_r", "tdestroy",
	"ftw", "ftw64", "nftw", "nftw64", "scandir", "scandir64", "scandirat", "scandirat64", "glob", "glob64",
	"pthread_once", "call_once", "dl_iterate_phdr",
}

// callsBack reports whether a library's function may call its user's code,
// which can be in any language.
func (f *File) callsBack(entry uint64) bool {
	if f.ELF.IsExecutable() {
		return false
	}
	if !f.isRuntime() {
		return !f.isSealed(entry)
	}
	// Nearly all of the C library leads out of sight somewhere, but its interface is known.
	return f.hasBranch(entry, func(br arch.Branch) bool { return br.Call && br.Indirect }) ||
		slices.ContainsFunc(f.ELF.SymbolsAt(entry), func(s elfsym.Symbol) bool { return slices.Contains(callbackTakers, s.Name) })
}

func (f *File) hasBranch(entry uint64, test func(arch.Branch) bool) bool {
	fn, err := f.Decode(entry)
	return err == nil && slices.ContainsFunc(fn.Branches(), test)
}

func (f *File) mayRecurse(fn Func) bool {
	own := append([]uint64{fn.Entry}, fn.Parts...)
	if f.isRuntime() {
		return slices.ContainsFunc(own, func(entry uint64) bool {
			return f.hasBranch(entry, func(br arch.Branch) bool { return br.Call && br.Target == fn.Entry })
		})
	}
	r := f.reachFrom(own...)
	return slices.Contains(r.functions, fn.Entry) || r.pointer && f.runsUnderPointer(fn.Entry)
}

// runsUnderPointer reports whether a call through a pointer could lead to a function.
func (f *File) runsUnderPointer(entry uint64) bool {
	for queue, done := []uint64{entry}, 0; done < len(queue); done++ {
		if f.mentioned().has(queue[done]) && f.Label(queue[done]) != "main" || len(queue) > mostFunctions {
			return true
		}
		for _, addr := range f.Text().Callers(queue[done]) {
			if code, ok := f.Around(addr); ok && !slices.Contains(queue, code.Addr) {
				queue = append(queue, code.Addr)
			}
		}
	}
	return false
}

// addressSet is a set of addresses within a file's code.
type addressSet struct {
	start uint64
	bits  []byte
}

func (s *addressSet) add(addr uint64) {
	if at := addr - s.start; at/8 < uint64(len(s.bits)) {
		s.bits[at/8] |= 1 << (at % 8)
	}
}

func (s *addressSet) has(addr uint64) bool {
	at := addr - s.start
	return at/8 >= uint64(len(s.bits)) || s.bits[at/8]>>(at%8)&1 != 0
}

// findMentioned marks the code whose address may be taken. The loaded data
// includes the relocations and the exported symbols.
func (f *File) findMentioned() *addressSet {
	var set addressSet
	var got uint64
	for _, name := range []string{".got", ".got.plt"} {
		if s := f.ELF.Section(name); s != nil {
			got = s.Addr
		}
	}
	segments := slices.DeleteFunc(slices.Clone(f.ELF.ELF.Progs), func(p *elf.Prog) bool { return p.Type != elf.PT_LOAD })
	if i := slices.IndexFunc(segments, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 }); i >= 0 {
		set = addressSet{start: segments[i].Vaddr, bits: make([]byte, len(f.ELF.Data(segments[i].Vaddr, segments[i].Filesz))/8+1)}
	}
	// Unwind information names every function, and calls none.
	unwind := cmp.Or(f.ELF.Section(".eh_frame"), &elf.Section{})
	size := uint64(f.ELF.PointerSize())
	for _, p := range segments {
		data := f.ELF.Data(p.Vaddr, p.Filesz)
		for at := -p.Vaddr % size; at+size <= uint64(len(data)); at += size {
			if p.Vaddr+at-unwind.Addr >= unwind.Size {
				set.add(f.word(data[at:]))
			}
		}
	}
	for addr := range f.Text().Mentions(got) {
		set.add(addr)
	}
	return &set
}
