package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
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
	case Rust: // each let has a block, and a parameter's pattern is on the closure's line
		return f.IsClosure() && v.Decl().Line != 0 && (v.Decl().Line < f.Decl().Line || len(f.Params()) == 0 && !f.Inlined() && v.isBehindPointer())
	default:
		return false
	}
}

// isBehindPointer reports whether v's single location is reached through a slot of the frame.
func (v *Variable) isBehindPointer() bool {
	location := v.entry.attr(dwarf.AttrLocation)
	b := dwarfbuf.At(location.data, 0)
	if !location.isBlock() || b.Byte() != opFbreg {
		return false
	}
	b.SLEB()
	return b.Byte() == opDeref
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

// Declares reports whether f has a parameter called name, or in any block a local
// that is declared no later than a line.
func (f *Function) Declares(name string, line int) bool {
	for _, body := range []entry{f.entry, f.entry.origin()} {
		for e := range body.nested(isVariable) {
			if strings.TrimPrefix(e.inherited(dwarf.AttrName).String(), "&") == name && e.decl().Line <= line {
				return true
			}
		}
	}
	return slices.ContainsFunc(f.Params(), func(v *Variable) bool { return v.Name == name })
}

// GoPackage returns the import path that a Go function's name starts with, as the
// linker spells it.
func GoPackage(name string) string {
	name, _, _ = strings.Cut(name, "[")
	slash := strings.LastIndexByte(name, '/') + 1
	last, _, _ := strings.Cut(name[slash:], ".")
	return name[:slash] + last
}
