package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
)

// Member is a part of a Struct or Union.
type Member struct {
	// Name is empty for an anonymous member and for a base class.
	Name string
	Type *Type
	// BitOffset counts from the least significant bit of the first byte.
	BitOffset int64
	// BitSize is 0 unless the member is a bitfield.
	BitSize int64
	// Base marks a base class, and Virtual one that only Address can find.
	Base, Virtual bool
	// Artificial marks what the compiler added, such as a vtable pointer.
	Artificial bool
	// Embedded marks an embedded field in Go, and the "this" that a lambda captured.
	Embedded bool
	// Static marks a C++ static member, which has no offset: see Variable.
	Static bool

	entry entry
}

// Members returns the base classes and data members of a Struct or Union.
func (t *Type) Members() []Member {
	if t = t.Underlying(); t.members == nil && (t.Kind == Struct || t.Kind == Union) {
		if t.members = []Member{}; t.outline != nil {
			t.members = append(t.members, t.outline.Members()...)
		}
		for e := range t.definition().children() {
			if isVariable(e.abbrev) || e.tag() == dwarf.TagInheritance {
				t.members = append(t.members, t.member(e))
			}
		}
		if t.Language == C {
			shareByteOrder(t.members)
		}
	}
	return slices.Clone(t.members)
}

// shareByteOrder makes the enums of a big-endian struct big-endian. Before release
// 14, gcc marks only its other numbers.
func shareByteOrder(members []Member) {
	isBig := func(m Member) bool {
		t := m.Type.Underlying()
		return t.BigEndian || t.Kind == Array && t.Elem().Underlying().BigEndian
	}
	if !slices.ContainsFunc(members, isBig) {
		return
	}
	for i, m := range members {
		if enum := *m.Type.Underlying(); enum.Kind == Enum {
			enum.BigEndian, members[i].Type = true, &enum
		}
	}
}

func (t *Type) member(e entry) Member {
	m := Member{
		entry: e, Name: e.attr(dwarf.AttrName).String(), Type: t.referent(e),
		Base:       e.tag() == dwarf.TagInheritance,
		Artificial: e.attr(dwarf.AttrArtificial).flag(),
		Embedded:   e.attr(attrGoEmbedded).flag(),
		Static:     e.tag() == dwarf.TagVariable || e.has(dwarf.AttrDeclaration),
		BitSize:    int64(e.attr(dwarf.AttrBitSize).n),
		BitOffset:  int64(e.attr(dwarf.AttrDataBitOffset).n),
	}
	m.Embedded = m.Embedded || t.Language == CPlusPlus && m.Name == "this"
	offset := int64(0)
	if location := e.attr(dwarf.AttrDataMemberLoc); location.isConstant() {
		offset = int64(location.n)
	} else if l := m.Address(ir.Const(0)); location.ok() && l.Kind == Memory && l.X.Op == ir.OpConst {
		offset = l.X.N
	} else {
		m.Virtual = location.ok()
	}
	m.BitOffset += 8 * offset
	// The older form counts from the most significant bit of a storage unit.
	if old := e.attr(dwarf.AttrBitOffset); old.ok() {
		size := m.Type.Size()
		if stated := e.attr(dwarf.AttrByteSize); stated.ok() {
			size = int64(stated.n)
		}
		m.BitOffset += 8*size - int64(old.n) - m.BitSize
	}
	if uint64(offset) > maxSize || uint64(m.BitOffset) > 8*maxSize || uint64(m.BitSize) > 128 {
		m.Type, m.BitOffset, m.BitSize = t.invalid(), 0, 0
	}
	return m
}

// Address returns where the member is, given the address of its object.
func (m *Member) Address(object *ir.Expr) Location {
	location := m.entry.attr(dwarf.AttrDataMemberLoc)
	if !location.isBlock() {
		return Location{Kind: Memory, X: ir.Offset(object, m.BitOffset/8)}
	}
	e := evaluator{unit: location.unit}
	e.push(object)
	return e.location(location.data)
}

// Variable returns the definition of a Static member, or else its declaration.
func (m *Member) Variable() *Variable {
	d := m.Type.d
	v := d.newVariable(m.entry, nil)
	v.External = true
	return d.definition(v)
}

