package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// No index section lists inlined copies, and most files have none at all. But
// an entry can only have a name, or refer to another unit, by holding bytes
// that are known in advance. A byte search rules out most units at the speed of
// memory, and only the rest are decoded.

// search returns the entries that pass a test and whose name matches q. kind
// stands for the test in the cache, so no two tests may share one.
func (d *Data) search(q query, kind string, test func(*abbrev) bool) []entry {
	if len(q.stem) == 0 {
		return nil
	}
	if d.searches >= searchesPerIndex {
		return d.searchUnits(q, test, d.nameIndex()[string(firstWord(q.stem))], nil)
	}
	return d.remembered(func() []entry {
		d.searches++
		pending, unread := d.unitsNaming(q, test)
		return d.searchUnits(q, test, pending, unread)
	}, kind, q.text)
}

// searchUnits searches the pending units, and those of the unread that complete what it finds.
func (d *Data) searchUnits(q query, test func(*abbrev) bool, pending, unread []*unit) []entry {
	var found []entry
	for len(pending) > 0 && d.err == nil {
		var shared []entry // those that an entry of another unit may complete
		for _, u := range pending {
			for e := range u.entries(test) {
				if !q.mayMatch(e) {
					continue
				}
				if e.tag() != dwarf.TagInlinedSubroutine {
					shared = append(shared, e)
				}
				if q.matches(e) {
					found = append(found, e)
				}
			}
		}
		pending, unread = unitsLinking(unread, shared)
	}
	return found
}

// searchesPerIndex is about how many searches cost as much as decoding everything.
const searchesPerIndex = 48

// nameIndex returns the units that have each name, by its first word.
func (d *Data) nameIndex() map[string][]*unit {
	if d.names != nil {
		return d.names
	}
	d.names = map[string][]*unit{}
	for u := range d.everyUnit {
		for e := range u.entries(func(*abbrev) bool { return true }) {
			for name := range e.names() {
				if units := d.names[string(firstWord(name))]; len(units) == 0 || units[len(units)-1] != u {
					d.names[string(firstWord(name))] = append(units, u)
				}
			}
		}
	}
	return d.names
}

func firstWord(name []byte) []byte {
	if i := bytes.IndexAny(name, afterStem); i >= 0 {
		return name[:i]
	}
	return name
}

func partition(units []*unit, test func(*unit) bool) (yes, no []*unit) {
	for _, u := range units {
		if test(u) {
			yes = append(yes, u)
		} else {
			no = append(no, u)
		}
	}
	return yes, no
}

// unitsNaming parts the units in which an entry that passes a test may have
// q's name from the rest.
func (d *Data) unitsNaming(q query, test func(*abbrev) bool) (may, cannot []*unit) {
	offsets := map[*object]*wordSet{nil: {}}
	in := func(o *object) *wordSet {
		if offsets[o] == nil {
			offsets[o] = &wordSet{}
			for start, piece := range o.strings() {
				for offset := range q.occurrences(piece) {
					offsets[o].add(uint32(start + offset))
				}
			}
		}
		return offsets[o]
	}
	units, alt := d.allUnits(), in(d.alt)
	for _, u := range units {
		in(u.obj)
	}
	// This pass touches every page of .debug_info and changes nothing, so it is shared out.
	places := make([][]uint64, len(units))
	inParallel(len(units), func(i int) {
		body := units[i].body()
		places[i] = firstPlaces(offsets[units[i].obj].occurrences(body), alt.occurrences(body), q.occurrences(body))
	})
	for i, u := range units {
		own := offsets[u.obj]
		if len(places[i]) > maxPlaces || len(own.words) > 0 && own.occursIn(u.stringOffsets()) ||
			slices.ContainsFunc(places[i], func(place uint64) bool { return u.mayNameAt(u.first+place, test) }) {
			may = append(may, u)
		} else {
			cannot = append(cannot, u)
		}
	}
	return may, cannot
}

// inParallel calls do with each number below n.
func inParallel(n int, do func(int)) {
	const batch = 8
	var next atomic.Int64
	work := func() {
		for start := 0; start < n; {
			start = int(next.Add(batch)) - batch
			for i := start; i < min(start+batch, n); i++ {
				do(i)
			}
		}
	}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, n/batch) {
		group.Go(work)
	}
	work()
	group.Wait()
}

// firstPlaces collects offsets until it has more than maxPlaces.
func firstPlaces(searches ...iter.Seq[int]) []uint64 {
	var places []uint64
	for _, search := range searches {
		for i := range search {
			if places = append(places, uint64(i)); len(places) > maxPlaces {
				return places
			}
		}
	}
	return places
}

// maxPlaces is how many places are examined before it is cheaper to decode the unit.
const maxPlaces = 32

