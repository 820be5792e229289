package probespec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// TypeHexText shows bytes as hex digits, and TypeSymbol an address by its name.
	TypeHexText TypeKind = "hex"
	TypeSymbol  TypeKind = "symbol"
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

// typeNames is every type but the bitfields.
var typeNames = strings.Fields("u8 u16 u32 u64 s8 s16 s32 s64 x8 x16 x32 x64 u s x f32 f64 char string ustring hex symbol")

func (s *scanner) valueType() *Type {
	t := &Type{Span: Span{Start: s.pos}}
	if s.at("b") && s.digitAt(1) {
		s.bitfield(t)
	} else {
		s.namedType(t)
	}
	if s.accept("[") {
		start := s.pos
		n := s.unsigned("the number of elements")
		if n < 1 || n > MaxArray {
			s.fail(s.from(start), "an array has 1 to %d elements, not %d", MaxArray, n).
				hint("for more, read further arrays at offsets")
		}
		t.Count = int(n)
		s.expect("]")
	}
	t.End = s.pos
	return t
}

func (s *scanner) namedType(t *Type) {
	word := s.takeWhile(isIdentifierRune)
	if !slices.Contains(typeNames, word.Text) {
		s.fail(word.Span, "unknown type %q", word.Text).suggest("", word.Text, typeNames).
			hint("the types are u8..u64, s8..s64, x8..x64, u, s, x, f32, f64, char, string, hex, symbol, bW@O/S and TYPE[N]")
	}
	letters := strings.TrimRight(word.Text, "0123456789")
	t.Kind = TypeKind(letters)
	t.Bits, _ = strconv.Atoi(word.Text[len(letters):]) // No digits is 0.
}

func (s *scanner) bitfield(t *Type) {
	s.expect("b")
	width := s.unsigned("a width")
	s.expect("@")
	offset := s.unsigned("a bit offset, as in b4@8/32")
	s.expect("/")
	bits := s.unsigned("the container's size, as in b4@8/32")
	switch {
	case !slices.Contains([]uint64{8, 16, 32, 64}, bits):
		s.fail(s.from(t.Start), "a bitfield's container has 8, 16, 32 or 64 bits, not %d", bits)
	case width == 0 || width > bits || offset > bits-width:
		s.fail(s.from(t.Start), "%d bits from bit %d are not a field of %d bits", width, offset, bits).
			hint("the form is bWIDTH@OFFSET/SIZE")
	}
	t.Kind, t.Width, t.Offset, t.Bits = TypeBitfield, int(width), int(offset), int(bits)
}
