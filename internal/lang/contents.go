package lang

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Contents is what an object of a library's type holds. Unlike its Meaning, it
// shows only under --depth, or when a spec asks for it. The zero Contents is for
// a type whose layout is not recognised, which shows its members.
type Contents struct {
	// Container and Sequence serve --depth, len, and an index or key.
	Container *Container
	Sequence  *Sequence
	// Length serves len for what has no elements to show, as a channel.
	Length *ir.Expr
	// Pointer is the plain pointer that a smart one stands for. It serves
	// --depth, * and ->.
	Pointer *Object
	// Member, if set, is the part of Pointer's target that is meant, as beside
	// a count of references. Frame.Deref goes there.
	Member string
	// Many marks a Pointer to an array, which may be indexed as a plain one is.
	Many bool
	// Held is the value in a wrapper, such as an atomic, a cell or an optional. It
	// serves *, a member, an index and the operators.
	Held *Object
	// Show builds the whole value under --depth, in place of any of the above.
	Show func(DeepShaper) ir.Value
	// Actual builds, under --depth, what a pointer to the object shows, since
	// that may be of a derived class. It is only asked of a Subject.
	Actual func(DeepShaper) ir.Value
	// Text builds what :string shows, as for an error.
	Text func(DeepShaper) ir.Value
	// Owned is as in Sequence.
	Owned bool
}

// Library is a Language whose library has types with Contents.
type Library interface {
	Contents(f *Frame, o Object) Contents
}

// Contents asks the language of a typed object what it holds.
func (f *Frame) Contents(o Object) Contents {
	if library, ok := f.Of(o.Type.Underlying().Language).(Library); ok {
		return library.Contents(f, o)
	}
	return Contents{}
}

// Deref returns what a smart pointer leads to.
func (f *Frame) Deref(c Contents) Object {
	to := f.Follow(*c.Pointer)
	if part, ok := f.Only(to, c.Member); ok && c.Member != "" {
		return part
	}
	return to
}

// DeepShaper is a Shaper that can lead on to other objects.
type DeepShaper interface {
	Shaper
	// Refer returns an ir.Ref to a type of the table, which may lead to itself.
	// build makes it, once for each key and only if the depth reaches it, with addr
	// as ir.Var(0) and extra, which may be nil, as ir.Var(1). levels is 0 or 1.
	Refer(key TypeKey, addr, extra *ir.Expr, levels int, build func(DeepShaper) ir.Value) ir.Value
	// Object is Refer for the object of type t at addr.
	Object(addr *ir.Expr, t *debuginfo.Type, levels int) ir.Value
	// Pointee is Object for what a pointer leads to, which may be void or derived.
	Pointee(addr *ir.Expr, t *debuginfo.Type, levels int) ir.Value
	// MaxItems is how many elements a list may show.
	MaxItems() int
}

// TypeKey names an entry of the table of types: a type, some Use of one, or a Use alone.
type TypeKey struct {
	Type *debuginfo.Type
	Use  string
}

// Subject is the object that an ir.Type or an element is about.
func Subject(t *debuginfo.Type) Object { return Object{Place: Pointee(ir.Var(0), ""), Type: t} }

// Dynamic shows a value with the name of its type, which is known only at run time.
func Dynamic(name, value ir.Value) ir.Value {
	return ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: "type", Value: name}, {Name: "value", Value: value}}}
}
