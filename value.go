package goprobe

import (
	"errors"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Kind says what a Value holds, and so which of its methods apply.
type Kind string

// The kinds. Later releases may add more.
const (
	Invalid  Kind = ""         // see Err
	Null     Kind = "null"     // known to be nothing, as a nil interface is
	Bool     Kind = "bool"     // Bool
	Int      Kind = "int"      // Int
	Uint     Kind = "uint"     // Uint; addresses too
	Float    Kind = "float"    // Float
	Enum     Kind = "enum"     // Int or Uint, and String for the constant's name, if it has one
	Duration Kind = "duration" // Int or Uint, in nanoseconds
	String   Kind = "string"   // String, Len
	List     Kind = "list"     // Len, Index
	Struct   Kind = "struct"   // Field
	Map      Kind = "map"      // Field by key; Len, and Index for a Struct of "key" and "value"
)

// Value is a value of a hit, in the shape that JSON gives it. It is valid for as
// long as the hit. Each method returns its zero value if Err is not nil, or if
// the value is of another kind.
type Value struct{ raw hit.Value }

// Value returns the value that prints under that name.
func (h *Hit) Value(name string) Value { return Value{h.raw.Value(name)} }

// Err returns why the value is unreadable, as in "fault" or "optimized out", or
// that there is no such value.
func (v Value) Err() error {
	if cause := v.raw.Cause(); cause != "" {
		return errors.New(cause)
	}
	return nil
}

var kinds = map[ir.Kind]Kind{
	ir.Null: Null, ir.Bool: Bool, ir.Signed: Int, ir.Unsigned: Uint, ir.Hex: Uint, ir.Float: Float, ir.Latency: Duration,
	ir.CString: String, ir.String: String, ir.Comm: String, ir.Char: String, ir.Label: String, ir.List: List, ir.Struct: Struct,
}

// Kind returns what the value holds.
func (v Value) Kind() Kind {
	switch {
	case v.raw.Cause() != "":
		return Invalid
	case len(v.raw.Cell().Enum) > 0:
		return Enum
	case v.raw.IsMap():
		return Map
	}
	return kinds[v.raw.Kind()]
}

// Truncated reports whether a string, list or struct has more than was read.
func (v Value) Truncated() bool { return v.Kind() != Invalid && v.raw.Cut() }

// Bool returns a Bool.
func (v Value) Bool() bool { return v.Kind() == Bool && v.raw.Uint() != 0 }

// Int returns an Int, an Enum or a Duration.
func (v Value) Int() int64 { return int64(v.number(Int)) }

// Uint returns a Uint, an Enum or a Duration.
func (v Value) Uint() uint64 { return v.number(Uint) }

func (v Value) number(wanted Kind) uint64 {
	if kind := v.Kind(); kind != wanted && kind != Enum && kind != Duration {
		return 0
	}
	return v.raw.Uint()
}

// Float returns a Float.
func (v Value) Float() float64 {
	if v.Kind() != Float {
		return 0
	}
	return v.raw.Float()
}

// String returns a copy of a String, which need not be UTF-8, or an Enum's name.
func (v Value) String() string {
	switch v.Kind() {
	case String:
		return string(v.raw.Bytes(new([]byte)))
	case Enum:
		return v.raw.Enum()
	}
	return ""
}

// Len returns how many elements of a List, or bytes of a String, were read.
func (v Value) Len() int {
	switch v.Kind() {
	case String:
		return len(v.raw.Bytes(new([]byte)))
	case List, Map:
		return v.raw.Len()
	}
	return 0
}

// Index returns an element of a List. If there is none, the result's Err says so.
func (v Value) Index(i int) Value {
	if kind := v.Kind(); kind != List && kind != Map {
		return Value{}
	}
	return Value{v.raw.Index(i)}
}

// Field returns a member of a Struct, or the value of a key in a Map. If there is
// none, the result's Err says so.
func (v Value) Field(name string) Value {
	if kind := v.Kind(); kind != Struct && kind != Map {
		return Value{}
	}
	return Value{v.raw.Field(name)}
}
