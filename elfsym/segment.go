package elfsym

import "debug/elf"

// Segment returns the loadable segment that holds addr in memory, or nil.
func (f *File) Segment(addr uint64) *elf.Prog {
	for _, p := range f.ELF.Progs {
		if p.Type == elf.PT_LOAD && addr >= p.Vaddr && addr-p.Vaddr < p.Memsz {
			return p
		}
	}
	return nil
}

// Offset returns the file offset of addr. An address in .bss has none.
func (f *File) Offset(addr uint64) (uint64, bool) {
	p := f.Segment(addr)
	if p == nil || addr-p.Vaddr >= p.Filesz {
		return 0, false
	}
	return addr - p.Vaddr + p.Off, true
}

// Addr returns the address at which a file offset is loaded.
func (f *File) Addr(offset uint64) (uint64, bool) {
	for _, p := range f.ELF.Progs {
		if p.Type == elf.PT_LOAD && offset >= p.Off && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// IsCode reports whether the file holds instructions at addr.
func (f *File) IsCode(addr uint64) bool {
	p := f.Segment(addr)
	if p == nil || p.Flags&elf.PF_X == 0 || addr-p.Vaddr >= p.Filesz {
		return false
	}
	// An executable segment may hold constants and headers too.
	for _, s := range f.ELF.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && addr >= s.Addr && addr-s.Addr < s.Size {
			return s.Type != elf.SHT_NOBITS
		}
	}
	return len(f.ELF.Sections) == 0
}

// Data returns the size bytes that are loaded at addr, or fewer if the segment
// or the file ends first.
func (f *File) Data(addr, size uint64) []byte {
	offset, ok := f.Offset(addr)
	if !ok || offset >= uint64(len(f.data)) {
		return nil
	}
	p := f.Segment(addr)
	data, _ := f.slice(offset, min(size, p.Filesz-(addr-p.Vaddr), uint64(len(f.data))-offset))
	return data
}

// IsExecutable reports whether the file is a program rather than a library.
// A library that can also be run, as libc can, is a library.
func (f *File) IsExecutable() bool {
	if f.ELF.Type == elf.ET_EXEC {
		return true
	}
	if flags, _ := f.dynamic(elf.DT_FLAGS_1); elf.DynFlag1(flags)&elf.DF_1_PIE != 0 {
		return true
	}
	// Linkers that predate DF_1_PIE still give only programs a DT_DEBUG.
	_, ok := f.dynamic(elf.DT_DEBUG)
	return ok
}

// dynamic returns the first value of a tag in the dynamic segment.
func (f *File) dynamic(tag elf.DynTag) (uint64, bool) {
	p := f.prog(elf.PT_DYNAMIC)
	if p == nil {
		return 0, false
	}
	data, _ := f.slice(p.Off, p.Filesz)
	for size := f.PointerSize(); len(data) >= 2*size; data = data[2*size:] {
		switch elf.DynTag(f.word(data)) {
		case tag:
			return f.word(data[size:]), true
		case elf.DT_NULL:
			return 0, false
		}
	}
	return 0, false
}

func (f *File) prog(typ elf.ProgType) *elf.Prog {
	for _, p := range f.ELF.Progs {
		if p.Type == typ {
			return p
		}
	}
	return nil
}
