package lang

import "github.com/goprobe/goprobe/internal/binary/debuginfo"

// padding is the cause for the bytes between fields.
const padding = "padding"

// Leaf is a scalar inside a type, as a calling convention sees it.
type Leaf struct {
	Offset, Size int64
	Type         *debuginfo.Type // underlying
	Bitfield     bool
	// InArray is set under an array of more than one element.
	InArray bool
}

// IsFloat reports whether the leaf goes in a floating-point register.
func (l Leaf) IsFloat() bool {
	return l.Type.Kind == debuginfo.Float || l.Type.Kind == debuginfo.Complex
}

// Leaves flattens a type. It fails on one that is too large for any registers,
// or that it does not understand.
func (f *Frame) Leaves(t *debuginfo.Type) ([]Leaf, bool) {
	w := flattener{Frame: f}
	ok := w.add(t, Leaf{}, 0)
	return w.found, ok
}

type flattener struct {
	*Frame
	found []Leaf
	steps int
}

func (w *flattener) add(t *debuginfo.Type, at Leaf, depth int) bool {
	const maxSteps = 1024
	at.Type, at.Size = t.Underlying(), w.SizeOf(t)
	if w.steps++; w.steps > maxSteps || depth > MaxNesting || at.Type.Vector || at.Type.Incomplete() {
		return false
	}
	switch {
	case at.Type.Kind == debuginfo.Array:
		elem := at.Type.Elem()
		at.InArray = at.InArray || at.Type.Len() > 1
		for range at.Type.Len() {
			if !w.add(elem, at, depth+1) {
				return false
			}
			at.Offset += w.SizeOf(elem)
		}
	case IsRecord(at.Type):
		return w.addMembers(at, depth)
	case at.Type.Kind == debuginfo.Complex:
		at.Size /= 2
		w.found = append(w.found, at)
		at.Offset += at.Size
		w.found = append(w.found, at)
	case at.Size > 0 && (IsInteger(at.Type) || at.IsFloat()):
		w.found = append(w.found, at)
	default:
		return at.Size == 0 || at.Type.Kind == debuginfo.Void
	}
	return true
}

func (w *flattener) addMembers(at Leaf, depth int) bool {
	members := AllMembers(at.Type)
	if variants := at.Type.Variants(); variants != nil && variants.Tag != nil {
		members = append(members, *variants.Tag)
	}
	for _, m := range members {
		part := Leaf{Offset: at.Offset + m.BitOffset/8, InArray: at.InArray}
		switch {
		case m.Static:
		case m.BitSize > 0:
			part.Type, part.Size, part.Bitfield = m.Type.Underlying(), (m.BitOffset%8+m.BitSize+7)/8, true
			w.found = append(w.found, part)
		case m.Virtual || !w.add(m.Type, part, depth+1):
			return false
		}
	}
	return true
}

// AlignOf returns a type's alignment where none exceeds most.
func (f *Frame) AlignOf(t *debuginfo.Type, most int64) int64 {
	align, steps := int64(1), 0
	var visit func(t *debuginfo.Type, depth int)
	visit = func(t *debuginfo.Type, depth int) {
		const maxSteps = 4096
		u := t.Underlying()
		align = max(align, u.Align())
		switch steps++; {
		case depth > MaxNesting || steps > maxSteps:
		case u.Kind == debuginfo.Array && !u.Vector:
			visit(u.Elem(), depth+1)
		case IsRecord(u):
			for _, m := range u.Members() {
				if !m.Static {
					visit(m.Type, depth+1)
				}
			}
		case u.Kind == debuginfo.Complex:
			align = max(align, u.Size()/2)
		case u.Kind == debuginfo.MemberPointer:
			align = max(align, f.WordSize())
		default:
			align = max(align, f.SizeOf(u))
		}
	}
	visit(t, 0)
	return min(align, most)
}

// Scatter returns the location of a value whose leaves each have their own.
func Scatter(leaves []Leaf, locate func(i int) debuginfo.Location) debuginfo.Location {
	if len(leaves) == 1 && leaves[0].Offset == 0 {
		return locate(0)
	}
	loc, end := debuginfo.Location{Kind: debuginfo.Pieces}, int64(0)
	for i, l := range leaves {
		if l.Offset > end {
			loc.Pieces = append(loc.Pieces, debuginfo.Piece{Bits: 8 * (l.Offset - end), Location: Nowhere(padding)})
		}
		loc.Pieces = append(loc.Pieces, debuginfo.Piece{Bits: 8 * l.Size, Location: locate(i)})
		end = l.Offset + l.Size
	}
	return loc
}

// RoundUp returns the first multiple of align from n on.
func RoundUp(n, align int64) int64 { return (n + align - 1) / align * align }
