package compile

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/ir"
)

// returnAddressReaders are the C library's functions that keep their return
// address, or find their caller by it, without their leading underscores.
var returnAddressReaders = []string{
	"setjmp", "sigsetjmp", "getcontext", "swapcontext", "vfork", "libc_vfork",
	"dlopen", "dlmopen", "dlsym", "dlvsym", "backtrace", "mcount", "fentry__",
}

func readsReturnAddress(h *body) bool {
	name := strings.TrimLeft(h.name.linked, "_")
	return slices.Contains(returnAddressReaders, name) || strings.HasPrefix(name, "x86.get_pc_thunk") || strings.HasPrefix(name, "Unwind_")
}

// uretprobeHazard says how a uretprobe could harm the program, or returns "".
// It replaces the return address, and whatever reads that meets a trampoline.
func (b *Binary) uretprobeHazard(h *body) string {
	switch {
	case h.name.language == debuginfo.Go:
		return "a uretprobe crashes a Go program when its stack grows"
	case h.name.language == debuginfo.CPlusPlus:
		return "a uretprobe aborts the program when an exception passes through"
	case h.name.language == debuginfo.Rust:
		return "a uretprobe aborts the program when a panic passes through"
	case readsReturnAddress(h):
		return "the function uses its return address, which a uretprobe replaces"
	case b.unwinds():
		return "the file has C++, Rust or Go code, and a uretprobe aborts a program that unwinds through it"
	default:
		return ""
	}
}

// isNeverCalled reports whether a body starts with no return address in its
// usual place, where a uretprobe would overwrite something else: the program's
// entry, a signal trampoline, a label, or a part that was split off.
func (b *Binary) isNeverCalled(h *body) bool {
	if h.entry == b.elf.ELF.Entry {
		return true
	}
	if h.name.language == debuginfo.Go {
		return false
	}
	row, err := b.frames().Row(h.entry)
	if err != nil {
		return false
	}
	frame := b.frameAt(h.entry)
	usual := ir.Offset(ir.Reg(b.arch.SP), b.arch.EntryCFA)
	return row.Signal || frame == nil || frame.String() != usual.String()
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
func (b *Binary) callsBack(h *body) bool {
	if b.elf.IsExecutable() {
		return false
	}
	if soname, _ := b.elf.ELF.DynString(elf.DT_SONAME); len(soname) == 0 || !strings.HasPrefix(soname[0], "libc.") {
		return b.mayUnwind(h)
	}
	// Nearly all of the C library leads out of sight somewhere, but its interface is known.
	return slices.ContainsFunc(b.branches(h), func(br arch.Branch) bool { return br.Call && br.Indirect }) ||
		slices.ContainsFunc(callbackTakers, func(name string) bool {
			return slices.ContainsFunc(b.elf.Lookup(name), func(s elfsym.Symbol) bool { return s.Addr == h.entry })
		})
}

// findUnwinders reports whether the file has code that throws or catches.
func (b *Binary) findUnwinders() bool {
	comment, _ := b.elf.SectionData(".comment")
	if pclntab.IsGo(b.elf) || bytes.Contains(comment, []byte("rustc")) {
		return true
	}
	libraries, _ := b.elf.ELF.ImportedLibraries()
	return slices.ContainsFunc(libraries, func(name string) bool { return strings.Contains(name, "c++") }) ||
		slices.ContainsFunc([]string{"__gxx_personality_v0", "__cxa_throw", "rust_eh_personality"}, func(name string) bool {
			return len(b.elf.Lookup(name)) > 0
		})
}

// mayUnwind reports whether an exception or a panic could leave a body. None
// can if all that it calls, however indirectly, is in sight: throwing takes a
// call through the PLT or a pointer, or to the unwinder.
func (b *Binary) mayUnwind(h *body) bool {
	const mostFunctions = 64
	if h.name.language == debuginfo.Go || readsReturnAddress(h) {
		return true
	}
	for queue, done := []uint64{h.entry}, 0; done < len(queue); done++ {
		symbol, named := b.elf.SymbolAt(queue[done])
		f, err := b.decode(queue[done])
		if !named || symbol.Addr != queue[done] || err != nil || len(queue) > mostFunctions || readsReturnAddress(b.symbolBody(symbol)) {
			return true
		}
		callees, known := calleesOf(f)
		if !known {
			return true
		}
		for _, callee := range callees {
			if !slices.Contains(queue, callee) {
				queue = append(queue, callee)
			}
		}
	}
	return false
}

func calleesOf(f *arch.Func) (callees []uint64, known bool) {
	for _, br := range f.Branches() {
		if br.Call && br.Indirect {
			return nil, false
		} else if br.Call {
			callees = append(callees, br.Target)
		}
	}
	for _, exit := range f.Exits() {
		switch exit.Kind {
		case arch.IndirectTailCall:
			return nil, false
		case arch.TailCall:
			callees = append(callees, exit.Target)
		}
	}
	return callees, true
}
