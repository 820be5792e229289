// Package c knows C: the platforms' calling conventions, and what gcc and LLVM do
// to them.
package c

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Language is C. C++ and Rust embed it, for they share its compilers' back ends.
type Language struct{}

// Caveat has none.
func (Language) Caveat(*lang.Frame) string { return "" }

// Withheld is true of a parameter that LLVM finds no use for.
func (Language) Withheld(f *lang.Frame, v *debuginfo.Variable) bool {
	return !builtByGCC(f) && f.Scope().Locate(v).Cause == ir.OptimizedOut
}

func builtByGCC(f *lang.Frame) bool { return strings.HasPrefix(f.Scope().Func.Producer(), "GNU") }

// Locate follows the hidden pointer that LLVM leaves out, and lets the convention
// stand in for a frame that is not built yet.
func (Language) Locate(f *lang.Frame, v *debuginfo.Variable) debuginfo.Location {
	loc := f.Scope().Locate(v)
	if isWidened(f, v) && (f.Kind == lang.Entry || loc.X.UsesVectors()) {
		return lang.Nowhere("its function has no prototype, so it arrives as a double")
	}
	if fn := f.Scope().Func; v.Param && f.Kind != lang.Body && f.Addr >= fn.Entry && f.Addr < fn.BodyStart() && isWin64(f) {
		loc = lang.Nowhere(debuginfo.InPrologue) // though its slot is in the caller's frame
	}
	if f.Scope().MayLackDereference(v, loc) {
		if how, _ := classify(f, v.Type); how == byPointer || isWin64(f) && v.Param && !lang.IsScalarSize(v.Type.Size()) {
			return lang.MemoryAt(ir.Load(loc.X, f.Arch.PtrSize))
		}
	}
	return OrPassed(f, v, loc)
}

// isWidened reports whether v is a float that callers pass as a double. DWARF
// does not tell when a register has the one and when the other.
func isWidened(f *lang.Frame, v *debuginfo.Variable) bool {
	t := v.Type.Underlying()
	return v.Param && t.Kind == debuginfo.Float && t.Size() == 4 && f.Scope().Func.OldStyle()
}

// OrPassed returns loc or, if the prologue has yet to fill it, where v arrives.
func OrPassed(f *lang.Frame, v *debuginfo.Variable, loc debuginfo.Location) debuginfo.Location {
	if loc.Cause == debuginfo.InPrologue {
		if passed, ok := f.Passed(v); ok {
			return passed
		}
	}
	return loc
}

// Implicit finds nothing: C has only variables.
func (Language) Implicit(*lang.Frame, string, func(*debuginfo.Variable) lang.Object) (lang.Object, bool) {
	return lang.Object{}, false
}

// Pointer reads a word.
func (Language) Pointer(f *lang.Frame, p lang.Place) (x *ir.Expr, cause string) { return f.Word(p) }

// Meaning finds none: a type of C is what DWARF says.
func (Language) Meaning(*lang.Frame, lang.Object) lang.Meaning { return lang.Meaning{} }

// TypeName spells a type as DWARF does.
func (Language) TypeName(t *debuginfo.Type) string { return t.String() }

// FollowsPointers is false: C has an arrow for that.
func (Language) FollowsPointers() bool { return false }

// Spellings has just the name.
func (Language) Spellings(path string) []string { return []string{path} }

// Separator is that of C++ and Rust, whose DWARF may name a function of C's linkage.
func (Language) Separator() string { return "::" }
