package debuginfo

import (
	"debug/dwarf"
	"fmt"
	"math"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// Kind classifies a Type.
type Kind uint8

// The kinds of Type.
const (
	// Invalid is damaged or not understood.
	Invalid Kind = iota
	Void
	Bool
	Int
	Uint
	// Char and Uchar are one byte; wider characters are Int or Uint, with UTF set.
	Char
	Uchar
	Float
	Complex
	Enum
	Pointer
	// Reference is a C++ reference of either sort.
	Reference
	MemberPointer
	Array
	// Struct is also a C++ class, and a Rust enum with fields (see Variants).
	Struct
	Union
	Func
	Typedef
	// Qualified is const, volatile, restrict or _Atomic.
	Qualified
)

var tagKinds = map[dwarf.Tag]Kind{
	dwarf.TagEnumerationType: Enum, dwarf.TagPointerType: Pointer, dwarf.TagUnspecifiedType: Void,
	dwarf.TagReferenceType: Reference, dwarf.TagRvalueReferenceType: Reference, dwarf.TagPtrToMemberType: MemberPointer,
	dwarf.TagArrayType: Array, dwarf.TagStructType: Struct, dwarf.TagClassType: Struct, dwarf.TagUnionType: Union,
	dwarf.TagSubroutineType: Func, dwarf.TagTypedef: Typedef,
}

var qualifierNames = map[dwarf.Tag]string{
	dwarf.TagConstType: "const", dwarf.TagVolatileType: "volatile", dwarf.TagRestrictType: "restrict", dwarf.TagAtomicType: "_Atomic",
}

const (
	encodingUTF  = 0x10
	endianityBig = 1
)

// baseKinds maps DW_AT_encoding (DWARF 5, section 7.8).
var baseKinds = map[uint64]Kind{1: Uint, 2: Bool, 3: Complex, 4: Float, 5: Int, 6: Char, 7: Uint, 8: Uchar, encodingUTF: Uint}

// maxSize is beyond any object, and keeps sizes in bits from overflowing.
const maxSize = 1 << 56

// Type is a node of the type graph, which is read as it is walked and may have
// cycles. No method returns a nil Type.
type Type struct {
	Kind Kind
	// Name is qualified, without "struct". It is empty for an unnamed type, and
	// is the keyword for Qualified.
	Name     string
	Language Language
	// UTF marks a Unicode character, such as char16_t or Rust's char.
	UTF bool
	// BigEndian marks a number that is stored with its highest byte first.
	BigEndian bool
	// Vector marks an Array that is a SIMD vector.
	Vector bool
	// GoKind is the reflect.Kind of a Go type, or 0. It is on the type that
	// Underlying returns, if not on a typedef of it.
	GoKind uint8
	// RuntimeType is Go's DW_AT_go_runtime_type: the offset of the type's
	// descriptor from the symbol runtime.types (before Go 1.22, its address).
	RuntimeType uint64

	d     *Data
	entry entry
	// outline is set, in place of those, for a type that is in no DWARF.
	outline *Outline
	// dimension counts the subranges of an array that outer Types stand for.
	dimension int
	// These are filled when first wanted.
	defined     *entry
	members     []Member
	byReference *bool
}

type typeKey struct {
	entry     entry
	language  Language
	dimension int
}

// typeOf returns the type that e describes, which is void for the zero entry.
// language is that of the referrer, for a unit that has none.
func (d *Data) typeOf(e entry, language Language) *Type {
	if signed := e.attr(dwarf.AttrSignature).entry(); signed.ok() {
		e = signed
	}
	if e.ok() && e.unit.language != OtherLanguage {
		language = e.unit.language
	}
	return d.typeFor(typeKey{entry: e, language: language})
}

func (d *Data) typeFor(key typeKey) *Type {
	if t := d.types[key]; t != nil {
		return t
	}
	e := key.entry
	t := &Type{
		d: d, entry: e, dimension: key.dimension, Language: key.language, Kind: tagKinds[e.tag()],
		BigEndian: e.attr(dwarf.AttrEndianity).n == endianityBig,
		Vector:    e.has(attrGNUVector), GoKind: uint8(e.attr(attrGoKind).n), RuntimeType: e.attr(attrGoRuntimeType).n,
	}
	d.types[key] = t
	switch tag := e.tag(); {
	case !e.ok() && d.err == nil:
		t.Kind = Void
	case qualifierNames[tag] != "":
		t.Kind, t.Name = Qualified, qualifierNames[tag]
	case tag == dwarf.TagBaseType:
		t.readBase()
	case t.Kind == Void && t.Language == CPlusPlus: // decltype(nullptr)
		t.Kind, t.Name = Pointer, e.attr(dwarf.AttrName).String()
	case t.dimension == 0:
		t.Name = e.qualifiedName(t.Language)
	}
	return t
}

func (t *Type) readBase() {
	encoding := t.entry.attr(dwarf.AttrEncoding).n
	t.Kind, t.Name, t.UTF = baseKinds[encoding], t.entry.attr(dwarf.AttrName).String(), encoding == encodingUTF
	switch size := t.Size(); {
	case t.Kind == Char && size != 1:
		t.Kind = Int
	case t.Kind == Uchar && size != 1:
		t.Kind = Uint
	case t.UTF && size == 1:
		t.Kind = Uchar
	}
}

func (t *Type) invalid() *Type {
	return Outlined(Type{d: t.d, Language: t.Language}, Outline{Size: -1})
}

// referent returns the type that an attribute of e refers to.
func (t *Type) referent(e entry) *Type { return t.d.typeOf(e.attr(dwarf.AttrType).entry(), t.Language) }

// Underlying strips typedefs and qualifiers.
func (t *Type) Underlying() *Type {
	for range maxLinks {
		if t.Kind != Typedef && t.Kind != Qualified {
			return t
		}
		t = t.Elem()
	}
	return t.invalid()
}

// Elem returns what a pointer, reference, array, typedef or qualifier applies
// to, an enum's integer type or a function's result. An array of several
// dimensions is an array of arrays.
func (t *Type) Elem() *Type {
	if t.outline != nil {
		return t.outline.elem(t.Language)
	}
	if t.Kind == Array && t.subrange(t.dimension+1).ok() {
		return t.d.typeFor(typeKey{t.entry, t.Language, t.dimension + 1})
	}
	return t.referent(t.definition())
}

func (t *Type) subrange(dimension int) entry {
	for e := range t.entry.children() {
		if e.tag() == dwarf.TagSubrangeType {
			if dimension--; dimension < 0 {
				return e
			}
		}
	}
	return entry{}
}

// Size returns the size in bytes, or -1 if it is not known.
func (t *Type) Size() int64 {
	count := int64(1)
	for range maxLinks {
		t = t.Underlying()
		if t.Kind != Array && (t.Kind != Enum || t.definition().has(dwarf.AttrByteSize)) {
			return multiply(count, t.ownSize())
		}
		if t.Kind == Array {
			count = multiply(count, t.Len())
		}
		t = t.Elem()
	}
	return -1
}

func (t *Type) ownSize() int64 {
	if t.outline != nil {
		return t.outline.Size
	}
	pointer := int64(t.d.arch.PtrSize)
	switch size := t.definition().attr(dwarf.AttrByteSize); {
	case t.Kind == Invalid:
		return -1
	case size.isConstant():
		return int64(min(size.n, math.MaxInt64))
	case t.Kind == MemberPointer && t.Elem().Underlying().Kind == Func:
		return 2 * pointer
	case t.Kind == Pointer || t.Kind == Reference || t.Kind == MemberPointer:
		return pointer
	default:
		return -1
	}
}

func multiply(a, b int64) int64 {
	if a < 0 || b < 0 || b > 0 && a > maxSize/b {
		return -1
	}
	return a * b
}

// Align returns the alignment that the source asked for, or 0.
func (t *Type) Align() int64 { return int64(min(t.definition().attr(dwarf.AttrAlignment).n, maxSize)) }

// Len returns the length of an Array, or -1 if it is flexible or variable.
func (t *Type) Len() int64 {
	if t.Kind != Array {
		return -1
	}
	if t.outline != nil {
		return t.outline.Len
	}
	e := t.subrange(t.dimension)
	count, upper := e.attr(dwarf.AttrCount), e.attr(dwarf.AttrUpperBound)
	if upper.isConstant() {
		count = upper
		if count.n++; upper.form == formData4 {
			count.n = uint64(uint32(count.n)) // a bound of -1, in a 32-bit file
		}
	}
	if !count.isConstant() || count.n > maxSize {
		return -1
	}
	return int64(count.n)
}

// Incomplete reports whether the binary only declares a Struct or Union.
func (t *Type) Incomplete() bool { return t.Underlying().definition().has(dwarf.AttrDeclaration) }

// definition returns t's entry or, if that only declares it, another unit's.
// Two units of C may mean different types by one name, and then neither is taken.
func (t *Type) definition() entry {
	if !t.entry.has(dwarf.AttrDeclaration) || t.Name == "" {
		return t.entry
	}
	if t.defined == nil {
		t.defined = &t.entry
		found := t.d.definitions(t.Name, fmt.Sprint("type of kind ", t.Kind), func(a *abbrev) bool { return tagKinds[a.tag] == t.Kind })
		differs := func(e entry) bool {
			return e.attr(dwarf.AttrByteSize).n != found[0].attr(dwarf.AttrByteSize).n ||
				t.Language == C && !slices.Equal(memberNames(e), memberNames(found[0]))
		}
		if len(found) > 0 && !slices.ContainsFunc(found, differs) {
			t.defined = &found[0]
		}
	}
	return *t.defined
}

func memberNames(e entry) []string {
	var names []string
	for c := range e.children() {
		names = append(names, c.attr(dwarf.AttrName).String())
	}
	return names
}

func (d *Data) definitions(name, kind string, test func(*abbrev) bool) []entry {
	found := d.search(newQuery(name), kind, func(a *abbrev) bool {
		return test(a) && !a.has(dwarf.AttrDeclaration) && !a.has(dwarf.AttrSignature)
	})
	return slices.DeleteFunc(found, func(e entry) bool { return e.qualifiedName(e.language()) != name })
}

func isType(a *abbrev) bool { return tagKinds[a.tag] != Invalid || a.tag == dwarf.TagBaseType }

// TypeNamed returns the definition of the type with a qualified name, or nil.
func (d *Data) TypeNamed(name string) (*Type, error) {
	var t *Type
	if found := d.definitions(name, "type", isType); len(found) > 0 {
		t = d.typeOf(found[0], OtherLanguage)
	}
	return checked(d, t)
}

// Enumerators returns the named values of an Enum.
func (t *Type) Enumerators() []ir.Enumerator {
	t = t.Underlying()
	var enumerators []ir.Enumerator
	size, signed := int(min(max(t.Size(), 1), 8)), t.Signed()
	for e := range t.definition().children() {
		if v := e.attr(dwarf.AttrConstValue); e.tag() == dwarf.TagEnumerator && v.isConstant() {
			n := extend(ir.Const(int64(v.n)), size, signed).N
			enumerators = append(enumerators, ir.Enumerator{Name: e.attr(dwarf.AttrName).String(), Value: n})
		}
	}
	return enumerators
}

// Signed reports whether an integer, character or Enum has a sign.
func (t *Type) Signed() bool {
	if t = t.Underlying(); t.Kind == Enum {
		if !t.definition().has(dwarf.AttrType) {
			return t.hasNegativeEnumerator()
		}
		t = t.Elem().Underlying()
	}
	return t.Kind == Int || t.Kind == Char
}

func (t *Type) hasNegativeEnumerator() bool {
	for e := range t.definition().children() {
		if v := e.attr(dwarf.AttrConstValue); v.form == formSdata && int64(v.n) < 0 {
			return true
		}
	}
	return false
}

// TemplateArgs returns the types that a template was instantiated with.
func (t *Type) TemplateArgs() []*Type {
	var args []*Type
	for e := range t.Underlying().definition().children() {
		if e.tag() == dwarf.TagTemplateTypeParameter {
			args = append(args, t.referent(e))
		}
	}
	return args
}
