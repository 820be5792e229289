// Package golang knows Go: its names, its calling convention, its runtime's types,
// and how these differ between releases.
package golang

import (
	"reflect"
	"regexp"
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
	case t.Kind == debuginfo.Pointer:
		return pointerMeaning(o.Type)
	case t.Kind != debuginfo.Struct:
	case reflect.Kind(t.GoKind) == reflect.String:
		return lang.Meaning{Sequence: f.Counted(o, "str", "len", true)}
	case reflect.Kind(t.GoKind) == reflect.Slice:
		return lang.Meaning{Sequence: f.Counted(o, "array", "len", false)}
	case isInterface(t):
		return lang.Meaning{Show: func(sh lang.Shaper) ir.Value { return showInterface(f, sh, o) }}
	}
	return lang.Meaning{}
}

// anyPointer matches the shape that a generic function has for every pointer type.
var anyPointer = regexp.MustCompile(`^go\.shape\.\*uint8(_\d+)?$`)

// pointerMeaning recognises what DWARF describes as a pointer, though it is none or
// points to another type. The name that says so may be on any of its typedefs.
func pointerMeaning(t *debuginfo.Type) lang.Meaning {
	for range lang.MaxNesting {
		switch kind := reflect.Kind(t.GoKind); {
		case kind == reflect.Map || kind == reflect.Chan:
			return lang.Meaning{NoElements: "the elements of a " + kind.String() + " do not lie side by side"}
		case anyPointer.MatchString(t.Name):
			return lang.Meaning{NoTarget: "this body of the generic function serves every pointer type, so the type of its target is unknown"}
		case t.Kind != debuginfo.Typedef:
			return lang.Meaning{}
		}
		t = t.Elem()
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
