package lang

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// MaxNesting bounds every walk of a type, which damaged DWARF can make endless.
const MaxNesting = 16

// Search returns the members called name that are least deep in o's bases,
// anonymous members and embedded fields, or else the names that it passed.
func (f *Frame) Search(o Object, name string) (found []Object, names []string) {
	const maxParts = 4096
	level, seen := []Object{o}, map[*debuginfo.Type]bool{}
	for depth := 0; depth < MaxNesting && len(found) == 0 && len(names) < maxParts; depth++ {
		var next []Object
		for _, owner := range level[:min(len(level), maxParts)] {
			for _, m := range AllMembers(owner.Type.Underlying()) {
				if m.Virtual && seen[m.Type.Underlying()] {
					continue // a virtual base is there once, however many ways lead to it
				}
				seen[m.Type.Underlying()] = seen[m.Type.Underlying()] || m.Virtual
				label := MemberName(&m)
				if label == name || m.Name == name {
					found = append(found, f.Part(owner, &m))
				} else if label != "" && !m.Artificial {
					names = append(names, label)
				}
				if m.Name == "" || m.Embedded {
					next = append(next, f.promoted(owner, &m))
				}
			}
		}
		level = next
	}
	return found, names
}

// Only returns the member called name, if there is just one.
func (f *Frame) Only(o Object, name string) (Object, bool) {
	found, _ := f.Search(o, name)
	if len(found) != 1 {
		return Object{}, false
	}
	return found[0], true
}

// promoted returns a part of o whose members count as o's own.
func (f *Frame) promoted(o Object, m *debuginfo.Member) Object {
	part := f.Part(o, m)
	if m.Embedded && part.Type.Underlying().Kind == debuginfo.Pointer {
		return f.Follow(part)
	}
	return part
}

// AllMembers counts the variants of a Rust enum as its members.
func AllMembers(t *debuginfo.Type) []debuginfo.Member {
	variants := t.Variants()
	if variants == nil {
		return t.Members()
	}
	var members []debuginfo.Member
	for _, c := range variants.Cases {
		members = append(members, c.Member)
	}
	return members
}

// MemberName is a member's name in the source. A base goes by its class's.
func MemberName(m *debuginfo.Member) string {
	if m.Base {
		name, _, _ := strings.Cut(m.Type.Underlying().Name, "<")
		return name[strings.LastIndexByte(name, ':')+1:]
	}
	if index, ok := strings.CutPrefix(m.Name, "__"); ok && IsDigits(index) {
		return index // a field of a Rust tuple
	}
	return m.Name
}

// IsDigits reports whether s is a decimal number.
func IsDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// Part returns one member of o.
func (f *Frame) Part(o Object, m *debuginfo.Member) Object {
	switch {
	case m.Static:
		if v := m.Variable(); v != nil {
			return f.Global(v)
		}
		return o.As(Place{Location: Nowhere(ir.OptimizedOut)}, m.Type)
	case m.Virtual:
		// The base is a part of the object, and so is read at the same time.
		atEntry := o.AtEntry
		o.AtEntry = false
		addr, ok := o.Address(1)
		if !ok {
			return o.As(Place{Location: Nowhere(ir.OptimizedOut)}, m.Type)
		}
		return o.As(Place{Location: m.Address(addr), AtEntry: atEntry}, m.Type)
	}
	part := o.As(o.Plus(m.BitOffset), m.Type)
	part.Width = m.BitSize
	if variants := o.Type.Underlying().Variants(); variants != nil {
		part.Place = onlyVariant(o.Place, variants, m.Name).Plus(m.BitOffset)
	}
	return part
}

// TagOf reads the number that tells the variants of an enum at p apart.
func TagOf(p Place, variants *debuginfo.Variants) (x *ir.Expr, size int64, cause string) {
	size = min(variants.Tag.Type.Size(), 8)
	x, cause = p.Plus(variants.Tag.BitOffset).Bits(8*size, false)
	return x, size, cause
}

// onlyVariant returns p, readable only while the enum there is in one variant.
func onlyVariant(p Place, variants *debuginfo.Variants, name string) Place {
	if variants.Tag == nil {
		return p
	}
	tag, _, cause := TagOf(p, variants)
	if cause != "" {
		return Pointee(nil, cause)
	}
	own := variants.Cases[slices.IndexFunc(variants.Cases, func(c debuginfo.Variant) bool { return c.Name == name })]
	if len(own.Match) > 0 {
		return p.OnlyIf(isAnyOf(tag, own.Match))
	}
	var others []uint64
	for _, c := range variants.Cases {
		others = append(others, c.Match...)
	}
	return p.OnlyIf(ir.Apply(ir.OpEq, isAnyOf(tag, others), ir.Const(0)))
}

// isAnyOf is 1 if x is among values, and 0 otherwise.
func isAnyOf(x *ir.Expr, values []uint64) *ir.Expr {
	switch half := len(values) / 2; len(values) {
	case 0:
		return ir.Const(0)
	case 1:
		return ir.Apply(ir.OpEq, x, ir.Const(int64(values[0])))
	default:
		return ir.Apply(ir.OpOr, isAnyOf(x, values[:half]), isAnyOf(x, values[half:]))
	}
}
