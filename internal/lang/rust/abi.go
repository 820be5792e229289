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

// Layout follows what rustc does, for Rust promises no convention. What could
// differ between releases, or under extern "C", is left unplaced.
func (Language) Layout(f *lang.Frame, fn *debuginfo.Function) *lang.Call {
	layout, args, known := &lang.Call{}, f.ArgAllocator(f.Arch.C), !fn.IsClosure() // whose first parameter may be left out
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void && t.Size() != 0 {
		result := lang.Slot{Type: t, Location: placeResult(f, fn, t, args)}
		if result.Location.Cause == lang.NotPlaced {
			leaves, _ := f.Leaves(t)
			known = known && t.Size() <= f.WordSize() && f.Arch.Name != ir.I386 && !slices.ContainsFunc(leaves, isUnaligned)
		}
		layout.Results = []lang.Slot{result}
	}
	for _, v := range fn.Params() {
		param := lang.Slot{Variable: v, Type: v.Type, Location: lang.Nowhere(lang.NotPlaced)}
		r := classifierFor(f, fn).of(v.Type)
		if known = known && r.form == scalars && fitRegisters(f, r.leaves) && !differsInC(f, fn, v.Type, r.leaves); known {
			if param.Location, known = args.InRegisters(r.leaves); !known {
				param.Location = lang.Nowhere(lang.NotPlaced)
			}
		}
		layout.Params = append(layout.Params, param)
	}
	return layout
}

func fitRegisters(f *lang.Frame, leaves []lang.Leaf) bool {
	return !slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return l.Size > f.WordSize() || l.IsFloat() && f.Arch.Name == ir.I386 })
}

func placeResult(f *lang.Frame, fn *debuginfo.Function, t *debuginfo.Type, args *lang.Allocator) debuginfo.Location {
	classes, size, word := classifierFor(f, fn), t.Size(), f.WordSize()
	r := classes.of(t)
	leaves, flat := f.Leaves(t)
	isWide := func(l lang.Leaf) bool { return l.Size > word }
	switch {
	case r.form == scalars && fitRegisters(f, r.leaves) && (!differsInC(f, fn, t, r.leaves) || returnsPair(fn, r.leaves)):
		results := lang.Allocator{Frame: f, Ints: f.Arch.C.Results, Floats: len(r.leaves)}
		loc, _ := results.InRegisters(r.leaves)
		return loc
	case size > 4*word || size > 2*word && flat && !slices.ContainsFunc(leaves, isWide):
		return c.ResultInMemory(f, args)
	case r.form != bytes || f.Arch.Name == ir.I386 || !flat:
	case size <= word && (isNative(fn, t) || slices.ContainsFunc(leaves, isInteger) && !slices.ContainsFunc(leaves, isUnaligned)):
		return lang.ValueOf(ir.Reg(f.Arch.C.Results[0])) // C does the same, unless it holds only floats
	case size > word && classes.minor >= firstWithoutWideResults && (isNative(fn, t) || startsWithHiddenPointer(f, fn)):
		return c.ResultInMemory(f, args)
	}
	return lang.Nowhere(lang.NotPlaced)
}

func isInteger(l lang.Leaf) bool { return !l.IsFloat() }

// startsWithHiddenPointer reports whether DWARF has a first parameter of one word
// arrive in the second register, on x86-64.
func startsWithHiddenPointer(f *lang.Frame, fn *debuginfo.Function) bool {
	params := fn.Params()
	if f.Arch.Name != ir.AMD64 || len(params) == 0 || !lang.IsInteger(params[0].Type.Underlying()) || params[0].Type.Size() > f.WordSize() {
		return false
	}
	loc := fn.ScopeAt(fn.Entry, 0).Locate(params[0])
	return loc.Kind == debuginfo.Value && loc.X.Reg == f.Arch.C.Args[1]
}

func isUnaligned(l lang.Leaf) bool { return l.Offset%l.Size != 0 }

// builtIn matches the types that nobody passes to C.
var builtIn = regexp.MustCompile(`^([(&*]|(core|alloc|std)::)`)

// isNative reports whether a function that takes or gives t is surely not extern "C":
// t is one that C cannot spell, or its fields are not in the order of repr(C).
func isNative(fn *debuginfo.Function, t *debuginfo.Type) bool {
	u := t.Underlying()
	inOrder := slices.IsSortedFunc(u.Members(), func(a, b debuginfo.Member) int { return cmp.Compare(a.BitOffset, b.BitOffset) })
	return fn.IsClosure() || fn.LinkageName != "" && (builtIn.MatchString(u.Name) || u.Kind == debuginfo.Array || !inOrder)
}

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
