package elfsym

import (
	"debug/elf"
	"slices"
)

// Range is Size bytes at an address.
type Range struct{ Addr, Size uint64 }

// TextRelocations returns the bytes of code that the dynamic linker writes.
func (f *File) TextRelocations() []Range {
	_, marked := f.dynamic(elf.DT_TEXTREL)
	if flags, _ := f.dynamic(elf.DT_FLAGS); !marked && elf.DynFlag(flags)&elf.DF_TEXTREL == 0 {
		return nil
	}
	var found []Range
	add := func(addr, size uint64) {
		if f.IsCode(addr) {
			found = append(found, Range{addr, size})
		}
	}
	f.eachRelocation(func(r relocation) { add(r.slot, r.size) })
	f.eachPackedRelocation(func(slot uint64) { add(slot, uint64(f.PointerSize())) })
	return found
}

// eachPackedRelocation visits the slots of DT_RELR: an even word is an address,
// and an odd one a bitmap of the words that follow.
func (f *File) eachPackedRelocation(visit func(slot uint64)) {
	const sizeTag, addrTag = 35, 36
	addr, _ := f.dynamic(addrTag)
	length, _ := f.dynamic(sizeTag)
	size, next := uint64(f.PointerSize()), uint64(0)
	for data := f.Data(addr, length); uint64(len(data)) >= size; data = data[size:] {
		entry := f.word(data)
		if entry&1 == 0 {
			visit(entry)
			next = entry + size
			continue
		}
		for bit := uint64(1); bit < 8*size; bit, next = bit+1, next+size {
			if entry>>bit&1 != 0 {
				visit(next)
			}
		}
	}
}

// RestartableSequences returns the code that the file's __rseq_cs
// section asks the kernel to restart when it is interrupted.
func (f *File) RestartableSequences() []Range {
	const size, startAt, lengthAt = 32, 8, 16 // of struct rseq_cs
	section := f.ELF.Section("__rseq_cs")
	if section == nil {
		return nil
	}
	data := slices.Clone(f.Data(section.Addr, section.Size))
	f.eachRelocation(func(r relocation) {
		if at := r.slot - section.Addr; r.kind == relocRelative && at < uint64(max(len(data)-7, 0)) {
			order.PutUint64(data[at:], uint64(r.addend))
		}
	})
	var found []Range
	for ; len(data) >= size; data = data[size:] {
		if start := order.Uint64(data[startAt:]); f.IsCode(start) {
			found = append(found, Range{start, order.Uint64(data[lengthAt:])})
		}
	}
	return found
}

// AllowsShadowStack reports whether an x86 file is marked as fit to run with a
// shadow stack. The loader turns one on only if all of a program's files are.
func (f *File) AllowsShadowStack() bool {
	const typ, features, shadowStack = 5, 0xc0000002, 2 // NT_GNU_PROPERTY_TYPE_0, GNU_PROPERTY_X86_FEATURE_1_AND
	for data := range f.notes("GNU", typ) {
		for len(data) >= 12 {
			if order.Uint32(data) == features {
				return f.ELF.Machine == elf.EM_X86_64 && order.Uint32(data[8:])&shadowStack != 0
			}
			data = data[min(8+(uint64(order.Uint32(data[4:]))+7)&^7, uint64(len(data))):]
		}
	}
	return false
}
