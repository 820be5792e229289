package lang

import (
	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Object is a place and what is in it: what a value of a spec stands for, before
// it is given a shape.
type Object struct {
	Place
	// Type is nil for what DWARF does not describe.
	Type *debuginfo.Type
	// Width is the number of bits in a bitfield, and otherwise 0.
	Width int64

	// Format and Size are how an object with no Type is shown. A Size of 0 means
	// that it extends as far as a cast says, and by default for one word.
	Format ir.Kind
	Size   int64
	// Raw marks the kernel's forms for memory, where a string or an array is
	// at the place itself and not where it points.
	Raw bool
	// Symbol is set for a data symbol with no Type.
	Symbol *elfsym.Symbol
	// Fixed is set for a value that is in no place, such as $comm.
	Fixed *ir.Value

	// Variable is what the object is part of, and Hint a way round its being
	// unreadable. Both are for messages.
	Variable *debuginfo.Variable
	Hint     string
}

// As returns an object of another place and type that came from o.
func (o Object) As(p Place, t *debuginfo.Type) Object {
	return Object{Place: p, Type: t, Variable: o.Variable, Hint: o.Hint}
}

// Number is an object with no type.
func Number(loc debuginfo.Location, kind ir.Kind, size int) Object {
	return Object{Place: Place{Location: loc}, Format: kind, Size: int64(size)}
}

// IsUnsigned reports whether the object is a number with no sign.
func (o Object) IsUnsigned() bool {
	if o.Type == nil {
		return o.Format == ir.Unsigned
	}
	return !o.Type.Underlying().Signed()
}

// Referent follows a C++ reference, which the source never spells out.
func (f *Frame) Referent(o Object) Object {
	if o.Type == nil || o.Type.Underlying().Kind != debuginfo.Reference {
		return o
	}
	return f.Follow(o)
}

// Follow returns what a typed pointer points to.
func (f *Frame) Follow(o Object) Object {
	to, _ := f.Target(o)
	return o.As(to, o.Type.Underlying().Elem())
}

// Target returns the place that o points to, taken as an address. An array
// stands for its first element.
func (f *Frame) Target(o Object) (Place, bool) {
	if o.Fixed != nil {
		return Place{}, false
	}
	size := o.Size
	if o.Type != nil {
		t := o.Type.Underlying()
		if t.Kind == debuginfo.Array {
			return o.Place, true
		}
		if !IsInteger(t) {
			return Place{}, false
		}
		size = f.SizeOf(t)
	}
	if loc, _ := narrow(o.Location, o.Bit, 8*f.WordSize()); loc.Target != nil {
		return Place{Location: *loc.Target, AtEntry: o.AtEntry}, true
	}
	if size > 0 && size < f.WordSize() {
		return Pointee(o.Bits(8*size, false)), true
	}
	return Pointee(f.PointerAt(o.Place)), true
}

// PointerAt reads a pointer in order to follow it.
func (f *Frame) PointerAt(p Place) (x *ir.Expr, cause string) { return f.Lang().Pointer(f, p) }

// Word reads a length, or a pointer that will not be followed into the stack.
func (f *Frame) Word(p Place) (x *ir.Expr, cause string) { return p.Low(8 * f.WordSize()) }

// WordSize is the size of a pointer.
func (f *Frame) WordSize() int64 { return int64(f.Arch.PtrSize) }

// SizeOf is Type.Size, which knows that a Go func is a pointer.
func (f *Frame) SizeOf(t *debuginfo.Type) int64 {
	if u := t.Underlying(); u.Kind == debuginfo.Func && u.Language == debuginfo.Go {
		return f.WordSize()
	}
	return t.Size()
}

// IsInteger reports whether an underlying type is a number that general
// registers hold: an integer of any sort, or a pointer.
func IsInteger(t *debuginfo.Type) bool {
	switch t.Kind {
	case debuginfo.Bool, debuginfo.Int, debuginfo.Uint, debuginfo.Char, debuginfo.Uchar, debuginfo.Enum,
		debuginfo.Pointer, debuginfo.Reference, debuginfo.MemberPointer:
		return true
	case debuginfo.Func:
		return t.Language == debuginfo.Go
	default:
		return false
	}
}

// IsRecord reports whether an underlying type has members.
func IsRecord(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Struct || t.Kind == debuginfo.Union
}

// Unavailable is the value that a hit marks with a cause.
func Unavailable(cause string) ir.Value { return ir.Value{Kind: ir.Unavailable, Text: cause} }
