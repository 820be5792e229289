// Package rust knows Rust: its names, what is sure of its calling convention, its
// enums and its library.
package rust

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/c"
)

// Language is Rust.
type Language struct{ c.Language }

// Locate gives up a stack slot that may hold a pointer to the variable. Rust
// passes a pointer where extern "C" passes the value, and nothing says which this
// is. Any other variable there may be a part of such a parameter.
func (Language) Locate(f *lang.Frame, v *debuginfo.Variable) debuginfo.Location {
	scope, t := f.Scope(), v.Type.Underlying()
	loc := scope.Locate(v)
	byValue := v.Param && !scope.Func.Inlined() && (t.Size() <= f.WordSize() || lang.IsInteger(t) || t.Kind == debuginfo.Float)
	if !byValue && scope.MayLackDereference(v, loc) {
		return lang.Nowhere("the debug info does not say whether its stack slot holds it or a pointer to it")
	}
	return c.OrPassed(f, v, loc)
}

// Meaning recognises enums and the standard library's types.
func (Language) Meaning(f *lang.Frame, o lang.Object) lang.Meaning {
	t := o.Type.Underlying()
	if t.Kind != debuginfo.Struct {
		return lang.Meaning{}
	}
	if variants := t.Variants(); variants != nil {
		return lang.Meaning{Show: func(sh lang.Shaper) ir.Value { return showEnum(sh, o, variants) }}
	}
	return lang.Meaning{Sequence: sequenceOf(f, o, t)}
}

// FollowsPointers is true.
func (Language) FollowsPointers() bool { return true }
