// Package gotype reads the type descriptors that a Go program keeps for its own
// runtime, which survive -s -w, and gives them the shape that DWARF would.
package gotype

import (
	"cmp"
	"errors"
	"fmt"
	"go/version"
	"reflect"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// Table is the types of a file. It is valid until the file is closed.
type Table struct {
	// Start and End are runtime.types and runtime.etypes.
	Start, End uint64

	file    *elfsym.File
	release string
	word    uint64
	// data is from Start to End, and links is runtime.typelink.
	data, links []byte

	all      []Descriptor
	byName   map[string][]Descriptor
	byMethod map[string][]Descriptor
	types    map[uint64]*debuginfo.Type
}

// modulePlaces has the positions of types and typelinks in runtime.moduledata, in words.
var modulePlaces = map[string][2]uint64{
	"go1.18": {35, 42}, "go1.19": {35, 42},
	"go1.20": {37, 44}, "go1.21": {37, 44}, "go1.22": {37, 44}, "go1.23": {37, 44}, "go1.24": {37, 44}, "go1.25": {37, 44},
	"go1.26": {37, 45},
}

// New finds the types of a file, given its moduledata and its release of Go.
func New(f *elfsym.File, module uint64, release string) (*Table, error) {
	t := &Table{file: f, release: version.Lang(release), word: uint64(f.PointerSize()), types: map[uint64]*debuginfo.Type{}}
	places, known := modulePlaces[t.release]
	if !known {
		return nil, fmt.Errorf("the runtime of %s is not known", cmp.Or(release, "this Go"))
	}
	field := func(i uint64) uint64 { return t.pointer(module + i*t.word) }
	t.Start, t.End = field(places[0]), field(places[0]+1)
	count := field(places[1] + 1)
	t.data, t.links = f.Data(t.Start, t.End-t.Start), f.Data(field(places[1]), 4*count)
	if module == 0 || t.End <= t.Start || uint64(len(t.data)) != t.End-t.Start || count == 0 || uint64(len(t.links))/4 != count {
		return nil, errors.New("the runtime's table of types is not found")
	}
	return t, nil
}

func (t *Table) pointer(addr uint64) uint64 {
	value, _ := t.file.Pointer(addr)
	return value
}

// bytes returns size bytes of the types, or nil if they are not all there.
func (t *Table) bytes(addr, size uint64) []byte {
	at := addr - t.Start
	if at > uint64(len(t.data)) || size > uint64(len(t.data))-at {
		return nil
	}
	return t.data[at : at+size]
}

// number reads zero from outside the types, which describes nothing.
func (t *Table) number(addr, size uint64) uint64 { return littleEndian(t.bytes(addr, size)) }

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

// All returns every type, in order of address. The linker lists only the unnamed
// ones, but a named type always has a pointer to it among those.
func (t *Table) All() []Descriptor {
	if t.all != nil {
		return t.all
	}
	seen := map[uint64]bool{}
	for link := range slices.Chunk(t.links, 4) {
		for d := (Descriptor{t, t.Start + littleEndian(link)}); !seen[d.Addr] && d.Kind() != reflect.Invalid; d = d.Elem() {
			if seen[d.Addr], t.all = true, append(t.all, d); !d.hasElem() {
				break
			}
		}
	}
	slices.SortFunc(t.all, func(a, b Descriptor) int { return cmp.Compare(a.Addr, b.Addr) })
	return t.all
}

// Named returns the types that have a name with its whole import path or, if none
// does, with the package's name alone. Types inside functions can share one.
func (t *Table) Named(name string) []Descriptor {
	if t.byName == nil {
		t.byName = map[string][]Descriptor{}
		for _, d := range t.All() {
			short := d.ShortName()
			t.byName[short] = append(t.byName[short], d)
			if full := d.Name(); full != short {
				t.byName[full] = append(t.byName[full], d)
			}
		}
	}
	if whole := slices.DeleteFunc(slices.Clone(t.byName[name]), func(d Descriptor) bool { return d.Name() != name }); len(whole) > 0 {
		return whole
	}
	return t.byName[name]
}

// Having returns the types that have methods of all these names.
func (t *Table) Having(methods []string) []Descriptor {
	if len(methods) == 0 {
		return t.All()
	}
	if t.byMethod == nil {
		t.byMethod = map[string][]Descriptor{}
		for _, d := range t.All() {
			for _, name := range slices.Compact(d.Methods()) {
				t.byMethod[name] = append(t.byMethod[name], d)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(t.byMethod[methods[0]]), func(d Descriptor) bool {
		return slices.ContainsFunc(methods[1:], func(name string) bool { return !has(t.byMethod[name], d.Addr) })
	})
}

func has(sorted []Descriptor, addr uint64) bool {
	_, found := slices.BinarySearchFunc(sorted, addr, func(d Descriptor, addr uint64) int { return cmp.Compare(d.Addr, addr) })
	return found
}

// Of returns the descriptor of a type from DWARF or from this table, if it has one.
func (t *Table) Of(typ *debuginfo.Type) (Descriptor, bool) {
	const maxTypedefs = 8
	for i := 0; typ.RuntimeType == 0 && typ.Kind == debuginfo.Typedef && i < maxTypedefs; i++ {
		typ = typ.Elem()
	}
	if d := (Descriptor{t, t.Start + typ.RuntimeType}); t.types[d.Addr] == typ {
		return d, true
	}
	// Whether DWARF has an offset or an address depends on the release and on the linker.
	for _, addr := range []uint64{t.Start + typ.RuntimeType, typ.RuntimeType} {
		if d := (Descriptor{t, addr}); typ.RuntimeType != 0 && has(t.All(), addr) && d.fits(typ) {
			return d, true
		}
	}
	return Descriptor{}, false
}
