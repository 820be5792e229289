package fetch

import (
	"regexp"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// goShaped matches the body of a generic function, or of a method of a generic
// type. Group 1 is set for a method.
var goShaped = regexp.MustCompile(`\[go\.shape\..*\](\)?\.[\pL_][\pL\d_]*)?$`)

// goUnshaped matches closures and the compiler's own functions, which take no
// dictionary whatever their names hold.
var goUnshaped = regexp.MustCompile(`^type[:.]|\.(func|gowrap|deferwrap)\d+$`)

// goLayout follows Go's internal ABI (cmd/compile/abi-internal.md), which is
// its stack convention too when there are no registers.
func (f *frame) goLayout(fn *debuginfo.Function) *callLayout {
	layout := &callLayout{}
	for _, v := range fn.Params() {
		list := &layout.params
		if v.Result {
			list = &layout.results
		}
		// The compiler describes some results twice.
		if v.Name == "_" || !slices.ContainsFunc(*list, func(s slot) bool { return s.variable.Name == v.Name }) {
			*list = append(*list, slot{variable: v, typ: v.Type})
		}
	}
	listsDictionary := slices.ContainsFunc(layout.params, func(s slot) bool { return s.variable.Name == ".dict" })
	if m := goShaped.FindStringSubmatch(fn.Name); m != nil && !listsDictionary && !goUnshaped.MatchString(fn.Name) {
		afterReceiver := min(len(m[1]), len(layout.params), 1)
		layout.params = slices.Insert(layout.params, afterReceiver, slot{})
	}
	a := f.argAllocator()
	known := a.passAllGo(layout.params, true)
	results := f.argAllocator()
	results.stack = roundUp(a.stack, f.wordSize())
	results.passAllGo(layout.results, known)
	return layout
}

// passAllGo places values in order. After one of unknown size, none is placed.
func (a *allocator) passAllGo(slots []slot, known bool) bool {
	for i := range slots {
		s := &slots[i]
		switch {
		case s.typ == nil:
			a.pointer()
		case known && a.sizeOf(s.typ) >= 0:
			s.loc = a.passGo(s.typ)
		default:
			s.loc, known = nowhere(notPlaced), false
		}
	}
	return known
}

func (a *allocator) passGo(t *debuginfo.Type) debuginfo.Location {
	leaves, ok := a.leaves(t)
	if ok && len(leaves) > 0 && !slices.ContainsFunc(leaves, func(l leaf) bool { return l.inArray }) {
		if loc, ok := a.inRegisters(leaves); ok {
			return loc
		}
	}
	return a.push(a.sizeOf(t), a.alignOf(t, a.wordSize()))
}
