// Package cpp knows what C++ adds to C: its names, its classes and its library.
package cpp

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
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
	return lang.Meaning{Sequence: sequenceOf(f, o, t)}
}
