package fetch

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// rustLayout places what every release of rustc agrees on, for Rust promises
// no convention: a scalar or a pair of them goes in registers, and a result of
// more than two words in memory. Anything else is left unplaced.
func (f *frame) rustLayout(fn *debuginfo.Function) *callLayout {
	layout, args, known := &callLayout{}, f.argAllocator(), true
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void && t.Size() != 0 {
		result := slot{typ: t, loc: nowhere(notPlaced)}
		leaves, flat := f.leaves(t)
		isWide := func(l leaf) bool { return l.size > f.wordSize() }
		if scalars, ok := f.rustScalars(fn, t); ok {
			results := allocator{frame: f, ints: f.arch.C.Results, floats: len(scalars)}
			result.loc, _ = results.inRegisters(scalars)
		} else if t.Size() > 4*f.wordSize() || t.Size() > 2*f.wordSize() && flat && !slices.ContainsFunc(leaves, isWide) {
			result.loc = f.resultInMemory(args)
		} else {
			known = t.Size() <= f.wordSize() && f.Arch != ir.I386
		}
		layout.results = []slot{result}
	}
	for _, v := range fn.Params() {
		param := slot{variable: v, typ: v.Type, loc: nowhere(notPlaced)}
		scalars, ok := f.rustScalars(fn, v.Type)
		if known = known && ok; known {
			if param.loc, known = args.inRegisters(scalars); !known {
				param.loc = nowhere(notPlaced)
			}
		}
		layout.params = append(layout.params, param)
	}
	return layout
}

// rustScalars returns the one or two scalars that t is made of, if it is.
func (f *frame) rustScalars(fn *debuginfo.Function, t *debuginfo.Type) ([]leaf, bool) {
	leaves, ok := f.leaves(t)
	if !ok || holdsArrayOrUnion(t, 0) {
		return nil, false
	}
	slices.SortStableFunc(leaves, func(a, b leaf) int { return cmp.Compare(a.offset, b.offset) })
	// Variants may share a scalar only if they agree on its sort. A tag that
	// hides in a niche of a pointer or a char is described as unsigned.
	leaves = slices.CompactFunc(leaves, func(a, b leaf) bool {
		return a.offset == b.offset && a.size == b.size && a.isFloat() == b.isFloat() && a.typ.Signed() == b.typ.Signed()
	})
	if slices.ContainsFunc(leaves, func(l leaf) bool { return l.size > f.wordSize() }) {
		return nil, false
	}
	if len(leaves) != 2 {
		return leaves, len(leaves) < 2
	}
	// An unmangled function may be extern "C", which packs a small pair.
	mayBePacked := fn.LinkageName == "" && leaves[1].offset < f.wordSize()
	return leaves, leaves[0].offset+leaves[0].size <= leaves[1].offset && !mayBePacked
}

func holdsArrayOrUnion(t *debuginfo.Type, depth int) bool {
	u := t.Underlying()
	if u.Kind == debuginfo.Array || u.Kind == debuginfo.Union || depth > maxNesting {
		return true
	}
	return slices.ContainsFunc(allMembers(u), func(m debuginfo.Member) bool { return holdsArrayOrUnion(m.Type, depth+1) })
}
