package elfsym

import "debug/elf"

// relocKind is a dynamic relocation's meaning, whatever the machine calls it.
type relocKind uint8

const (
	relocOther      relocKind = iota
	relocGlobDat              // the slot holds a symbol's address
	relocTPOff                // the slot holds an offset from the thread pointer
	relocRelative             // the slot holds the load address plus the addend
	relocModule               // the slot holds the number of a module with thread-locals
	relocDescriptor           // the slot starts a TLS descriptor
)

type relocation struct {
	kind   relocKind
	slot   uint64
	size   uint64 // of the slot
	symbol int    // in .dynsym; 0 for none
	addend int64
}

var relocKinds = map[elf.Machine]map[uint32]relocKind{
	elf.EM_X86_64: {
		uint32(elf.R_X86_64_GLOB_DAT): relocGlobDat, uint32(elf.R_X86_64_TPOFF64): relocTPOff, uint32(elf.R_X86_64_RELATIVE): relocRelative,
		uint32(elf.R_X86_64_DTPMOD64): relocModule, uint32(elf.R_X86_64_TLSDESC): relocDescriptor,
	},
	elf.EM_386: {
		uint32(elf.R_386_GLOB_DAT): relocGlobDat, uint32(elf.R_386_TLS_TPOFF): relocTPOff, uint32(elf.R_386_RELATIVE): relocRelative,
		uint32(elf.R_386_TLS_DTPMOD32): relocModule,
	},
	elf.EM_AARCH64: {
		uint32(elf.R_AARCH64_GLOB_DAT): relocGlobDat, uint32(elf.R_AARCH64_TLS_TPREL64): relocTPOff, uint32(elf.R_AARCH64_RELATIVE): relocRelative,
		uint32(elf.R_AARCH64_TLS_DTPMOD64): relocModule, uint32(elf.R_AARCH64_TLSDESC): relocDescriptor,
	},
}

func relocKindOf(machine elf.Machine, typ uint32) relocKind { return relocKinds[machine][typ] }

// eachRelocation visits the relocations that the dynamic linker applies at
// load time.
func (f *File) eachRelocation(visit func(relocation)) {
	f.eachRelocationIn(elf.DT_RELA, elf.DT_RELASZ, 3, visit)
	f.eachRelocationIn(elf.DT_REL, elf.DT_RELSZ, 2, visit)
}

// eachRelocationIn visits one table, whose records have that many words.
func (f *File) eachRelocationIn(start, size elf.DynTag, words int, visit func(relocation)) {
	addr, _ := f.dynamic(start)
	length, _ := f.dynamic(size)
	for data, n := f.Data(addr, length), words*f.PointerSize(); len(data) >= n; data = data[n:] {
		visit(f.relocation(data[:n]))
	}
}

func (f *File) relocation(record []byte) relocation {
	size := f.PointerSize()
	r := relocation{slot: f.word(record), size: uint64(size)}
	info := f.word(record[size:])
	if size == 4 {
		r.kind, r.symbol = relocKindOf(f.ELF.Machine, elf.R_TYPE32(uint32(info))), int(elf.R_SYM32(uint32(info)))
	} else {
		r.kind, r.symbol = relocKindOf(f.ELF.Machine, elf.R_TYPE64(info)), int(elf.R_SYM64(info))
		if typ := elf.R_X86_64(elf.R_TYPE64(info)); typ == elf.R_X86_64_PC32 || typ == elf.R_X86_64_32 || typ == elf.R_X86_64_32S {
			r.size = 4
		}
	}
	addend := record[2*size:]
	if len(addend) == 0 { // REL keeps it in the slot
		addend = f.Data(r.slot, uint64(size))
	}
	if len(addend) == size {
		r.addend = int64(f.word(addend))
	}
	return r
}

// readRelocations keeps the few relocations that fill a variable's GOT slot.
func (f *File) readRelocations() []relocation {
	var slots []relocation
	f.eachRelocation(func(r relocation) {
		known := r.symbol == 0 || f.dynsym != nil && r.symbol < f.dynsym.len()
		if known && (r.kind == relocGlobDat || r.kind == relocTPOff) {
			slots = append(slots, r)
		}
	})
	return slots
}

// Pointer returns the link-time address that the pointer at addr starts out
// with. Some linkers leave that to a relocation and store zero in the file.
func (f *File) Pointer(addr uint64) (uint64, bool) {
	data := f.Data(addr, uint64(f.PointerSize()))
	if len(data) < f.PointerSize() {
		return 0, false
	}
	value := f.word(data)
	if value == 0 {
		value = f.relative()[addr]
	}
	return value, true
}

// readRelative returns what relocations put in the slots that are zero in the file.
func (f *File) readRelative() map[uint64]uint64 {
	values := map[uint64]uint64{}
	f.eachRelocation(func(r relocation) {
		if data := f.Data(r.slot, r.size); r.kind == relocRelative && len(data) == f.PointerSize() && f.word(data) == 0 {
			values[r.slot] = uint64(r.addend)
		}
	})
	return values
}
