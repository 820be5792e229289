package debuginfo

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"
)

// Params returns the parameters in the order of the source, with "this" and
// with those that were optimised out.
func (f *Function) Params() []*Variable {
	if f.params == nil {
		f.params = []*Variable{}
		for _, e := range f.paramEntries() {
			f.params = append(f.params, f.d.newVariable(e, f))
		}
		if f.Language == CPlusPlus {
			namePacks(f.params)
		}
	}
	return slices.Clone(f.params)
}

// namePacks calls the members of a parameter pack args_0, args_1 and so on. clang
// gives them all the pack's name, and gcc gives them none, or args#0.
func namePacks(params []*Variable) {
	packs := map[string][]*Variable{}
	for _, v := range params {
		name, _, _ := strings.Cut(v.Name, "#")
		if name == "" && v.isInPack() {
			name = "args"
		}
		packs[name] = append(packs[name], v)
	}
	for name, members := range packs {
		for i, v := range members {
			if v.Name = name; name != "" && len(members) > 1 {
				v.Name = fmt.Sprint(name, "_", i)
			}
		}
	}
}

func (v *Variable) isInPack() bool {
	for e := range v.owner.entry.origin().children() {
		if e.tag() == tagGNUParameterPack && slices.Contains(slices.Collect(e.children()), v.entry.origin()) {
			return true
		}
	}
	return false
}

// paramEntries puts a copy's parameters in the order of its origin's: gcc
// reverses those of an inlined copy, and moves or drops those of a clone.
func (f *Function) paramEntries() []entry {
	own, origin := f.entry.paramEntries(), f.entry.origin()
	if origin == f.entry || f.Language == Go && !f.Inlined() {
		return own
	}
	declared := origin.paramEntries()
	unlinked := slices.ContainsFunc(own, func(e entry) bool { return !e.has(dwarf.AttrAbstractOrigin) })
	if unlinked && len(own) >= len(declared) && !f.Inlined() {
		return own
	}
	var params []entry
	for i, e := range declared {
		if j := slices.IndexFunc(own, func(c entry) bool { return c.origin() == e }); j >= 0 {
			params, own = append(params, own[j]), slices.Delete(own, j, j+1)
		} else if i == 0 || !e.attr(dwarf.AttrArtificial).flag() { // not every constructor takes __in_chrg
			params = append(params, e)
		}
	}
	return append(params, own...)
}

func (e entry) paramEntries() []entry {
	var params []entry
	for c := range e.children() {
		switch c.tag() {
		case dwarf.TagFormalParameter:
			params = append(params, c)
		case tagGNUParameterPack:
			params = slices.AppendSeq(params, c.children())
		}
	}
	return params
}
