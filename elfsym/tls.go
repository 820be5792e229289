package elfsym

import "debug/elf"

// DynamicTLS is what a library's code hands to the dynamic linker to find a
// thread-local: two words in the GOT.
type DynamicTLS struct {
	// Slot is the address of a module's number and an offset into its block or,
	// if Descriptor is set, of a function and its argument.
	Slot       uint64
	Descriptor bool
	// WholeBlock means that the offset after the module's number does not count.
	WholeBlock bool
	// Offset is the distance of the variable from what the two words name.
	Offset int64
	// Resolver is the GOT slot of __tls_get_addr, or 0.
	Resolver uint64
}

// dynamicTLS prefers a slot whose symbol matches, since another object may
// define that. Failing one, a variable at an offset in the file's own block is
// found from any slot that has no symbol.
func (f *File) dynamicTLS(matches func(entry) bool, offset uint64, own bool) *DynamicTLS {
	var found *DynamicTLS
	var resolver uint64
	visit := func(r relocation) {
		var e entry
		if r.symbol != 0 && (f.dynsym == nil || r.symbol >= f.dynsym.len()) {
			return
		} else if r.symbol != 0 {
			e = f.dynsym.entry(r.symbol)
		}
		switch {
		case r.kind != relocModule && r.kind != relocDescriptor:
			if r.symbol != 0 && f.dynamicName(e) == "__tls_get_addr" {
				resolver = r.slot
			}
		case r.symbol != 0 && matches(e) || r.symbol == 0 && own && found == nil:
			found = &DynamicTLS{Slot: r.slot, Descriptor: r.kind == relocDescriptor, Offset: int64(offset - e.value)}
			if found.WholeBlock = !found.Descriptor && r.symbol == 0; found.Descriptor {
				found.Offset -= r.addend
			}
		}
	}
	f.eachRelocation(visit)
	words := 3
	if kind, _ := f.dynamic(elf.DT_PLTREL); elf.DynTag(kind) == elf.DT_REL {
		words = 2
	}
	f.eachRelocationIn(elf.DT_JMPREL, elf.DT_PLTRELSZ, words, visit)
	if found != nil {
		found.Resolver = resolver
	}
	return found
}

func (f *File) dynamicName(e entry) string { return string(cstring(f.dynsym.names, e.name)) }
