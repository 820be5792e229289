package golang

import (
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
)

// Locate prefers the convention, which is surer than Go's location lists.
func (Language) Locate(f *lang.Frame, v *debuginfo.Variable) debuginfo.Location {
	if loc, ok := f.Passed(v); ok {
		return loc
	}
	if v.ClosureOffset != 0 && f.Kind == lang.Entry {
		return inClosure(f, v)
	}
	return withoutStalePointers(f, v, described(f, f.Scope(), v))
}

// described is Scope.Locate, less what Go's compiler describes wrongly.
func described(f *lang.Frame, scope *debuginfo.Scope, v *debuginfo.Variable) debuginfo.Location {
	loc := scope.Locate(v)
	if leaves, _ := f.Leaves(v.Type); len(leaves) > 1 && (loc.Kind == debuginfo.Value || loc.Kind == debuginfo.Memory) {
		// When just one field is left, its place is given as the whole's, with
		// no word of which it is. No register holds several, which shows this.
		inRegister := func(r debuginfo.Range) bool { return scope.Func.ScopeAt(r.Low, 0).Locate(v).Kind == debuginfo.Value }
		if loc.Kind == debuginfo.Value || slices.ContainsFunc(scope.LiveRanges(v), inRegister) {
			return lang.Nowhere(partlyKept)
		}
	}
	return mendPieces(f, loc, v.Type)
}

const partlyKept = "only some of its fields are kept, and the debug info does not say which"

// mendPieces fits the pieces of a Go variable to its type. The compiler may
// leave out the padding between fields or repeat a piece, and either would
// shift every field after it. Pieces that cannot be fitted are given up.
func mendPieces(f *lang.Frame, loc debuginfo.Location, t *debuginfo.Type) debuginfo.Location {
	size := f.SizeOf(t)
	if loc.Kind != debuginfo.Pieces || totalBits(loc.Pieces) == 8*size {
		return loc
	}
	single := slices.CompactFunc(slices.Clone(loc.Pieces), func(a, b debuginfo.Piece) bool {
		return a.Kind != debuginfo.Unavailable && a.Bits == b.Bits && lang.Describe(a.Location) == lang.Describe(b.Location)
	})
	leaves, _ := f.Leaves(t)
	for _, pieces := range [][]debuginfo.Piece{loc.Pieces, single} {
		if totalBits(pieces) == 8*size {
			return debuginfo.Location{Kind: debuginfo.Pieces, Pieces: pieces}
		}
		if slices.EqualFunc(pieces, leaves, func(p debuginfo.Piece, l lang.Leaf) bool { return p.Bits == 8*l.Size }) {
			return lang.Scatter(leaves, func(i int) debuginfo.Location { return pieces[i].Location })
		}
	}
	return lang.Nowhere(partlyKept)
}

func totalBits(pieces []debuginfo.Piece) int64 {
	total := int64(0)
	for _, piece := range pieces {
		total += piece.Bits
	}
	return total
}
