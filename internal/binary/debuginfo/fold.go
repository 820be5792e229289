package debuginfo

import "debug/dwarf"

// FoldedInto returns the function called name if it is one whose own code was
// dropped for twin's, or else nil. A mere alias has no definition of its own.
func (d *Data) FoldedInto(twin *Function, name string) *Function {
	isDefinition := func(a *abbrev) bool {
		return a.tag == dwarf.TagSubprogram && !a.has(dwarf.AttrDeclaration) && !a.has(dwarf.AttrInline)
	}
	for _, e := range d.search(newQuery(name), "function definition", isDefinition) {
		if len(e.ranges()) == 0 && e.declaration() != twin.entry.declaration() {
			f := &Function{d: d, entry: e, Entry: twin.Entry, Ranges: twin.Ranges, Folded: true}
			f.readNames()
			return f
		}
	}
	return nil
}

// Borrowed returns f as the body of a function that was merged into it and that
// DWARF does not describe. f's variables are not that function's.
func (f *Function) Borrowed() *Function {
	return &Function{
		d: f.d, entry: f.entry, Name: f.Name, LinkageName: f.LinkageName, Language: f.Language,
		Entry: f.Entry, Ranges: f.Ranges, Folded: true, borrowed: true,
	}
}
