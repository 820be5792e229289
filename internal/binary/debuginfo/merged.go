package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// Twins returns the other functions of f's unit that start where it does, as
// they do once a linker has folded them. gold keeps only one's symbol.
func (f *Function) Twins() []*Function {
	var twins []*Function
	for e := range f.entry.unit.entries(func(a *abbrev) bool { return a.tag == dwarf.TagSubprogram && a.has(dwarf.AttrLowpc) }) {
		if e != f.entry && e.attr(dwarf.AttrLowpc).address() == f.Entry {
			if twin := f.d.function(e); twin != nil {
				twins = append(twins, twin)
			}
		}
	}
	return twins
}

// Bodiless returns the symbol names of the functions that gcc may have merged
// into f: they are defined in its unit, as it is declared, with no code of their
// own. With link-time optimisation, that is true of those whose code is elsewhere.
func (f *Function) Bodiless() []string {
	origin := f.entry.origin()
	if f.entry.unit.compiler() != gcc {
		return nil
	}
	typeOf := func(e entry) entry { return e.inherited(dwarf.AttrType).entry() }
	sameType := func(a, b entry) bool { return origin.unit == f.entry.unit || typeOf(a) == typeOf(b) }
	params := origin.paramEntries()
	var names []string
	for e := range origin.unit.entries(func(a *abbrev) bool {
		return a.tag == dwarf.TagSubprogram && !a.hasCode() && !a.has(dwarf.AttrDeclaration) && !a.has(dwarf.AttrInline)
	}) {
		if e != origin && sameType(e, origin) && slices.EqualFunc(e.paramEntries(), params, sameType) {
			names = append(names, cmp.Or(e.linkageName().String(), e.inherited(dwarf.AttrName).String()))
		}
	}
	return names
}

// HasCopyOf reports whether the function with a linkage name is inlined in f.
func (f *Function) HasCopyOf(linkageName string) bool {
	return slices.ContainsFunc(f.inlinedCopies(), func(c *Function) bool { return c.LinkageName == linkageName })
}
