package golang

import (
	"regexp"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
)

// Convention is the register ABI, or ABI0 for code that is marked so.
func (Language) Convention(f *lang.Frame) lang.Convention {
	if f.StackABI {
		return lang.Convention{Convention: arch.Convention{StackArgs: f.Arch.Go.StackArgs}}
	}
	return lang.Convention{Convention: f.Arch.Go}
}

// Withheld is false: Go passes every parameter.
func (Language) Withheld(*lang.Frame, *debuginfo.Variable) bool { return false }

// shaped matches the body of a generic function, or of a method of a generic
// type. Group 1 is set for a method.
var shaped = regexp.MustCompile(`\[go\.shape\..*\](\)?\.[\pL_][\pL\d_]*)?$`)

// unshaped matches closures and the compiler's own functions, which take no
// dictionary whatever their names hold.
var unshaped = regexp.MustCompile(`^type[:.]|\.(func|gowrap|deferwrap)\d+$`)

// Layout follows Go's internal ABI (cmd/compile/abi-internal.md), which is
// its stack convention too when there are no registers.
func (Language) Layout(f *lang.Frame, fn *debuginfo.Function) *lang.Call {
	layout := &lang.Call{}
	for _, v := range fn.Params() {
		list := &layout.Params
		if v.Result {
			list = &layout.Results
		}
		// The compiler describes some results twice.
		if v.Name == "_" || !slices.ContainsFunc(*list, func(s lang.Slot) bool { return s.Variable.Name == v.Name }) {
			*list = append(*list, lang.Slot{Variable: v, Type: v.Type})
		}
	}
	listsDictionary := slices.ContainsFunc(layout.Params, func(s lang.Slot) bool { return s.Variable.Name == ".dict" })
	if m := shaped.FindStringSubmatch(fn.Name); m != nil && !listsDictionary && !unshaped.MatchString(fn.Name) {
		afterReceiver := min(len(m[1]), len(layout.Params), 1)
		layout.Params = slices.Insert(layout.Params, afterReceiver, lang.Slot{})
	}
	a := f.ArgAllocator()
	known := passAll(a, layout.Params, true)
	results := f.ArgAllocator()
	results.Stack = lang.RoundUp(a.Stack, f.WordSize())
	passAll(results, layout.Results, known)
	return layout
}

// passAll places values in order. After one of unknown size, none is placed.
func passAll(a *lang.Allocator, slots []lang.Slot, known bool) bool {
	for i := range slots {
		s := &slots[i]
		switch {
		case s.Type == nil:
			a.Pointer()
		case known && a.SizeOf(s.Type) >= 0:
			s.Location = pass(a, s.Type)
		default:
			s.Location, known = lang.Nowhere(lang.NotPlaced), false
		}
	}
	return known
}

func pass(a *lang.Allocator, t *debuginfo.Type) debuginfo.Location {
	leaves, ok := a.Leaves(t)
	if ok && len(leaves) > 0 && !slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return l.InArray }) {
		if loc, ok := a.InRegisters(leaves); ok {
			return loc
		}
	}
	return a.Push(a.SizeOf(t), a.AlignOf(t, a.WordSize()))
}
