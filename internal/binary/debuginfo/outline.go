package debuginfo

import "debug/dwarf"

// The types of a Go map's keys and elements.
const attrGoKey, attrGoElem dwarf.Attr = 0x2901, 0x2902

// Outline describes a type that is in no DWARF, such as one from Go's runtime.
// Its parts are functions, since types lead to each other.
type Outline struct {
	// Len is that of an Array, whose Size is not needed.
	Size, Len int64
	// Elem is nil for a pointer to void.
	Elem    func() *Type
	Members func() []Member
	// Map returns the key and the element of a Go map.
	Map func() (key, elem *Type)
}

// Outlined returns a type with the exported fields of t, and the parts of o.
func Outlined(t Type, o Outline) *Type {
	t.outline = &o
	return &t
}

func (o *Outline) elem(language Language) *Type {
	if o.Elem == nil {
		return Outlined(Type{Kind: Void, Language: language}, Outline{Size: -1})
	}
	return o.Elem()
}

// GoMap returns the key and the element of a type whose GoKind is that of a map.
func (t *Type) GoMap() (key, elem *Type, ok bool) {
	switch {
	case t.outline != nil && t.outline.Map != nil:
		key, elem = t.outline.Map()
	case t.entry.has(attrGoKey):
		key, elem = t.d.typeOf(t.entry.attr(attrGoKey).entry(), Go), t.d.typeOf(t.entry.attr(attrGoElem).entry(), Go)
	}
	return key, elem, key != nil
}