// Variants is the cases of a Rust enum. All offsets count from the enum.
type Variants struct {
	// Tag tells the cases apart. It is nil if there is only one.
	Tag   *Member
	Cases []Variant
}

// Variant is one case: a Member named for it, whose type holds its fields.
type Variant struct {
	Member
	// Match is the values of the tag, zero-extended. It is empty for the default.
	Match []uint64
}

// Variants returns the cases of a Rust enum, or nil for any other type.
func (t *Type) Variants() *Variants {
	if t = t.Underlying(); t.Kind != Struct || t.Language != Rust {
		return nil
	}
	for part := range t.definition().children() {
		if part.tag() != dwarf.TagVariantPart {
			continue
		}
		v, size := &Variants{}, 8
		if tag := part.attr(dwarf.AttrDiscr).entry(); tag.ok() {
			v.Tag = new(t.member(tag))
			size = int(min(max(v.Tag.Type.Size(), 1), 8))
		}
		for e := range part.children() {
			if e.tag() == dwarf.TagVariant {
				v.Cases = append(v.Cases, t.variant(e, size))
			}
		}
		return v
	}
	return nil
}

func (t *Type) variant(e entry, tagSize int) Variant {
	v := Variant{Member: Member{Type: t.invalid()}}
	for member := range e.children() {
		v.Member = t.member(member)
	}
	if match := e.attr(dwarf.AttrDiscrValue); match.ok() {
		// A tag of 128 bits has a block, whose low half tells the cases apart.
		l := constantLocation(match).slice(0, 64)[0]
		if l.X != nil {
			v.Match = []uint64{uint64(extend(l.X, tagSize, false).N)}
		}
	}
	return v
}

// PassedByReference reports whether C++ passes and returns the type through a
// hidden pointer, because it is not trivial to copy or destroy.
func (t *Type) PassedByReference() bool {
	t = t.Underlying()
	for i := 0; i < maxLinks && t.Kind == Array; i++ {
		t = t.Elem().Underlying()
	}
	if t.Language != CPlusPlus || t.Kind != Struct && t.Kind != Union {
		return false
	}
	if t.byReference == nil {
		t.byReference = new(bool) // ends a cycle
		*t.byReference = t.isNontrivial()
	}
	return *t.byReference
}

// isNontrivial applies the Itanium C++ ABI's rule. clang states its result.
func (t *Type) isNontrivial() bool {
	if stated := t.definition().attr(dwarf.AttrCalling).n; stated == conventionByReference || stated == conventionByValue {
		return stated == conventionByReference
	}
	const defaultedInClass = 1
	copiers, deleted := 0, 0
	for e := range t.definition().children() {
		if e.attr(dwarf.AttrVirtuality).flag() {
			return true
		}
		if e.tag() != dwarf.TagSubprogram || e.has(dwarf.AttrArtificial) {
			continue
		}
		copier := t.isCopier(e)
		if !copier && !strings.HasPrefix(e.attr(dwarf.AttrName).String(), "~") {
			continue
		}
		if !e.has(dwarf.AttrDeleted) && e.attr(dwarf.AttrDefaulted).n != defaultedInClass {
			return true
		}
		if copier {
			if copiers++; e.has(dwarf.AttrDeleted) {
				deleted++
			}
		}
	}
	return copiers > 0 && deleted == copiers ||
		slices.ContainsFunc(t.Members(), func(m Member) bool { return !m.Static && m.Type.PassedByReference() })
}

// isCopier reports whether a method is a copy or move constructor.
func (t *Type) isCopier(method entry) bool {
	if method.attr(dwarf.AttrName).String() != withoutArguments(t.definition().inherited(dwarf.AttrName).String()) {
		return false
	}
	params := slices.DeleteFunc(method.paramEntries(), func(e entry) bool { return e.has(dwarf.AttrArtificial) })
	if len(params) != 1 {
		return false
	}
	param := t.referent(params[0]).Underlying()
	return param.Kind == Reference && param.Elem().Underlying().Name == t.Name
}
