package debuginfo

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"
)

var keywordKinds = map[string]Kind{"struct": Struct, "class": Struct, "union": Union, "enum": Enum}

// TypesSpelled returns the types that a cast may mean by name, which may start with
// "struct" or the like, and lack its leading qualifiers. near, if not nil, is where
// the cast stands: its unit's own type comes before any other's.
func (d *Data) TypesSpelled(name string, near *Scope) ([]*Type, error) {
	keyword, rest, _ := strings.Cut(name, " ")
	kind, tagged := keywordKinds[keyword]
	if tagged {
		name = rest
	}
	found := d.search(newQuery(name), fmt.Sprint("spelled type ", tagged, kind), func(a *abbrev) bool {
		return isType(a) && (!tagged || tagKinds[a.tag] == kind) && !a.has(dwarf.AttrDeclaration) && !a.has(dwarf.AttrSignature)
	})
	prefer := func(pass func(entry) bool) {
		if slices.ContainsFunc(found, pass) {
			found = slices.DeleteFunc(found, func(e entry) bool { return !pass(e) })
		}
	}
	prefer(func(e entry) bool { return e.qualifiedName(e.language()) == name })
	prefer(func(e entry) bool { return e.tag() == dwarf.TagTypedef })
	prefer(func(e entry) bool { return near != nil && e.unit == near.Func.entry.unit })
	var types []*Type
	for _, e := range found {
		t := d.typeOf(e, OtherLanguage)
		same := func(u *Type) bool {
			return u.Name == t.Name && u.Size() == t.Size() &&
				(t.Language != C || slices.Equal(memberNames(u.Underlying().definition()), memberNames(t.Underlying().definition())))
		}
		if !slices.ContainsFunc(types, same) {
			types = append(types, t)
		}
	}
	return checked(d, types)
}
