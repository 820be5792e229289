// Package golang knows Go: its names, its calling convention, its runtime's types,
// and how these differ between releases.
package golang

import (
	"reflect"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Language is Go.
type Language struct{}

// Meaning recognises strings, slices and interfaces.
func (Language) Meaning(f *lang.Frame, o lang.Object) lang.Meaning {
	switch t := o.Type.Underlying(); {
	case t.Kind != debuginfo.Struct:
	case reflect.Kind(t.GoKind) == reflect.String:
		return lang.Meaning{Sequence: f.Counted(o, "str", "len", true)}
	case reflect.Kind(t.GoKind) == reflect.Slice:
		return lang.Meaning{Sequence: f.Counted(o, "array", "len", false)}
	case t.Name == "runtime.iface" || t.Name == "runtime.eface":
		return lang.Meaning{Show: func(sh lang.Shaper) ir.Value { return showInterface(f, sh, o) }}
	}
	return lang.Meaning{}
}

// TypeName spells a type parameter, which DWARF calls .paramN, as the shape that
// it has in this instantiation.
func (Language) TypeName(t *debuginfo.Type) string {
	if t.Kind == debuginfo.Typedef && strings.HasPrefix(t.Name, ".param") {
		return strings.TrimPrefix(t.Elem().String(), "go.shape.")
	}
	return t.String()
}

// FollowsPointers is true.
func (Language) FollowsPointers() bool { return true }
