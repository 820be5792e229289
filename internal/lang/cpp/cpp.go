// Package cpp knows what C++ adds to C: its names, its classes and its library.
package cpp

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/c"
)

// Language is C++.
type Language struct{ c.Language }

// Implicit finds a member of *this.
func (Language) Implicit(f *lang.Frame, name string, local func(*debuginfo.Variable) lang.Object) (lang.Object, bool) {
	this := f.Scope().Lookup("this")
	if this == nil || this.Type.Underlying().Kind != debuginfo.Pointer {
		return lang.Object{}, false
	}
	return f.Only(f.Follow(local(this)), name)
}

// Meaning recognises the standard library's types.
func (Language) Meaning(f *lang.Frame, o lang.Object) lang.Meaning {
	t := o.Type.Underlying()
	if t.Kind != debuginfo.Struct {
		return lang.Meaning{}
	}
	if seq := wideString(f, o, t); seq != nil {
		// It is text only when a spec asks for that.
		return lang.Meaning{Sequence: seq, Show: func(sh lang.Shaper) ir.Value {
			if t.Incomplete() {
				return lang.Unavailable("the debug info does not list its members; :string reads its text")
			}
			return sh.Record(o)
		}}
	}
	return lang.Meaning{Sequence: sequenceOf(f, o, t)}
}
