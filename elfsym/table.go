package elfsym

import (
	"bytes"
	"debug/elf"
	"iter"
	"sync"
)

// table is a .symtab or .dynsym, decoded in place: debug/elf would allocate
// every name to find one.
type table struct {
	file    *File
	entries []byte
	names   []byte
	dynamic bool
	// versym and versions are empty but for .dynsym.
	versym   []byte
	versions func() map[uint16]string
	byName   func() *nameHash
}

// entry is a symbol as its table holds it.
type entry struct {
	index       int
	name        uint32
	info, other uint8
	section     elf.SectionIndex
	value, size uint64
	// source is the name of the STT_FILE entry that a local symbol follows.
	source uint32
}

func (f *File) findTables() error {
	for _, typ := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
		s := f.ELF.SectionByType(typ)
		if s == nil {
			continue
		}
		t, err := f.newTable(s)
		if err != nil {
			return err
		}
		if t.dynamic {
			f.dynsym = t
		}
		f.symbols.tables = append(f.symbols.tables, t)
	}
	return nil
}

func (f *File) newTable(s *elf.Section) (*table, error) {
	if s.Link == 0 || uint64(s.Link) >= uint64(len(f.ELF.Sections)) {
		return nil, damaged("symbol table %q has no string table", s.Name)
	}
	t := &table{file: f, dynamic: s.Type == elf.SHT_DYNSYM}
	t.byName = sync.OnceValue(t.hashNames)
	var err error
	if t.entries, err = f.Contents(s); err != nil {
		return nil, err
	}
	if t.names, err = f.Contents(f.ELF.Sections[s.Link]); err != nil {
		return nil, err
	}
	if versym := f.ELF.SectionByType(elf.SHT_GNU_VERSYM); versym != nil && t.dynamic {
		t.versions = sync.OnceValue(t.readVersions)
		t.versym, err = f.Contents(versym)
	}
	return t, err
}

func (t *table) len() int {
	if t.file.ELF.Class == elf.ELFCLASS32 {
		return len(t.entries) / elf.Sym32Size
	}
	return len(t.entries) / elf.Sym64Size
}

func (t *table) entry(i int) entry {
	if t.file.ELF.Class == elf.ELFCLASS32 {
		b := t.entries[i*elf.Sym32Size:]
		return entry{
			index: i, name: order.Uint32(b), value: uint64(order.Uint32(b[4:])), size: uint64(order.Uint32(b[8:])),
			info: b[12], other: b[13], section: elf.SectionIndex(order.Uint16(b[14:])),
		}
	}
	b := t.entries[i*elf.Sym64Size:]
	return entry{
		index: i, name: order.Uint32(b), info: b[4], other: b[5], section: elf.SectionIndex(order.Uint16(b[6:])),
		value: order.Uint64(b[8:]), size: order.Uint64(b[16:]),
	}
}

// all yields the entries that name code or data.
func (t *table) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		var source uint32
		for i, n := 1, t.len(); i < n; i++ {
			e := t.entry(i)
			typ := elf.ST_TYPE(e.info)
			if typ == elf.STT_FILE {
				source = e.name
				continue
			}
			if typ == elf.STT_SECTION || e.name == 0 || e.section == elf.SHN_ABS {
				continue
			}
			// gold and lld list hidden globals as locals after the last file.
			if elf.ST_BIND(e.info) == elf.STB_LOCAL && elf.ST_VISIBILITY(e.other) == elf.STV_DEFAULT {
				e.source = source
			}
			if !yield(e) {
				return
			}
		}
	}
}

// suffix returns what follows prefix in the entry's name, up to the table's end.
func (t *table) suffix(e entry, prefix string) ([]byte, bool) {
	end := uint64(e.name) + uint64(len(prefix))
	if end >= uint64(len(t.names)) || string(t.names[e.name:end]) != prefix {
		return nil, false
	}
	return t.names[end:], true
}

// namesContaining marks each offset in the string table at which a name would
// contain text. Linkers let one name be the tail of another.
func (t *table) namesContaining(text string) []bool {
	marked := make([]bool, len(t.names))
	for from := 0; from < len(t.names); {
		i := bytes.Index(t.names[from:], []byte(text))
		if i < 0 {
			break
		}
		for at := from + i; at >= 0 && t.names[at] != 0 && !marked[at]; at-- {
			marked[at] = true
		}
		from += i + 1
	}
	return marked
}

func (t *table) symbol(e entry) Symbol {
	name := cstring(t.names, e.name)
	s := Symbol{
		Addr: e.value, Size: e.size, Kind: t.kind(e),
		File:      string(cstring(t.names, e.source)),
		Local:     elf.ST_BIND(e.info) == elf.STB_LOCAL,
		Weak:      elf.ST_BIND(e.info) == elf.STB_WEAK,
		Undefined: e.section == elf.SHN_UNDEF,
	}
	if at := 2 * e.index; at+2 <= len(t.versym) {
		const hidden = 0x8000
		v := order.Uint16(t.versym[at:])
		s.Version, s.OldVersion = t.versions()[v&^hidden], v&hidden != 0
	} else if base, version, ok := bytes.Cut(name, []byte("@")); ok && isVersion(version) {
		current := bytes.TrimPrefix(version, []byte("@"))
		name, s.Version, s.OldVersion = base, string(current), len(current) == len(version)
	}
	s.Name = string(name)
	return s
}

// isVersion tells the tail of memcpy@GLIBC_2.2.5 from that of a Go symbol
// that has a struct tag or a module path in its name.
func isVersion(tail []byte) bool {
	return len(tail) > 0 && !bytes.ContainsAny(tail, "/ \"])}")
}

func (t *table) kind(e entry) Kind {
	switch elf.ST_TYPE(e.info) {
	case elf.STT_FUNC:
		return Func
	case elf.STT_GNU_IFUNC:
		return IFunc
	case elf.STT_OBJECT, elf.STT_COMMON:
		return Object
	case elf.STT_TLS:
		return TLS
	default:
		return Label
	}
}

// readVersions names the version indexes, both defined and needed. The layouts
// are Elfxx_Verdef and Elfxx_Verneed, which are the same in both classes.
func (t *table) readVersions() map[uint16]string {
	names := map[uint16]string{}
	for def := range t.chain(t.sectionOfType(elf.SHT_GNU_VERDEF), 20) {
		const base = 1 // VER_FLG_BASE: the file's own name, not a version
		if aux := uint64(order.Uint32(def[12:])); order.Uint16(def[2:])&base == 0 && aux+4 <= uint64(len(def)) {
			names[order.Uint16(def[4:])] = string(cstring(t.names, order.Uint32(def[aux:])))
		}
	}
	budget := 1 << 16 // as many as there are indexes
	for need := range t.chain(t.sectionOfType(elf.SHT_GNU_VERNEED), 16) {
		for aux := range t.chain(need[min(uint64(order.Uint32(need[8:])), uint64(len(need))):], 16) {
			names[order.Uint16(aux[6:])] = string(cstring(t.names, order.Uint32(aux[8:])))
			if budget--; budget == 0 {
				return names
			}
		}
	}
	return names
}

// chain yields records of a size whose last word is the distance to the next.
func (t *table) chain(data []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) >= size && yield(data) {
			next := uint64(order.Uint32(data[size-4:]))
			if next == 0 || next > uint64(len(data)) {
				return
			}
			data = data[next:]
		}
	}
}

func (t *table) sectionOfType(typ elf.SectionType) []byte {
	s := t.file.ELF.SectionByType(typ)
	if s == nil {
		return nil
	}
	data, _ := t.file.slice(s.Offset, s.FileSize)
	return data
}
