package fetch

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// padding is the cause for the bytes between fields.
const padding = "padding"

// leaf is a scalar inside a type, as a calling convention sees it.
type leaf struct {
	offset, size int64
	typ          *debuginfo.Type // underlying
	bitfield     bool
	// inArray is set under an array of more than one element.
	inArray bool
}

func (l leaf) isFloat() bool { return l.typ.Kind == debuginfo.Float || l.typ.Kind == debuginfo.Complex }

// leaves flattens a type. It fails on one that is too large for any registers,
// or that it does not understand.
func (r *request) leaves(t *debuginfo.Type) ([]leaf, bool) {
	w := flattener{request: r}
	ok := w.add(t, leaf{}, 0)
	return w.leaves, ok
}

type flattener struct {
	*request
	leaves []leaf
	steps  int
}

func (w *flattener) add(t *debuginfo.Type, at leaf, depth int) bool {
	const maxSteps = 1024
	at.typ, at.size = t.Underlying(), w.sizeOf(t)
	if w.steps++; w.steps > maxSteps || depth > maxNesting || at.typ.Vector || at.typ.Incomplete() {
		return false
	}
	switch {
	case at.typ.Kind == debuginfo.Array:
		elem := at.typ.Elem()
		at.inArray = at.inArray || at.typ.Len() > 1
		for range at.typ.Len() {
			if !w.add(elem, at, depth+1) {
				return false
			}
			at.offset += w.sizeOf(elem)
		}
	case isRecord(at.typ):
		return w.addMembers(at, depth)
	case at.typ.Kind == debuginfo.Complex:
		at.size /= 2
		w.leaves = append(w.leaves, at)
		at.offset += at.size
		w.leaves = append(w.leaves, at)
	case at.size > 0 && (isInteger(at.typ) || at.isFloat()):
		w.leaves = append(w.leaves, at)
	default:
		return at.size == 0 || at.typ.Kind == debuginfo.Void
	}
	return true
}

func (w *flattener) addMembers(at leaf, depth int) bool {
	members := allMembers(at.typ)
	if variants := at.typ.Variants(); variants != nil && variants.Tag != nil {
		members = append(members, *variants.Tag)
	}
	for _, m := range members {
		part := leaf{offset: at.offset + m.BitOffset/8, inArray: at.inArray}
		switch {
		case m.Static:
		case m.BitSize > 0:
			part.typ, part.size, part.bitfield = m.Type.Underlying(), (m.BitOffset%8+m.BitSize+7)/8, true
			w.leaves = append(w.leaves, part)
		case m.Virtual || !w.add(m.Type, part, depth+1):
			return false
		}
	}
	return true
}

// alignOf returns a type's alignment where none exceeds most.
func (r *request) alignOf(t *debuginfo.Type, most int64) int64 {
	align, steps := int64(1), 0
	var visit func(t *debuginfo.Type, depth int)
	visit = func(t *debuginfo.Type, depth int) {
		const maxSteps = 4096
		u := t.Underlying()
		align = max(align, u.Align())
		switch steps++; {
		case depth > maxNesting || steps > maxSteps:
		case u.Kind == debuginfo.Array && !u.Vector:
			visit(u.Elem(), depth+1)
		case isRecord(u):
			for _, m := range u.Members() {
				if !m.Static {
					visit(m.Type, depth+1)
				}
			}
		case u.Kind == debuginfo.Complex:
			align = max(align, u.Size()/2)
		case u.Kind == debuginfo.MemberPointer:
			align = max(align, r.wordSize())
		default:
			align = max(align, r.sizeOf(u))
		}
	}
	visit(t, 0)
	return min(align, most)
}

// scatter returns the location of a value whose leaves each have their own.
func scatter(leaves []leaf, locate func(i int) debuginfo.Location) debuginfo.Location {
	if len(leaves) == 1 && leaves[0].offset == 0 {
		return locate(0)
	}
	loc, end := debuginfo.Location{Kind: debuginfo.Pieces}, int64(0)
	for i, l := range leaves {
		if l.offset > end {
			loc.Pieces = append(loc.Pieces, debuginfo.Piece{Bits: 8 * (l.offset - end), Location: nowhere(padding)})
		}
		loc.Pieces = append(loc.Pieces, debuginfo.Piece{Bits: 8 * l.size, Location: locate(i)})
		end = l.offset + l.size
	}
	return loc
}

func roundUp(n, align int64) int64 { return (n + align - 1) / align * align }
