package cfi

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// ErrNotFound means that no frame description covers an address.
var ErrNotFound = errors.New("no call frame information")

// Table is the call frame information of one binary. It reads on demand, and
// is not safe for concurrent use.
type Table struct {
	sections []*section
}

// Open returns the table of bin. debug is its separate debug file, or nil.
func Open(bin, debug *elfsym.File) *Table {
	t := &Table{}
	add := func(f *elfsym.File, name string) {
		if f != nil && f.Section(name) != nil {
			t.sections = append(t.sections, &section{file: f, name: name, eh: name == ".eh_frame", cies: map[uint64]*cie{}})
		}
	}
	add(bin, ".eh_frame")
	add(bin, ".debug_frame")
	if debug != bin {
		add(debug, ".debug_frame")
	}
	return t
}

// Row returns the rules at an address.
func (t *Table) Row(addr uint64) (*Row, error) {
	f, err := t.find(addr)
	if err != nil {
		return nil, err
	}
	var found Row
	err = f.run(func(r *Row) bool {
		found = *r
		return r.End <= addr
	})
	if err != nil {
		return nil, err
	}
	return &found, nil
}

// maxRows bounds what Rows returns, at about 100 MB.
const maxRows = 1 << 16

// Rows returns every row of the function, or part of one, that holds addr.
func (t *Table) Rows(addr uint64) ([]Row, error) {
	f, err := t.find(addr)
	if err != nil {
		return nil, err
	}
	var rows []Row
	err = f.run(func(r *Row) bool {
		rows = append(rows, *r)
		return len(rows) <= maxRows
	})
	if len(rows) > maxRows {
		return nil, fmt.Errorf("the function at %#x has more than %d rows of call frame information", f.start, maxRows)
	}
	return rows, err
}

// Bounds returns the extent of the function, or part of one, that holds addr.
func (t *Table) Bounds(addr uint64) (start, end uint64, err error) {
	f, err := t.find(addr)
	return f.start, f.end, err
}

func (t *Table) find(addr uint64) (fde, error) {
	for _, s := range t.sections {
		if f, err := s.find(addr); !errors.Is(err, ErrNotFound) {
			return f, err
		}
	}
	return fde{}, ErrNotFound
}

// section is .eh_frame or .debug_frame, with an index of its descriptions.
type section struct {
	file *elfsym.File
	name string
	eh   bool
	data []byte
	addr uint64
	cies map[uint64]*cie

	// The index has count entries, in order of address.
	count int
	entry func(i int) indexEntry
	err   error
}

type indexEntry struct{ start, offset uint64 }

func (s *section) find(addr uint64) (fde, error) {
	if s.entry == nil && s.err == nil {
		s.err = s.load()
	}
	if s.err != nil {
		return fde{}, s.err
	}
	i := sort.Search(s.count, func(i int) bool { return s.entry(i).start > addr })
	if i == 0 {
		return fde{}, ErrNotFound
	}
	b := dwarfbuf.At(s.data, s.entry(i-1).offset)
	f, err := s.readFDE(&b)
	if err == nil && (addr < f.start || addr >= f.end) {
		return fde{}, ErrNotFound
	}
	return f, err
}

func (s *section) load() (err error) {
	if s.data, err = s.file.SectionData(s.name); err != nil {
		return err
	}
	s.addr = s.file.Section(s.name).Addr
	if s.eh && s.useHeader() {
		return nil
	}
	return s.scan()
}

// useHeader takes the index from .eh_frame_hdr, if that has the usual form.
func (s *section) useHeader() bool {
	data, err := s.file.SectionData(".eh_frame_hdr")
	if err != nil || len(data) < 4 || data[0] != 1 || data[3] != encDataRelative|encSigned4 {
		return false
	}
	base := s.file.Section(".eh_frame_hdr").Addr
	b := dwarfbuf.At(data, 4)
	s.pointer(&b, data[1])
	count := s.pointer(&b, data[2])
	if b.Bad() || count > b.Len()/8 {
		return false
	}
	table := b.Bytes(count * 8)
	s.count = int(count)
	s.entry = func(i int) indexEntry {
		b := dwarfbuf.At(table, uint64(i)*8)
		return indexEntry{start: base + uint64(b.Int(4)), offset: base + uint64(b.Int(4)) - s.addr}
	}
	return true
}

// scan builds the index by reading every description's bounds.
func (s *section) scan() error {
	var index []indexEntry
	for b := dwarfbuf.At(s.data, 0); b.Len() > 0; {
		offset := b.Pos()
		f, err := s.readFDE(&b)
		if err != nil {
			return err
		}
		// The linker leaves the descriptions of discarded code at address 0.
		if f.start != 0 && f.start < f.end {
			index = append(index, indexEntry{f.start, offset})
		}
	}
	slices.SortStableFunc(index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
	s.count = len(index)
	s.entry = func(i int) indexEntry { return index[i] }
	return nil
}

func (s *section) isARM64() bool { return s.file.ELF.Machine == elf.EM_AARCH64 }

func (s *section) damaged(offset uint64, what string) error {
	return fmt.Errorf("damaged call frame information: %s at %s+%#x", what, s.name, offset)
}
