package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// Unit types (DWARF 5, section 7.5.1).
const (
	unitCompile      = 1
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// Attributes and tags that debug/dwarf has no name for.
const (
	attrMIPSLinkageName dwarf.Attr = 0x2007
	attrGNUVector       dwarf.Attr = 0x2107
	attrGNUAllCallSites dwarf.Attr = 0x2117
	attrGNUDwoName      dwarf.Attr = 0x2130
	attrGNUDwoID        dwarf.Attr = 0x2131
	attrGNURangesBase   dwarf.Attr = 0x2132
	attrGNUAddrBase     dwarf.Attr = 0x2133
	attrGNULocViews     dwarf.Attr = 0x2137
	attrGNUEntryView    dwarf.Attr = 0x2138
	attrGoKind          dwarf.Attr = 0x2900
	attrGoEmbedded      dwarf.Attr = 0x2903
	attrGoRuntimeType   dwarf.Attr = 0x2904
	attrGoClosureOffset dwarf.Attr = 0x2907

	tagGNUParameterPack dwarf.Tag = 0x4108
)

// Language is a family of source languages.
type Language uint8

// The languages that are told apart.
const (
	OtherLanguage Language = iota
	C
	CPlusPlus
	Go
	Rust
	Assembly
)

// languages maps the codes of DW_AT_language.
var languages = map[uint64]Language{
	0x01: C, 0x02: C, 0x0c: C, 0x1d: C, 0x2c: C, 0x3e: C,
	0x04: CPlusPlus, 0x19: CPlusPlus, 0x1a: CPlusPlus, 0x21: CPlusPlus, 0x2a: CPlusPlus, 0x2b: CPlusPlus, 0x3a: CPlusPlus,
	0x16: Go, 0x1c: Rust, 0x8001: Assembly,
}

// compiler is a family of compilers with the same habits.
type compiler uint8

const (
	llvm compiler = iota
	gcc
	gc // Go's
)

func (u *unit) compiler() compiler {
	switch {
	case strings.HasPrefix(u.rootString(dwarf.AttrProducer), "GNU"):
		return gcc
	case u.language == Go:
		return gc
	default:
		return llvm
	}
}

// format is what the sizes of attributes depend on.
type format struct {
	version, addrSize, offsetSize int
}

// unit is a compilation, partial or type unit. Only its header is read until
// something asks for an entry.
type unit struct {
	obj *object
	format
	kind byte
	// data is the section up to the unit's end. Offsets count from its start.
	data          []byte
	offset, first uint64 // of the header and of the root entry
	abbrevOffset  uint64
	id            uint64 // a type's signature, or what pairs a skeleton with its split unit
	typeOffset    uint64
	// parts is the unit's share of each section of a .dwp file.
	parts map[sectionID][]byte

	// These come from the root entry; see load.
	abbrevs                                       *abbrevTable
	language                                      Language
	base                                          uint64 // of ranges and locations
	strBase, addrBase, rnglistsBase, loclistsBase uint64

	skeleton, split *unit
	nodes           []node
	bodies          []body
	lines           *lineTable
}

func (o *object) readUnit(data []byte, b *dwarfbuf.Buf, section sectionID) *unit {
	u := &unit{obj: o, offset: b.Pos(), kind: unitCompile}
	r, offsetSize := b.Record()
	if !r.Bad() && r.Len() == 0 {
		return nil // padding
	}
	u.data, u.offsetSize, u.version = data[:b.Pos()], offsetSize, int(r.Uint(2))
	if u.version >= 5 {
		u.kind, u.addrSize, u.abbrevOffset = r.Byte(), int(r.Byte()), r.Uint(offsetSize)
	} else {
		u.abbrevOffset, u.addrSize = r.Uint(offsetSize), int(r.Byte())
	}
	if section == secTypes {
		u.kind = unitType
	}
	if u.isType() || u.kind == unitSkeleton || u.kind == unitSplitCompile {
		u.id = r.Uint(8)
		o.byID[u.id] = u
	}
	if u.isType() {
		u.typeOffset = u.offset + r.Uint(offsetSize)
	}
	if r.Bad() || u.version < 2 || u.version > 5 || u.addrSize != 4 && u.addrSize != 8 {
		o.d.damaged("a bad unit header, of version %d, at %s+%#x", u.version, sectionNames[section], u.offset)
		return nil
	}
	u.first = r.Pos()
	return u
}

func (u *unit) isType() bool { return u.kind == unitType || u.kind == unitSplitType }

func (u *unit) isSplit() bool { return u.obj.suffix != "" }

func (u *unit) section(id sectionID) []byte {
	if part, ok := u.parts[id]; ok {
		return part
	}
	return u.obj.section(id)
}

// home returns the unit of the main file that holds u's addresses and lines.
func (u *unit) home() *unit {
	if u.skeleton != nil {
		return u.skeleton
	}
	return u
}

func (u *unit) root() entry { return u.entryAt(u.first) }

// load reads what the root entry says about the other entries.
func (u *unit) load() {
	u.abbrevs = u.abbrevTable()
	root := u.root()
	if u.isSplit() && u.version >= 5 {
		// A split unit has no base attributes: each table follows its header.
		lengthSize := uint64(2*u.offsetSize - 4)
		u.strBase, u.rnglistsBase, u.loclistsBase = lengthSize+4, lengthSize+8, lengthSize+8
	} else {
		u.strBase = root.attr(dwarf.AttrStrOffsetsBase).n
		u.rnglistsBase = root.attr(dwarf.AttrRnglistsBase).n
		u.loclistsBase = root.attr(dwarf.AttrLoclistsBase).n
	}
	u.language = languages[root.attr(dwarf.AttrLanguage).n]
	if !u.isSplit() {
		u.addrBase = root.attr(dwarf.AttrAddrBase).or(root.attr(attrGNUAddrBase)).n
		u.base = root.attr(dwarf.AttrLowpc).address()
	}
}

// rootString returns an attribute of the unit or of its skeleton.
func (u *unit) rootString(a dwarf.Attr) string {
	return u.root().attr(a).or(u.home().root().attr(a)).String()
}

// indexed returns entry i, of size bytes, of a table at base.
func (u *unit) indexed(id sectionID, base, i uint64, size int) uint64 {
	b := dwarfbuf.At(u.section(id), base)
	if i > b.Len() {
		b.Fail()
	}
	b.Skip(i * uint64(size))
	n := b.Uint(size)
	if b.Bad() {
		u.obj.d.damaged("index %d lies outside %s", i, sectionNames[id])
	}
	return n
}

// address returns entry i of the unit's table in .debug_addr.
func (u *unit) address(i uint64) uint64 {
	return u.home().indexed(secAddr, u.home().addrBase, i, u.addrSize)
}
