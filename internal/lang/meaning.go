package lang

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Meaning is what an object stands for in its language. The zero Meaning leaves
// the object to be read as DWARF describes it.
//
// Each field answers one thing that a spec can ask, and a type sets those that it
// has an answer to. Meaning is asked often, so costly work goes in the functions.
type Meaning struct {
	// Sequence is set for text, or for elements that lie side by side.
	Sequence *Sequence
	// Show builds the whole value.
	Show func(Shaper) ir.Value
	// NoElements and NoTarget say why what DWARF calls a pointer cannot be indexed,
	// and why it cannot be followed at all.
	NoElements, NoTarget string
}

// Shaper builds the values of an object's parts, within the bounds on one value.
type Shaper interface {
	// Shape returns the value of a typed object, by its meaning.
	Shape(Object) ir.Value
	// Record returns a struct or a union as its members, whatever it means.
	Record(Object) ir.Value
	// Spend counts what a language reads for itself against the bounds.
	Spend(leaves int)
}

// StringCost is what text counts for, since it takes far more room in a record
// than a number does.
const StringCost = 8

// Meaning asks the language of a typed object what it stands for.
func (f *Frame) Meaning(o Object) Meaning { return f.Of(o.Type.Underlying().Language).Meaning(f, o) }

// Sequence is a pointer and a length, which is how Go, C++ and Rust all keep
// their strings, slices and vectors.
type Sequence struct {
	Data, Length *ir.Expr
	// Cause is set if either cannot be read.
	Cause string
	// Elem is nil only for text whose type the debug info leaves out.
	Elem *debuginfo.Type
	Text bool
	// Owned means that the elements may be freed or changed with the object.
	Owned bool
}

// Counted makes a sequence of two members of o.
func (f *Frame) Counted(o Object, pointer, length string, text bool) *Sequence {
	p, okPointer := f.Only(o, pointer)
	n, okLength := f.Only(o, length)
	if !okPointer || !okLength || p.Type.Underlying().Kind != debuginfo.Pointer {
		return nil
	}
	seq := f.NewSequence(p.Place, n.Place)
	seq.Elem, seq.Text = p.Type.Underlying().Elem(), text
	return seq
}

// NewSequence reads a pointer and a length, and leaves Elem to the caller.
func (f *Frame) NewSequence(pointer, length Place) *Sequence {
	seq := &Sequence{}
	if seq.Data, seq.Cause = f.PointerAt(pointer); seq.Cause == "" {
		seq.Length, seq.Cause = f.Word(length)
	}
	return seq
}

// At returns the place of the first element, valid only if there is an nth.
func (s *Sequence) At(n int64) Place {
	if s.Cause != "" {
		return Pointee(nil, s.Cause)
	}
	return Pointee(s.Data, "").OnlyIf(ir.Apply(ir.OpLess, ir.Const(n), s.Length))
}

// AtByte is At, for the element that holds a byte.
func (s *Sequence) AtByte(offset int64) Place {
	if s.Text {
		return s.At(offset)
	}
	return s.At(offset / max(s.Elem.Size(), 1))
}
