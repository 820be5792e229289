package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// IsClosure reports whether f is a lambda, a closure or a function literal.
func (f *Function) IsClosure() bool {
	name := f.entry.inherited(dwarf.AttrName).String()
	return strings.HasPrefix(name, "operator()") || strings.HasPrefix(name, "{") ||
		f.Language == Go && (strings.Contains(name, ".func") || strings.Contains(name, "-range"))
}

// captures reports whether v, which is in no block of f, has its value before f starts.
func (f *Function) captures(v *Variable) bool {
	switch f.Language {
	case Go:
		return v.ClosureOffset != 0
	case CPlusPlus: // clang has only the members of the closure
		return v.Artificial && len(f.Params()) > 0 && f.Params()[0].Name == "__closure"
	case Rust:
		return f.IsClosure() && v.Decl().Line != 0 && v.Decl().Line < f.Decl().Line || f.environmentHas(v.Name)
	default:
		return false
	}
}

// environmentHas reports whether the type that rustc describes beside a closure has
// a field for a variable, or for a reference to it.
func (f *Function) environmentHas(name string) bool {
	rest, ok := strings.CutPrefix(f.entry.inherited(dwarf.AttrName).String(), "{closure#")
	if !ok {
		return false
	}
	for e := range f.entry.declaration().parent().children() {
		if e.attr(dwarf.AttrName).String() == "{closure_env#"+rest {
			return slices.Contains(memberNames(e), name) || slices.Contains(memberNames(e), "_ref__"+name)
		}
	}
	return false
}

// orderNamesakes puts a captured variable before the local that hides it. Go lists
// both in one block, in the order of their places.
func orderNamesakes(block []*Variable) {
	for i := range block {
		for j := i + 1; j < len(block); j++ {
			switch a, b := block[i], block[j]; {
			case a.Name != b.Name:
			case b.Captured || !a.Captured && b.Decl().Line < a.Decl().Line:
				block[i], block[j] = b, a
			case !a.Captured && b.Decl().Line == a.Decl().Line:
				a.clashes, b.clashes = true, true
			}
		}
	}
}

// Declared returns f's parameter called name, or else a local of any block that is
// declared no later than a line, or nil.
func (f *Function) Declared(name string, line int) *Variable {
	vars := f.Params()
	for _, body := range []entry{f.entry, f.entry.origin()} {
		for e := range body.nested(isVariable) {
			if e.decl().Line <= line {
				vars = append(vars, f.d.newVariable(e, f))
			}
		}
	}
	if i := slices.IndexFunc(vars, func(v *Variable) bool { return v.Name == name }); i >= 0 {
		return vars[i]
	}
	return nil
}

// GoPackage returns the import path that a Go function's name starts with, as the
// linker spells it.
func GoPackage(name string) string {
	name, _, _ = strings.Cut(name, "[")
	slash := strings.LastIndexByte(name, '/') + 1
	last, _, _ := strings.Cut(name[slash:], ".")
	return name[:slash] + last
}
