package probespec

import (
	"fmt"
	"strconv"
)

// TypeKind is the letters that start a type.
type TypeKind string

// The kinds of type.
const (
	TypeUnsigned TypeKind = "u"
	TypeSigned   TypeKind = "s"
	TypeHex      TypeKind = "x"
	TypeFloat    TypeKind = "f"
	TypeBitfield TypeKind = "b"
	TypeChar     TypeKind = "char"
	TypeString   TypeKind = "string"
	TypeUstring  TypeKind = "ustring" // the same as string in a user program
)

// MaxArray is the most elements in TYPE[N], which is the kernel's limit.
const MaxArray = 64

// Type says how to read and show a value.
type Type struct {
	Span
	Kind TypeKind
	// Bits is the size of a number, or of a bitfield's container. It is 0 for a
	// bare u, s or x, which keeps the value's own size, and for char and strings.
	Bits int
	// Width and Offset place a bitfield, from the least significant bit.
	Width, Offset int
	// Count is N in TYPE[N], and 0 for a single value.
	Count int
}

// String returns the type as a spec writes it, without the colon.
func (t *Type) String() string {
	s := string(t.Kind)
	switch {
	case t.Kind == TypeBitfield:
		s += fmt.Sprintf("%d@%d/%d", t.Width, t.Offset, t.Bits)
	case t.Bits != 0:
		s += strconv.Itoa(t.Bits)
	}
	if t.Count != 0 {
		s += fmt.Sprintf("[%d]", t.Count)
	}
	return s
}
