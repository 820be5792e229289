package rust

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/c"
)

// Layout places what every release of rustc agrees on, for Rust promises
// no convention: a scalar or a pair of them goes in registers, and a result of
// more than two words in memory. Anything else is left unplaced.
func (Language) Layout(f *lang.Frame, fn *debuginfo.Function) *lang.Call {
	layout, args, known := &lang.Call{}, f.ArgAllocator(), true
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void && t.Size() != 0 {
		result := lang.Slot{Type: t, Location: lang.Nowhere(lang.NotPlaced)}
		leaves, flat := f.Leaves(t)
		isWide := func(l lang.Leaf) bool { return l.Size > f.WordSize() }
		if scalars, ok := scalarsOf(f, fn, t); ok {
			results := lang.Allocator{Frame: f, Ints: f.Arch.C.Results, Floats: len(scalars)}
			result.Location, _ = results.InRegisters(scalars)
		} else if t.Size() > 4*f.WordSize() || t.Size() > 2*f.WordSize() && flat && !slices.ContainsFunc(leaves, isWide) {
			result.Location = c.ResultInMemory(f, args)
		} else {
			known = t.Size() <= f.WordSize() && f.Arch.Name != ir.I386
		}
		layout.Results = []lang.Slot{result}
	}
	for _, v := range fn.Params() {
		param := lang.Slot{Variable: v, Type: v.Type, Location: lang.Nowhere(lang.NotPlaced)}
		scalars, ok := scalarsOf(f, fn, v.Type)
		if known = known && ok; known {
			if param.Location, known = args.InRegisters(scalars); !known {
				param.Location = lang.Nowhere(lang.NotPlaced)
			}
		}
		layout.Params = append(layout.Params, param)
	}
	return layout
}

// scalarsOf returns the one or two scalars that t is made of, if it is.
func scalarsOf(f *lang.Frame, fn *debuginfo.Function, t *debuginfo.Type) ([]lang.Leaf, bool) {
	leaves, ok := f.Leaves(t)
	if !ok || holdsArrayOrUnion(t, 0) {
		return nil, false
	}
	slices.SortStableFunc(leaves, func(a, b lang.Leaf) int { return cmp.Compare(a.Offset, b.Offset) })
	// Variants may share a scalar only if they agree on its sort. A tag that
	// hides in a niche of a pointer or a char is described as unsigned.
	leaves = slices.CompactFunc(leaves, func(a, b lang.Leaf) bool {
		return a.Offset == b.Offset && a.Size == b.Size && a.IsFloat() == b.IsFloat() && a.Type.Signed() == b.Type.Signed()
	})
	if slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return l.Size > f.WordSize() }) {
		return nil, false
	}
	if len(leaves) != 2 {
		return leaves, len(leaves) < 2
	}
	// An unmangled function may be extern "C", which packs a small pair.
	mayBePacked := fn.LinkageName == "" && leaves[1].Offset < f.WordSize()
	return leaves, leaves[0].Offset+leaves[0].Size <= leaves[1].Offset && !mayBePacked
}

func holdsArrayOrUnion(t *debuginfo.Type, depth int) bool {
	u := t.Underlying()
	if u.Kind == debuginfo.Array || u.Kind == debuginfo.Union || depth > lang.MaxNesting {
		return true
	}
	return slices.ContainsFunc(lang.AllMembers(u), func(m debuginfo.Member) bool { return holdsArrayOrUnion(m.Type, depth+1) })
}