// mayNameAt reports whether the bytes at an offset may be the name of an entry
// that passes a test: the code of such an entry lies the right way before them.
// That spares the many units which only declare a function in order to call it.
func (u *unit) mayNameAt(offset uint64, test func(*abbrev) bool) bool {
	if !u.root().ok() {
		return false
	}
	abbrevs := u.abbrevs.all()
	completes := u.obj.d.alt != nil || u.obj.linksUnits() ||
		slices.ContainsFunc(abbrevs, func(a *abbrev) bool { return isFunction(a) && a.has(dwarf.AttrSpecification) })
	var code [binary.MaxVarintLen64]byte
	for _, a := range abbrevs {
		if !test(a) || !completes && a.onlyDeclaresFunction() {
			continue
		}
		before := uint64(0) // the bytes of the attributes before this one
		fixed := true
		for _, spec := range a.attrs {
			if slices.Contains(nameAttrs[:], spec.attr) &&
				(!fixed || before < offset && bytes.HasSuffix(u.data[:offset-before], binary.AppendUvarint(code[:0], a.code))) {
				return true
			}
			before, fixed = before+uint64(spec.size), fixed && spec.size != variableSize
		}
	}
	return false
}

func (a *abbrev) onlyDeclaresFunction() bool {
	return a.tag == dwarf.TagSubprogram && a.has(dwarf.AttrDeclaration) && !a.has(dwarf.AttrInline) && !a.hasCode()
}

// occurrences yields where a matching name may start. That need not follow a
// NUL: a linker stores a string as the tail of a longer one.
func (q query) occurrences(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range occurrences(data, q.stem) {
			if q.startsWithStem(data[i:]) && !yield(i) {
				return
			}
		}
	}
}

// occurrences yields the offsets of needle in data. It looks for the needle's
// highest byte, since DWARF is mostly zeros and small numbers.
func occurrences(data, needle []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		anchor := bytes.IndexByte(needle, slices.Max(needle))
		for i := 0; i+len(needle) <= len(data); i++ {
			n := bytes.IndexByte(data[i+anchor:], needle[anchor])
			if n < 0 {
				return
			}
			if i += n; data[i] == needle[0] && bytes.HasPrefix(data[i:], needle) && !yield(i) {
				return
			}
		}
	}
}

// stringOffsets returns the unit's table in .debug_str_offsets, if it has one.
func (u *unit) stringOffsets() []byte {
	section := u.section(secStrOffsets)
	if u.isSplit() || len(section) == 0 {
		return section
	}
	if !u.root().has(dwarf.AttrStrOffsetsBase) {
		return nil
	}
	b := dwarfbuf.At(section, u.strBase-uint64(2*u.offsetSize))
	table, _ := b.Record()
	return table.Bytes(table.Len())
}

// unitsLinking parts the units that may complete one of targets from the rest.
func unitsLinking(units []*unit, targets []entry) (may, cannot []*unit) {
	if len(targets) == 0 {
		return nil, units
	}
	var offsets wordSet
	for _, e := range targets {
		offsets.add(uint32(e.offset))
	}
	return partition(units, func(u *unit) bool { return u.obj.linksUnits() && offsets.occursIn(u.body()) })
}

// linksUnits reports whether any abbreviation may let an entry complete one
// of another unit, as with link-time optimisation, dwz, Rust and Go.
func (o *object) linksUnits() bool {
	if o.links == nil {
		o.links = new(o.d.alt != nil || o.mayHaveAttr(dwarf.AttrAbstractOrigin, formRefAddr) || o.mayHaveAttr(dwarf.AttrSpecification, formRefAddr))
	}
	return *o.links
}

func (o *object) mayHaveAttr(a dwarf.Attr, f form) bool {
	table := o.section(secAbbrev)
	for i := range occurrences(table, []byte{byte(a), byte(f)}) {
		// After two zeros, the same bytes are an abbreviation's code and tag.
		if !bytes.HasSuffix(table[:i], []byte{0, 0}) {
			return true
		}
	}
	return false
}

// wordSet is a set of 32-bit numbers to look for in unaligned bytes. The low
// half of a 64-bit offset or address serves as well as the whole.
type wordSet struct {
	words map[uint32]bool
	// filter has a bit for the hash of each word.
	filter *[1 << 10]uint64
}

func hashWord(w uint32) (index, bit uint32) {
	h := w * 0x9e3779b1 >> 16
	return h >> 6, h & 63
}

func (s *wordSet) add(w uint32) {
	if s.words == nil {
		s.words, s.filter = map[uint32]bool{}, new([1 << 10]uint64)
	}
	s.words[w] = true
	index, bit := hashWord(w)
	s.filter[index] |= 1 << bit
}

// fewWords is how many vectorised searches cost as much as one bytewise pass.
const fewWords = 8

func (s *wordSet) occursIn(data []byte) bool {
	for range s.occurrences(data) {
		return true
	}
	return false
}

// occurrences yields the offsets of the words in data, in no order.
func (s *wordSet) occurrences(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		if len(s.words) > fewWords {
			s.scan(data, yield)
			return
		}
		for w := range s.words {
			for i := range occurrences(data, binary.LittleEndian.AppendUint32(nil, w)) {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (s *wordSet) scan(data []byte, yield func(int) bool) {
	for i := 0; i+4 <= len(data); i++ {
		w := binary.LittleEndian.Uint32(data[i:])
		if index, bit := hashWord(w); s.filter[index]&(1<<bit) != 0 && s.words[w] && !yield(i) {
			return
		}
	}
}
