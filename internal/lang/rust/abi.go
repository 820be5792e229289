package rust

import (
	"cmp"
	"regexp"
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
	layout, args, known := &lang.Call{}, f.ArgAllocator(f.Arch.C), !fn.IsClosure() // whose first parameter may be left out
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void && t.Size() != 0 {
		result := lang.Slot{Type: t, Location: lang.Nowhere(lang.NotPlaced)}
		leaves, flat := f.Leaves(t)
		isWide := func(l lang.Leaf) bool { return l.Size > f.WordSize() }
		if scalars, ok := scalarsOf(f, t); ok && (!differsInC(f, fn, t, scalars) || returnsPair(fn, scalars)) {
			results := lang.Allocator{Frame: f, Ints: f.Arch.C.Results, Floats: len(scalars)}
			result.Location, _ = results.InRegisters(scalars)
		} else if t.Size() > 4*f.WordSize() || t.Size() > 2*f.WordSize() && flat && !slices.ContainsFunc(leaves, isWide) {
			result.Location = c.ResultInMemory(f, args)
		} else {
			known = known && t.Size() <= f.WordSize() && f.Arch.Name != ir.I386 && !slices.ContainsFunc(leaves, isUnaligned)
		}
		layout.Results = []lang.Slot{result}
	}
	for _, v := range fn.Params() {
		param := lang.Slot{Variable: v, Type: v.Type, Location: lang.Nowhere(lang.NotPlaced)}
		scalars, ok := scalarsOf(f, v.Type)
		if known = known && ok && !differsInC(f, fn, v.Type, scalars); known {
			if param.Location, known = args.InRegisters(scalars); !known {
				param.Location = lang.Nowhere(lang.NotPlaced)
			}
		}
		layout.Params = append(layout.Params, param)
	}
	return layout
}

// scalarsOf returns the one or two scalars that t is made of, if it is.
func scalarsOf(f *lang.Frame, t *debuginfo.Type) ([]lang.Leaf, bool) {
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
	// A type that is packed, or aligned beyond its scalars, is passed as plain bytes.
	end, align := int64(0), int64(1)
	for _, l := range leaves {
		if l.Offset != lang.RoundUp(end, l.Size) {
			return nil, false
		}
		end, align = l.Offset+l.Size, max(align, l.Size)
	}
	stated := t.Underlying().Align()
	return leaves, len(leaves) == 0 || len(leaves) <= 2 && t.Size() == lang.RoundUp(end, align) && (stated == 0 || stated == align)
}

func isUnaligned(l lang.Leaf) bool { return l.Offset%l.Size != 0 }

// builtIn matches the types that nobody passes to C.
var builtIn = regexp.MustCompile(`^([(&*]|(core|alloc|std)::)`)

// differsInC reports whether t would be elsewhere if fn were extern "C", which
// neither DWARF nor the symbol tells.
func differsInC(f *lang.Frame, fn *debuginfo.Function, t *debuginfo.Type, scalars []lang.Leaf) bool {
	u := t.Underlying()
	switch {
	case !lang.IsRecord(u) || len(scalars) == 0 || fn.IsClosure() || fn.LinkageName != "" && builtIn.MatchString(u.Name):
		return false
	case f.Arch.Name == ir.I386:
		return true
	case len(scalars) == 1:
		return false
	default:
		return scalars[1].Offset < f.WordSize() || f.Arch.Name == ir.ARM64 && scalars[0].IsFloat() != scalars[1].IsFloat()
	}
}

// returnsPair reports whether fn's code shows that it gives each of two integers a
// register, where C would pack them into one.
func returnsPair(fn *debuginfo.Function, scalars []lang.Leaf) bool {
	if len(scalars) != 2 || slices.ContainsFunc(scalars, lang.Leaf.IsFloat) {
		return false
	}
	code, err := fn.Code()
	return err == nil && code.SetsSecondResult()
}

func holdsArrayOrUnion(t *debuginfo.Type, depth int) bool {
	u := t.Underlying()
	if u.Kind == debuginfo.Array || u.Kind == debuginfo.Union || depth > lang.MaxNesting {
		return true
	}
	return slices.ContainsFunc(lang.AllMembers(u), func(m debuginfo.Member) bool { return holdsArrayOrUnion(m.Type, depth+1) })
}
