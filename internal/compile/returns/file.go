// Package returns decides how the returns of a function are caught.
//
// A uretprobe is cheap, but it replaces the return address, which harms a
// program that reads that address or switches stacks. So the package looks for
// signs of such danger and, given any, finds plain probes that together see
// every return, through tail calls too.
package returns

import (
	"debug/elf"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Code is what the package asks of an opened file.
type Code struct {
	Info ir.Binary
	ELF  *elfsym.File
	Arch *arch.Arch
	Text func() *arch.Text
	// Around returns the function, or split-off part, that holds an address.
	Around func(addr uint64) (arch.Code, bool)
	// Decode returns the function that starts at an address, with its parts.
	Decode func(entry uint64) (*arch.Func, error)
	// Check says why an instruction takes no probe.
	Check func(addr uint64) error
	// Frame returns the canonical frame address at an instruction, or nil.
	Frame func(addr uint64) *ir.Expr
	// Label names the code at an address, for a message.
	Label func(addr uint64) string
	// IsCompiledGo reports whether the code at an address keeps Go's registers.
	IsCompiledGo func(addr uint64) bool
}

// File is a file's code with what has been learnt of it.
type File struct {
	Code
	imports   func() map[uint64]string
	mentioned func() *addressSet
	linked    func() signs
	switcher  func() Sign
}

// NewFile reads nothing until it is asked.
func NewFile(c Code) *File {
	f := &File{Code: c}
	f.imports, f.mentioned = sync.OnceValue(f.readImports), sync.OnceValue(f.findMentioned)
	f.linked, f.switcher = sync.OnceValue(f.findLinkedSigns), sync.OnceValue(f.findSwitcher)
	return f
}

func (f *File) name() string { return filepath.Base(f.Info.Path) }

func (f *File) soname() string {
	if names, _ := f.ELF.ELF.DynString(elf.DT_SONAME); len(names) > 0 {
		return names[0]
	}
	return f.name()
}

var runtimeName = regexp.MustCompile(`^(lib(c|m|mvec|dl|rt|pthread|resolv|util|anl|gcc_s|nss_files|nss_dns)|ld(-[\w-]+)?)\.(so|musl)`)

// isRuntime reports whether the file is part of the C library, the loader or
// the unwinder. They can do all that is dangerous, but only when asked to.
func (f *File) isRuntime() bool { return !f.ELF.IsExecutable() && runtimeName.MatchString(f.soname()) }

func (f *File) needed() []string {
	names, _ := f.ELF.ELF.ImportedLibraries() // a damaged list would not load either
	return names
}

func (f *File) isStatic() bool { return f.ELF.IsExecutable() && len(f.needed()) == 0 }

// first returns the first of the symbols that the file defines or imports, or "".
func (f *File) first(names ...string) string {
	for _, name := range names {
		if len(f.ELF.Lookup(name)) > 0 {
			return name
		}
	}
	return ""
}

func (f *File) canProbe(addr uint64) bool { return f.Check(addr) == nil }

// EntryFrame is the canonical frame address where the stack is as the caller left it.
func (f *File) EntryFrame() *ir.Expr { return ir.Offset(ir.Reg(f.Arch.SP), f.Arch.EntryCFA) }

// inSection reports whether addr is in a section whose name starts with prefix.
func (f *File) inSection(prefix string, addr uint64) bool {
	for _, s := range f.ELF.ELF.Sections {
		if addr-s.Addr < s.Size && strings.HasPrefix(s.Name, prefix) {
			return true
		}
	}
	return false
}

// readImports names the slots that the loader fills with a symbol's address.
func (f *File) readImports() map[uint64]string {
	names := map[uint64]string{}
	symbols, _ := f.ELF.ELF.DynamicSymbols() // with none, no slot has a name
	size := f.ELF.PointerSize()
	for _, s := range f.ELF.ELF.Sections {
		words := map[elf.SectionType]int{elf.SHT_REL: 2, elf.SHT_RELA: 3}[s.Type]
		if words == 0 || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		for data := f.ELF.Data(s.Addr, s.Size); len(data) >= words*size; data = data[words*size:] {
			symbol := f.word(data[size:]) >> 8
			if size == 8 {
				symbol >>= 24
			}
			if symbol > 0 && symbol <= uint64(len(symbols)) {
				names[f.word(data)] = symbols[symbol-1].Name
			}
		}
	}
	return names
}

func (f *File) word(b []byte) uint64 {
	if f.ELF.PointerSize() == 4 {
		return uint64(f.ELF.ELF.ByteOrder.Uint32(b))
	}
	return f.ELF.ELF.ByteOrder.Uint64(b)
}

// destination is where a jump goes: to an address in the file, to a symbol that
// the loader binds, or, with neither, through a pointer that may change.
type destination struct {
	addr   uint64
	symbol string
}

func (f *File) destinationOf(exit arch.Exit) destination {
	const stubSize = 24
	slot := exit.Target
	if exit.Kind != arch.IndirectTailCall {
		if !f.inSection(".plt", exit.Target) && !f.inSection(".iplt", exit.Target) {
			return destination{addr: exit.Target}
		}
		slot, _ = f.Arch.Stub(arch.Code{Addr: exit.Target, Bytes: f.ELF.Data(exit.Target, stubSize)})
	}
	if !f.inSection(".got", slot) {
		return destination{}
	}
	if name := f.imports()[slot]; name != "" {
		return destination{symbol: name}
	}
	// Rust calls its own functions through the GOT. A stub's nameless slot is an IFUNC's.
	if addr, ok := f.ELF.Pointer(slot); ok && exit.Kind == arch.IndirectTailCall && f.ELF.IsCode(addr) && !f.inSection(".plt", addr) && !f.isResolver(addr) {
		return destination{addr: addr}
	}
	return destination{}
}

func (f *File) isResolver(addr uint64) bool {
	for _, s := range f.ELF.SymbolsAt(addr) {
		if s.Kind == elfsym.IFunc {
			return true
		}
	}
	return false
}

// describe says where a jump goes, for a message.
func (f *File) describe(exit arch.Exit) string {
	switch to := f.destinationOf(exit); {
	case to.symbol != "":
		return "to " + to.symbol
	case to.addr != 0:
		return "to " + f.Label(to.addr)
	case exit.Kind == arch.IndirectTailCall:
		return "through a pointer"
	default:
		return "to a library function"
	}
}
