// Package lang is what goprobe asks of a source language, and what the answers
// are made of: places, typed objects and their members, and the registers of a
// call. Each language is a package below this one, and package all lists them.
package lang

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Language is all that goprobe knows of one source language and its compilers.
type Language interface {
	// Spellings returns the paths by which a spec may call the function with a
	// qualified name, the plainest first.
	Spellings(path string) []string
	// Separator ends each of the leading qualifiers that a spec may leave out.
	Separator() string

	// Caveat says what the user should know about the compiler of the site's code, or is "".
	Caveat(f *Frame) string

	// Convention returns how the site's function is called. It needs no DWARF.
	Convention(f *Frame) Convention
	// Layout places the parameters and results of fn, the site's function.
	Layout(f *Frame, fn *debuginfo.Function) *Call
	// Withheld reports whether callers may not pass a parameter at all.
	Withheld(f *Frame, v *debuginfo.Variable) bool

	// Locate returns where a parameter or a local is, at a site that is not a
	// return. It corrects, or gives up, what the compiler describes wrongly.
	Locate(f *Frame, v *debuginfo.Variable) debuginfo.Location
	// Implicit returns what a name means if that is no variable of the function, such
	// as a member of *this. It comes before any global. local reads a variable.
	Implicit(f *Frame, name string, local func(*debuginfo.Variable) Object) (Object, bool)
	// Pointer reads a pointer in order to follow it.
	Pointer(f *Frame, p Place) (x *ir.Expr, cause string)

	// Meaning recognises the types of the language and of its library.
	Meaning(f *Frame, o Object) Meaning
	// TypeName spells a type.
	TypeName(t *debuginfo.Type) string
	// FollowsPointers reports whether a dot or an index goes through a pointer.
	FollowsPointers() bool
}
