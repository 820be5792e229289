package binary

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// OpenTypes reads the DWARF of another file for the sake of its types. That may
// be an object which was never linked. It is closed with f.
func (f *File) OpenTypes(path string) (*debuginfo.Data, error) {
	other, err := elfsym.Open(path)
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, other)
	if other.ELF.Machine != f.ELF.ELF.Machine || other.ELF.Class != f.ELF.ELF.Class {
		return nil, fmt.Errorf("%s is for another architecture than %s, so its types may be laid out otherwise", path, f.Name)
	}
	if other.ELF.Type == elf.ET_REL {
		if other, err = relocated(path, other); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	data, err := debuginfo.Open(other, nil, debuginfo.SearchFor(other, path, f.search))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; compile it with -g -fno-eliminate-unused-debug-types", path, err)
	}
	f.closers = append(f.closers, data)
	return data, nil
}

// relocated returns a copy of an object in which the debug sections point to each
// other, as they would once linked. Every such offset has 32 bits.
func relocated(path string, object *elfsym.File) (*elfsym.File, error) {
	image, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	symbols, _ := object.ELF.Symbols() // with none, nothing refers to one
	isOffset := func(kind uint32) bool {
		return object.ELF.Machine == elf.EM_X86_64 && elf.R_X86_64(kind) == elf.R_X86_64_32 ||
			object.ELF.Machine == elf.EM_AARCH64 && elf.R_AARCH64(kind) == elf.R_AARCH64_ABS32
	}
	for _, s := range object.ELF.Sections {
		if s.Type != elf.SHT_RELA || !strings.HasPrefix(s.Name, ".rela.debug_") || int(s.Info) >= len(object.ELF.Sections) {
			continue // the addends of i386 are in place already
		}
		target := object.ELF.Sections[s.Info]
		entries, err := s.Data()
		if err != nil || target.Flags&elf.SHF_COMPRESSED != 0 {
			return nil, fmt.Errorf("%s is compressed or damaged; compile it with -gz=none", target.Name)
		}
		for entry := range slices.Chunk(entries, 24) {
			var r elf.Rela64
			if _, err := binary.Decode(entry, binary.LittleEndian, &r); err != nil {
				return nil, err
			}
			symbol, at := int(elf.R_SYM64(r.Info))-1, target.Offset+r.Off
			if isOffset(elf.R_TYPE64(r.Info)) && symbol >= 0 && symbol < len(symbols) && r.Off < target.Size && at < uint64(len(image)-4) {
				binary.LittleEndian.PutUint32(image[at:], uint32(symbols[symbol].Value+uint64(r.Addend)))
			}
		}
	}
	return elfsym.Parse(image)
}
