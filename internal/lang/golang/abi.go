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
var shaped = regexp.MustCompile(`\[go\.shape\..*\](\)?\.[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?$`)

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
		if before(f, "go1.20") {
			afterReceiver = 0
		}
		layout.Params = slices.Insert(layout.Params, afterReceiver, lang.Slot{})
	}
	convention := f.Convention().Convention
	args, results := f.ArgAllocator(convention), f.ArgAllocator(convention)
	known := passAll(args, layout.Params, true)
	results.Stack = lang.RoundUp(args.Stack, f.WordSize())
	passAll(results, layout.Results, known)
	// With no register to spare, a small blank parameter can push another onto the stack unseen.
	full := len(args.Ints) == 0 && len(convention.Args) > 0
	if before(f, "go1.22") && !fn.Inlined() && (full || !listsAll(f, fn, layout, results.Stack)) {
		// The results in registers do not depend on the parameters.
		for i := range layout.Params {
			layout.Params[i].Location = lang.Nowhere(lang.NotPlaced)
		}
		for i, s := range layout.Results {
			if s.Location.Kind == debuginfo.Memory {
				layout.Results[i].Location = lang.Nowhere(lang.NotPlaced)
			}
		}
	}
	for i, s := range layout.Params {
		// One that hides in padding moves only small neighbours, which DWARF must then vouch for.
		if s.Variable != nil && s.Location.Kind == debuginfo.Memory && before(f, "go1.22") && f.AlignOf(s.Type, f.WordSize()) < f.WordSize() &&
			fn.ScopeAt(fn.Entry, 0).Locate(s.Variable).Kind == debuginfo.Unavailable {
			layout.Params[i].Location = lang.Nowhere(lang.NotPlaced)
		}
	}
	return layout
}

// listsAll reports whether a layout accounts for all the parameters. Before Go 1.22
// DWARF leaves out those that are blank or unnamed, but they are passed all the
// same. stack is the bytes that the layout puts there.
func listsAll(f *lang.Frame, fn *debuginfo.Function, layout *lang.Call, stack int64) bool {
	spills := &lang.Allocator{Frame: f, Stack: lang.RoundUp(stack, f.WordSize())}
	for _, s := range layout.Params {
		switch {
		case s.Type == nil && len(f.Convention().Args) > 0:
			spills.Push(f.WordSize(), f.WordSize())
		case s.Type != nil && s.Location.Kind != debuginfo.Memory:
			spills.Push(max(f.SizeOf(s.Type), 0), f.AlignOf(s.Type, f.WordSize()))
		}
	}
	// A small one can hide in padding, and then only moves those after it.
	entry := fn.ScopeAt(fn.Entry, 0)
	size, ok := argsSize(f, fn)
	return ok && size == lang.RoundUp(spills.Stack, f.WordSize()) &&
		!f.Disputed(layout, func(v *debuginfo.Variable) debuginfo.Location { return described(f, entry, v) })
}

func argsSize(f *lang.Frame, fn *debuginfo.Function) (int64, bool) {
	record, ok := tableFunc(f, fn.Entry)
	return lang.RoundUp(record.ArgsSize(), f.WordSize()), ok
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
