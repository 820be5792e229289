package debuginfo

import (
	"debug/dwarf"
	"iter"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// Range is the addresses [Low, High).
type Range struct{ Low, High uint64 }

func (r Range) contains(addr uint64) bool { return r.Low <= addr && addr < r.High }

func anyContains(ranges []Range, addr uint64) bool {
	return slices.ContainsFunc(ranges, func(r Range) bool { return r.contains(addr) })
}

// isCode reports whether r is instructions that the linker kept.
func (d *Data) isCode(r Range) bool { return r.Low < r.High && d.code.contains(r.Low) }

func (a *abbrev) hasCode() bool {
	return a.has(dwarf.AttrLowpc) || a.has(dwarf.AttrRanges) || a.has(dwarf.AttrEntrypc)
}

// ranges returns e's code, in the order that the compiler gave.
func (e entry) ranges() []Range {
	return slices.DeleteFunc(e.statedRanges(), func(r Range) bool { return !e.unit.obj.d.isCode(r) })
}

// statedRanges is ranges with the empty and the discarded ones.
func (e entry) statedRanges() []Range {
	if v := e.attr(dwarf.AttrRanges); v.ok() {
		var ranges []Range
		for item := range e.rangeList(v).items() {
			ranges = append(ranges, item.Range)
		}
		return ranges
	}
	low, high := e.attr(dwarf.AttrLowpc), e.attr(dwarf.AttrHighpc)
	if !low.ok() || !high.ok() {
		return nil
	}
	r := Range{low.address(), high.address()}
	if high.isConstant() {
		r.High += r.Low
	}
	return []Range{r}
}

// list is a range list or a location list. They differ only in that each item
// of the second has an expression (DWARF 5, sections 2.6.2 and 2.17.3).
type list struct {
	unit      *unit
	section   sectionID
	b         dwarfbuf.Buf
	base      uint64
	locations bool
}

type listItem struct {
	Range
	expr []byte
	// fallback marks the location for addresses that no other item covers.
	fallback bool
}

func (e entry) rangeList(v value) *list {
	u := v.unit
	if u.version >= 5 {
		return u.list(secRnglists, u.rnglistsBase, v)
	}
	if u.skeleton != nil && e.offset != u.first {
		v.n += u.skeleton.root().attr(attrGNURangesBase).n
	}
	return u.home().list(secRanges, 0, v)
}

func (v value) locationList() *list {
	section := secLoclists
	if v.unit.version < 5 {
		section = secLoc
	}
	l := v.unit.list(section, v.unit.loclistsBase, v)
	l.locations = true
	return l
}

func (u *unit) list(section sectionID, table uint64, v value) *list {
	if v.form == formRnglistx || v.form == formLoclistx {
		v.n = table + u.indexed(section, table, v.n, u.offsetSize)
	}
	return &list{unit: u, section: section, b: dwarfbuf.At(u.section(section), v.n), base: u.base}
}

func (l *list) items() iter.Seq[listItem] {
	return func(yield func(listItem) bool) {
		start := l.b.Pos()
		for {
			item, more := l.next()
			if l.b.Bad() {
				l.unit.obj.d.damaged("a bad list at %s+%#x", sectionNames[l.section], start)
				return
			}
			if !more || !yield(item) {
				return
			}
		}
	}
}

func (l *list) next() (item listItem, more bool) {
	u := l.unit
	if u.version < 5 && !u.isSplit() {
		item, more = l.nextPair()
	} else {
		item, more = l.nextTagged()
	}
	switch {
	case !more || !l.locations:
	case u.version < 5:
		item.expr = l.b.Bytes(l.b.Uint(2))
	default:
		item.expr = l.b.Block()
	}
	return item, more
}

// nextPair reads the format of DWARF 4.
func (l *list) nextPair() (listItem, bool) {
	size := l.unit.addrSize
	for {
		low, high := l.b.Uint(size), l.b.Uint(size)
		if low != 1<<(8*size)-1 {
			return listItem{Range: Range{l.base + low, l.base + high}}, low != 0 || high != 0
		}
		l.base = high
	}
}

// Kinds of item in a location list. A range list has no itemDefault, and
// numbers the kinds after it from one less.
const (
	itemEnd = iota
	itemBaseIndex
	itemIndexIndex
	itemIndexLength
	itemOffsets
	itemDefault
	itemBase
	itemStartEnd
	itemStartLength
)

// nextTagged reads the format of DWARF 5, and that of split DWARF 4.
func (l *list) nextTagged() (listItem, bool) {
	u, b := l.unit, &l.b
	for {
		kind := int(b.Byte())
		if !l.locations && kind >= itemDefault {
			kind++
		}
		var r Range
		switch kind {
		case itemEnd:
			return listItem{}, false
		case itemBaseIndex:
			l.base = u.address(b.ULEB())
			continue
		case itemBase:
			l.base = b.Uint(u.addrSize)
			continue
		case itemIndexIndex:
			r = Range{u.address(b.ULEB()), u.address(b.ULEB())}
		case itemIndexLength:
			if r.Low = u.address(b.ULEB()); u.version < 5 {
				r.High = r.Low + b.Uint(4)
			} else {
				r.High = r.Low + b.ULEB()
			}
		case itemOffsets:
			r = Range{l.base + b.ULEB(), l.base + b.ULEB()}
		case itemStartEnd:
			r = Range{b.Uint(u.addrSize), b.Uint(u.addrSize)}
		case itemStartLength:
			r.Low = b.Uint(u.addrSize)
			r.High = r.Low + b.ULEB()
		case itemDefault:
		default:
			b.Fail()
		}
		return listItem{Range: r, fallback: kind == itemDefault}, true
	}
}
