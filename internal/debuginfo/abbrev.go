package debuginfo

import (
	"debug/dwarf"

	"github.com/goprobe/goprobe/internal/dwarfbuf"
)

// maxAttributes bounds an abbreviation. Compilers use about twenty, and
// attributes that take no bytes would otherwise make a small file slow.
const maxAttributes = 128

// abbrev is the shape of an entry (DWARF 5, section 7.5.3).
type abbrev struct {
	tag      dwarf.Tag
	children bool
	// size is that of all the attributes together, or variableSize.
	size  int
	attrs []attrSpec
}

type attrSpec struct {
	attr     dwarf.Attr
	form     form
	size     int8
	implicit int64
}

// abbrevTable is parsed only as far as the codes that have been asked for.
type abbrevTable struct {
	format
	rest   dwarfbuf.Buf
	dense  []*abbrev // by code-1, while the codes count up from 1
	sparse map[uint64]*abbrev
	specs  []attrSpec // room for the abbreviations to come
}

type abbrevKey struct {
	format
	start *byte
}

func (u *unit) abbrevTable() *abbrevTable {
	section := u.section(secAbbrev)
	key := abbrevKey{format: u.format}
	if u.abbrevOffset < uint64(len(section)) {
		key.start = &section[u.abbrevOffset]
	}
	t := u.obj.abbrevs[key]
	if t == nil {
		t = &abbrevTable{format: u.format, rest: dwarfbuf.At(section, u.abbrevOffset), sparse: map[uint64]*abbrev{}}
		u.obj.abbrevs[key] = t
	}
	return t
}

// lookup returns the abbreviation with a code, or nil.
func (t *abbrevTable) lookup(code uint64) *abbrev {
	for {
		if code-1 < uint64(len(t.dense)) {
			return t.dense[code-1]
		}
		if a := t.sparse[code]; a != nil || !t.parseNext() {
			return a
		}
	}
}

func (t *abbrevTable) parseNext() bool {
	b := &t.rest
	code := b.ULEB()
	if code == 0 {
		b.Fail()
		return false
	}
	if cap(t.specs) < 24 {
		t.specs = make([]attrSpec, 0, 128)
	}
	a := &abbrev{tag: dwarf.Tag(b.ULEB()), children: b.Byte() != 0, attrs: t.specs}
	for {
		spec := attrSpec{attr: dwarf.Attr(b.ULEB()), form: form(b.ULEB())}
		if b.Bad() || len(a.attrs) > maxAttributes {
			b.Fail()
			return false
		}
		if spec.attr == 0 && spec.form == 0 {
			break
		}
		if spec.form == formImplicitConst {
			spec.implicit = b.SLEB()
		}
		if spec.size = int8(t.sizeOf(spec.form)); spec.size == variableSize || a.size == variableSize {
			a.size = variableSize
		} else {
			a.size += int(spec.size)
		}
		a.attrs = append(a.attrs, spec)
	}
	t.specs = a.attrs[len(a.attrs):]
	if code == uint64(len(t.dense))+1 {
		t.dense = append(t.dense, a)
	} else {
		t.sparse[code] = a
	}
	return true
}

func (a *abbrev) has(attr dwarf.Attr) bool {
	for i := range a.attrs {
		if a.attrs[i].attr == attr {
			return true
		}
	}
	return false
}

// skip passes the attributes of an entry.
func (a *abbrev) skip(b *dwarfbuf.Buf, u *unit) {
	if a.size != variableSize {
		b.Skip(uint64(a.size))
		return
	}
	for i := range a.attrs {
		a.attrs[i].skip(b, u)
	}
}

func (s *attrSpec) skip(b *dwarfbuf.Buf, u *unit) {
	if s.size != variableSize {
		b.Skip(uint64(s.size))
	} else {
		u.read(b, s.form)
	}
}
