package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"strings"
)

// maxSpelled bounds how many types one spelling visits.
const maxSpelled = 200

// String spells the type as its language does.
func (t *Type) String() string {
	s := speller{left: maxSpelled}
	return s.declare(t, "")
}

type speller struct{ left int }

// declare wraps the declarator inner, such as "*" or "[3]", in the type t.
func (s *speller) declare(t *Type, inner string) string {
	if s.left--; s.left < 0 {
		return "..."
	}
	if t.Language == Rust && t.Kind == Array {
		return fmt.Sprintf("[%s; %d]", s.declare(t.Elem(), ""), t.Len())
	}
	switch {
	case t.Kind == Qualified:
		return s.qualified(t, inner)
	case t.Name != "":
	case t.Kind == Pointer || t.Kind == Reference || t.Kind == MemberPointer:
		inner = s.indirection(t) + inner
		if elem := t.Elem(); elem.Name == "" && (elem.Kind == Array || elem.Kind == Func) {
			inner = "(" + inner + ")"
		}
		return s.declare(t.Elem(), inner)
	case t.Kind == Array && t.Len() < 0:
		return s.declare(t.Elem(), inner+"[]")
	case t.Kind == Array:
		return s.declare(t.Elem(), fmt.Sprintf("%s[%d]", inner, t.Len()))
	case t.Kind == Func:
		return s.declare(t.Elem(), inner+"("+s.parameters(t)+")")
	}
	return strings.TrimSpace(t.specifier() + " " + inner)
}

func (s *speller) qualified(t *Type, inner string) string {
	elem := t.Elem()
	if elem.Name == "" && (elem.Kind == Pointer || elem.Kind == Reference) {
		return s.declare(elem, " "+strings.TrimSpace(t.Name+" "+inner))
	}
	// gcc qualifies both an array and its elements.
	return t.Name + " " + strings.TrimPrefix(s.declare(elem, inner), t.Name+" ")
}

func (s *speller) indirection(t *Type) string {
	switch t.entry.tag() {
	case dwarf.TagReferenceType:
		return "&"
	case dwarf.TagRvalueReferenceType:
		return "&&"
	case dwarf.TagPtrToMemberType:
		return t.d.typeOf(t.entry.attr(dwarf.AttrContainingType).entry(), t.Language).Name + "::*"
	default:
		return "*"
	}
}

func (s *speller) parameters(t *Type) string {
	var params []string
	for e := range t.entry.children() {
		switch {
		case e.tag() == dwarf.TagUnspecifiedParameters:
			params = append(params, "...")
		case e.tag() == dwarf.TagFormalParameter && s.left > 0 && !e.has(dwarf.AttrArtificial):
			params = append(params, s.declare(t.referent(e), ""))
		}
	}
	if len(params) == 0 && t.Language == C {
		return "void"
	}
	return strings.Join(params, ", ")
}

var keywords = map[Kind]string{Struct: "struct", Union: "union", Enum: "enum"}

func (t *Type) specifier() string {
	switch keyword := keywords[t.Kind]; {
	case keyword != "" && (t.Name == "" || t.Language == C):
		return keyword + " " + cmp.Or(t.Name, "{...}")
	case t.Kind == Void:
		return "void"
	default:
		return cmp.Or(t.Name, "<unknown type>")
	}
}
