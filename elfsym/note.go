package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"iter"
)

// BuildID returns the GNU build id in hexadecimal, or "" if there is none.
func (f *File) BuildID() string {
	const typ = 3 // NT_GNU_BUILD_ID
	for id := range f.notes("GNU", typ) {
		return hex.EncodeToString(id)
	}
	return ""
}

// USDT is one site of a statically defined tracepoint.
type USDT struct {
	Provider, Name string
	Addr           uint64
	// Semaphore is the address of the counter that enables the site, or 0.
	Semaphore uint64
	// Args is the operands in assembler syntax, such as "-4@%edi 8@16(%rsp)".
	Args string
}

// USDTs returns the sites that the file's stapsdt notes describe.
func (f *File) USDTs() ([]USDT, error) {
	const typ = 3 // NT_STAPSDT
	size := f.PointerSize()
	var sites []USDT
	for note := range f.notes("stapsdt", typ) {
		texts := bytes.SplitN(note[min(3*size, len(note)):], []byte{0}, 4)
		if len(texts) < 4 {
			return nil, damaged("a USDT note is cut short")
		}
		site := USDT{
			Provider: string(texts[0]), Name: string(texts[1]), Args: string(texts[2]),
			Addr: f.word(note), Semaphore: f.word(note[2*size:]),
		}
		if site.Addr == 0 { // the linker discarded its function
			continue
		}
		// Prelinking moves .stapsdt.base with the code, and leaves the notes.
		if base, noted := f.ELF.Section(".stapsdt.base"), f.word(note[size:]); base != nil && noted != 0 {
			site.Addr += base.Addr - noted
			if site.Semaphore != 0 {
				site.Semaphore += base.Addr - noted
			}
		}
		sites = append(sites, site)
	}
	return sites, nil
}

// notes yields the contents of the notes of one owner and type.
func (f *File) notes(owner string, typ uint32) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for data, align := range f.noteAreas() {
			pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
			for len(data) >= 12 {
				nameEnd := 12 + uint64(order.Uint32(data))
				end := pad(nameEnd) + uint64(order.Uint32(data[4:]))
				if end > uint64(len(data)) {
					break
				}
				wanted := order.Uint32(data[8:]) == typ && string(cstring(data[12:nameEnd], 0)) == owner
				if wanted && !yield(data[pad(nameEnd):end]) {
					return
				}
				data = data[min(pad(end), uint64(len(data))):]
			}
		}
	}
}

// noteAreas yields each note section with its alignment, or each note segment
// if the file has no sections.
func (f *File) noteAreas() iter.Seq2[[]byte, uint64] {
	return func(yield func([]byte, uint64) bool) {
		area := func(offset, size, align uint64) bool {
			data, _ := f.slice(offset, size)
			if align != 8 {
				align = 4
			}
			return yield(data, align)
		}
		for _, s := range f.ELF.Sections {
			if s.Type == elf.SHT_NOTE && !area(s.Offset, s.FileSize, s.Addralign) {
				return
			}
		}
		for _, p := range f.ELF.Progs {
			if len(f.ELF.Sections) == 0 && p.Type == elf.PT_NOTE && !area(p.Off, p.Filesz, p.Align) {
				return
			}
		}
	}
}
