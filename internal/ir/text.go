package ir

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
)

// MaxString is the most bytes of a string that can be kept.
const MaxString = 60000

// Kept is a value that the site has read, as an operand of a filter.
type Kept struct {
	// Path is as OpArg has it.
	Path []int
	// Unit is that of a string.
	Unit int
}

// Number returns the value's OpArg.
func (k Kept) Number() *Expr { return &Expr{Op: OpArg, Path: k.Path} }

func (k Kept) cut() *Expr { return &Expr{Op: OpCut, Path: k.Path} }

// The tests of a string are unreadable where its cut leaves them undecided.

// Equals tests whether the string is text.
func (k Kept) Equals(text string) *Expr {
	want := Encode(text, k.Unit)
	return And(k.HasPrefix(text), Apply(OpEq, k.Number(), Const(int64(len(want)))), Not(k.cut()))
}

// HasPrefix tests whether the string starts with text.
func (k Kept) HasPrefix(text string) *Expr {
	want := Encode(text, k.Unit)
	return If(k.shorter(want), k.unlessCut(), k.holdsAt(Const(0), want))
}

// HasSuffix tests whether the string ends with text.
func (k Kept) HasSuffix(text string) *Expr {
	want := Encode(text, k.Unit)
	return Check(Not(k.cut()), And(Not(k.shorter(want)), k.holdsAt(Offset(k.Number(), -int64(len(want))), want)), "")
}

// Contains tests whether text is anywhere in the string.
func (k Kept) Contains(text string) *Expr {
	want := Encode(text, k.Unit)
	at, last := Var(0), Var(1)
	past := Apply(OpLess, last, at)
	// The turn past the end yields too, so that a miss is 0 and not a failure.
	starts := &Loop{
		Init: []*Expr{Const(0), Offset(k.Number(), -int64(len(want)))}, While: Const(1), Items: []*Expr{Not(past)},
		Next: []*Expr{Offset(at, int64(max(k.Unit, 1)))}, Turns: MaxString + 2,
	}
	return Or(starts.Find(Or(past, k.holdsAt(at, want)), 0, ""), k.unlessCut())
}

func (k Kept) shorter(want string) *Expr {
	return Apply(OpBelow, k.Number(), Const(int64(len(want))))
}

func (k Kept) unlessCut() *Expr { return Check(Not(k.cut()), Const(0), "") }

func (k Kept) holdsAt(at *Expr, want string) *Expr {
	return Matches(want, func(offset, size int) *Expr {
		return &Expr{Op: OpBytes, Path: k.Path, X: Offset(at, int64(offset)), N: int64(size), Text: want}
	})
}

// Matches tests whether read gives the bytes of want, a word at a time.
func Matches(want string, read func(offset, size int) *Expr) *Expr {
	var tests []*Expr
	for at := 0; at < len(want); {
		var word [8]byte
		size := 1 << (bits.Len(uint(min(len(want)-at, 8))) - 1)
		copy(word[:size], want[at:])
		tests = append(tests, Apply(OpEq, read(at, size), Const(int64(binary.LittleEndian.Uint64(word[:])))))
		at += size
	}
	return And(tests...)
}

// Encode returns text as a string of that Value.Unit holds it.
func Encode(text string, unit int) string {
	switch unit {
	case 2:
		out, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text))) // any slice of numbers will do
		return string(out)
	case 4:
		out, _ := binary.Append(nil, binary.LittleEndian, []rune(text))
		return string(out)
	default:
		return text
	}
}

// Narrow returns a wide string as a String of bytes, which back ends can copy.
// The search for its end stops after most characters.
func (v *Value) Narrow(most int) *Value {
	out, unit := *v, Const(int64(v.Unit))
	if v.Kind == CString {
		if v.Bound > 0 {
			most = min(most, v.Bound)
		}
		addr, n := Var(0), Var(1)
		chars := &Loop{
			Init: []*Expr{v.X, Const(0)}, While: Const(1), Items: []*Expr{n},
			Next: []*Expr{Apply(OpAdd, addr, unit), Offset(n, 1)}, Turns: most + 1,
		}
		out.Kind, out.Len = String, chars.Find(Or(Apply(OpEq, n, Const(int64(most))), Not(Load(addr, v.Unit))), 0, "")
	}
	// A wild length must not wrap round to a believable one.
	out.Len = If(Apply(OpBelow, out.Len, Const(1<<60)), Apply(OpMul, out.Len, unit), Const(-1))
	out.Bound *= v.Unit
	return &out
}
