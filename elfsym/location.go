package elfsym

import (
	"debug/elf"
	"errors"
)

// Reasons why Locate finds no place for a variable.
var (
	ErrNoSlot     = errors.New("it is defined in another object, and this one has no GOT slot for it")
	ErrDynamicTLS = errors.New("it is in dynamic thread-local storage, which is allocated on first use")
)

// Location says how to find a variable in a running process. Its address is
// the sum of
//
//   - the thread pointer, if ThreadLocal;
//   - the word stored at Addr if Indirect, or else Addr unless ThreadLocal;
//   - Offset.
type Location struct {
	Addr        uint64
	Offset      int64
	Indirect    bool
	ThreadLocal bool
	// MayBeCopied warns that this is a library's own copy of an exported
	// variable, and that no GOT slot tells whether the program has another.
	MayBeCopied bool
	// Dynamic may come with ErrDynamicTLS, and is then all that is known.
	Dynamic *DynamicTLS
}

// Locate finds the variable that a data symbol names. What a library exports
// may really live in the executable, by a copy relocation, or in an earlier
// library. So it is reached as the library's own code reaches it: through the
// GOT.
func (f *File) Locate(s Symbol) (Location, error) {
	switch {
	case s.Undefined:
		return f.locateImport(s.Name)
	case s.Kind == TLS:
		return f.LocateTLS(s.Addr)
	default:
		return f.LocateAddr(s.Addr), nil
	}
}

func (f *File) locateImport(name string) (Location, error) {
	for _, r := range f.relocs() {
		if r.symbol == 0 {
			continue
		}
		if f.dynamicName(f.dynsym.entry(r.symbol)) == name {
			return Location{Addr: r.slot, Indirect: true, ThreadLocal: r.kind == relocTPOff}, nil
		}
	}
	for _, s := range f.Lookup(name) {
		if s.Kind == TLS {
			return Location{Dynamic: f.dynamicTLS(func(e entry) bool { return f.dynamicName(e) == name }, 0, false)}, ErrDynamicTLS
		}
	}
	return Location{}, ErrNoSlot
}

// LocateAddr is Locate for an address in a variable that this file defines,
// such as debug information gives.
func (f *File) LocateAddr(addr uint64) Location {
	if f.dynsym == nil || f.IsExecutable() {
		return Location{Addr: addr}
	}
	if loc, ok := f.slotFor(relocGlobDat, addr); ok {
		return loc
	}
	for e := range f.dynsym.all() {
		if e.holds(addr) && f.dynsym.kind(e) == Object {
			return Location{Addr: addr, MayBeCopied: elf.ST_VISIBILITY(e.other) == elf.STV_DEFAULT}
		}
	}
	return Location{Addr: addr}
}

// slotFor finds a slot whose symbol, under any alias, holds value.
func (f *File) slotFor(kind relocKind, value uint64) (Location, bool) {
	for _, r := range f.relocs() {
		if r.kind != kind || r.symbol == 0 {
			continue
		}
		if e := f.dynsym.entry(r.symbol); e.holds(value) {
			loc := Location{Addr: r.slot, Offset: int64(value - e.value), Indirect: true, ThreadLocal: kind == relocTPOff}
			if loc.ThreadLocal {
				loc.Offset -= r.addend
			}
			return loc, true
		}
	}
	return Location{}, false
}

func (e entry) holds(value uint64) bool {
	return e.section != elf.SHN_UNDEF && value >= e.value && value-e.value < max(e.size, 1)
}

// LocateTLS is Locate for an offset in this file's thread-local block.
func (f *File) LocateTLS(offset uint64) (Location, error) {
	block := f.prog(elf.PT_TLS)
	if block == nil {
		return Location{}, damaged("it has a thread-local but no TLS segment")
	}
	if f.IsExecutable() {
		return Location{ThreadLocal: true, Offset: f.blockOffset(block) + int64(offset)}, nil
	}
	if loc, ok := f.slotFor(relocTPOff, offset); ok {
		return loc, nil
	}
	// One initial-exec variable fixes the place of the library's whole block.
	for _, r := range f.relocs() {
		if r.kind == relocTPOff && r.symbol == 0 {
			return Location{Addr: r.slot, Offset: int64(offset) - r.addend, Indirect: true, ThreadLocal: true}, nil
		}
	}
	return Location{Dynamic: f.dynamicTLS(func(e entry) bool { return e.holds(offset) }, offset, true)}, ErrDynamicTLS
}

// blockOffset returns where an executable's block starts, from the thread
// pointer: just below it on x86, and past a two-word header on arm64.
func (f *File) blockOffset(block *elf.Prog) int64 {
	mask := max(block.Align, 1) - 1
	if f.ELF.Machine == elf.EM_AARCH64 {
		const header = 16
		return int64(header + (block.Vaddr-header)&mask)
	}
	return -int64(block.Memsz + (-block.Vaddr-block.Memsz)&mask)
}
