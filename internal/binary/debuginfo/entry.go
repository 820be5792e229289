package debuginfo

import (
	"debug/dwarf"
	"iter"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// Limits that end cycles and bound recursion in damaged files.
const (
	maxNesting = 1000 // of entries within entries
	maxLinks   = 64   // of references from entry to entry
)

// entry is a debugging information entry, decoded only when asked. The zero
// entry has no tag, attributes or children, so lookups chain without checks.
type entry struct {
	unit   *unit
	abbrev *abbrev
	// offset is that of the entry, and attrs that of its first attribute.
	offset, attrs uint64
}

func (u *unit) entryAt(offset uint64) entry {
	if u.abbrevs == nil {
		u.load()
	}
	b := dwarfbuf.At(u.data, offset)
	if offset < u.first {
		b.Fail()
	}
	return u.next(&b)
}

// next reads the start of an entry. It returns the zero entry at the end of a
// list of children.
func (u *unit) next(b *dwarfbuf.Buf) entry {
	offset := b.Pos()
	code := b.ULEB()
	if code == 0 && !b.Bad() {
		return entry{}
	}
	a := u.abbrevs.lookup(code)
	if a == nil || b.Bad() {
		b.Fail()
		u.damaged()
		return entry{}
	}
	return entry{u, a, offset, b.Pos()}
}

func (u *unit) damaged() {
	u.obj.d.damaged("a bad entry in the unit at .debug_info%s+%#x", u.obj.suffix, u.offset)
}

func (e entry) ok() bool { return e.abbrev != nil }

func (e entry) tag() dwarf.Tag {
	if !e.ok() {
		return 0
	}
	return e.abbrev.tag
}

func (e entry) has(a dwarf.Attr) bool { return e.ok() && e.abbrev.has(a) }

func (e entry) attr(a dwarf.Attr) value {
	if !e.has(a) {
		return value{}
	}
	b := dwarfbuf.At(e.unit.data, e.attrs)
	i := 0
	for ; e.abbrev.attrs[i].attr != a; i++ {
		e.abbrev.attrs[i].skip(&b, e.unit)
	}
	spec := &e.abbrev.attrs[i]
	v := e.unit.read(&b, spec.form)
	if b.Bad() {
		e.unit.damaged()
		return value{}
	}
	if v.unit = e.unit; v.form == formImplicitConst {
		v.n = uint64(spec.implicit)
	}
	return v
}

// link returns the entry that e completes: its abstract origin or declaration.
func (e entry) link() entry {
	if e.has(dwarf.AttrAbstractOrigin) {
		return e.attr(dwarf.AttrAbstractOrigin).entry()
	}
	return e.attr(dwarf.AttrSpecification).entry()
}

// inherited returns an attribute of e or of the entries that it completes.
func (e entry) inherited(a dwarf.Attr) value {
	for i := 0; i < maxLinks && e.ok(); i, e = i+1, e.link() {
		if e.has(a) {
			return e.attr(a)
		}
	}
	return value{}
}

// last follows step from e for as long as it leads anywhere.
func (e entry) last(step func(entry) entry) entry {
	for range maxLinks {
		next := step(e)
		if !next.ok() {
			return e
		}
		e = next
	}
	e.unit.obj.d.damaged("the entry at %#x refers to itself", e.offset)
	return e
}

// origin returns the entry that e is an instance of, or e.
func (e entry) origin() entry {
	return e.last(func(e entry) entry { return e.attr(dwarf.AttrAbstractOrigin).entry() })
}

// declaration returns the entry that lies in the scope where e was declared.
func (e entry) declaration() entry { return e.last(entry.link) }

func (e entry) linkageName() value {
	if e.ok() && e.unit.version < 4 {
		return e.inherited(attrMIPSLinkageName)
	}
	return e.inherited(dwarf.AttrLinkageName)
}

// language returns that of the unit which declared e. Link-time optimisation
// mixes languages in one unit, and the units that dwz makes have none.
func (e entry) language() Language {
	if origin := e.origin(); origin.unit.language != OtherLanguage {
		return origin.unit.language
	}
	return e.unit.language
}

func (e entry) children() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if !e.ok() || !e.abbrev.children {
			return
		}
		u := e.unit
		b := dwarfbuf.At(u.data, e.attrs)
		e.abbrev.skip(&b, u)
		for depth := 0; depth >= 0 && b.Len() > 0; {
			child := u.next(&b)
			if !child.ok() {
				depth--
				continue
			}
			if depth == 0 && !yield(child) {
				return
			}
			if child.abbrev.skip(&b, u); child.abbrev.children {
				depth++
			}
		}
		if b.Bad() {
			u.damaged()
		}
	}
}
