package debuginfo

import (
	"debug/dwarf"
	"maps"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// maxAttributes bounds an abbreviation. Compilers use about twenty, and
// attributes that take no bytes would otherwise make a small file slow.
const maxAttributes = 128

// abbrev is the shape of an entry (DWARF 5, section 7.5.3).
type abbrev struct {
	code     uint64
	tag      dwarf.Tag
	children bool
	// indexed is set if entries of this shape get a node.
	indexed bool
	// known has a bit for each attribute below 128, to answer has at once.
	known [2]uint64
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
	obj    *object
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
		t = &abbrevTable{format: u.format, obj: u.obj, rest: dwarfbuf.At(section, u.abbrevOffset), sparse: map[uint64]*abbrev{}}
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
	a := &abbrev{code: code, tag: dwarf.Tag(b.ULEB()), children: b.Byte() != 0, attrs: t.specs}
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
		if a.attrs = append(a.attrs, spec); spec.attr < 128 {
			a.known[spec.attr/64] |= 1 << (spec.attr % 64)
		}
	}
	a.indexed = a.needsNode()
	// Tables that overlap could make a small section fill the memory.
	if t.obj.abbrevsParsed += 1 + len(a.attrs); t.obj.abbrevsParsed > 4*len(t.obj.section(secAbbrev)) {
		b.Fail()
		return false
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
	if attr < 128 {
		return a.known[attr/64]&(1<<(attr%64)) != 0
	}
	return slices.ContainsFunc(a.attrs, func(s attrSpec) bool { return s.attr == attr })
}

// all returns every abbreviation of the table.
func (t *abbrevTable) all() []*abbrev {
	for more := true; more; {
		more = t.parseNext()
	}
	return slices.AppendSeq(slices.Clip(t.dense), maps.Values(t.sparse))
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
	switch {
	case s.size != variableSize:
		b.Skip(uint64(s.size))
	case s.form == formExprloc:
		b.Skip(b.ULEB())
	case s.form == formString:
		b.CString()
	default:
		u.read(b, s.form)
	}
}
