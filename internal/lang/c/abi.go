package c

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// passing is how C's calling convention treats a type.
type passing int

const (
	// unclassified leaves this value, and any parameter after it, unplaced.
	unclassified passing = iota
	// byWords is in registers while they last, and then on the stack.
	byWords
	// byStack is a parameter on the stack, or a result behind a hidden pointer.
	byStack
	// byPointer is behind a hidden pointer either way.
	byPointer
	// byX87 is a parameter on the stack, or a result in the x87's registers.
	byX87
)

// Layout follows the function's convention.
func (Language) Layout(f *lang.Frame, fn *debuginfo.Function) *lang.Call {
	if isWin64(f) {
		return win64Layout(f, fn, false)
	}
	return platformLayout(f, fn)
}

// platformLayout follows the System V psABIs for x86 and the AAPCS64 for arm64.
func platformLayout(f *lang.Frame, fn *debuginfo.Function) *lang.Call {
	layout, args, known := &lang.Call{}, f.ArgAllocator(f.Arch.C), true
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void {
		result := lang.Slot{Type: t, Location: lang.Nowhere(lang.NotPlaced)}
		switch how, words := classify(f, t); how {
		case byWords:
			results := lang.Allocator{Frame: f, Ints: f.Arch.C.Results, Floats: len(words)}
			result.Location, _ = results.InRegisters(words)
		case byX87:
			result.Location = lang.Nowhere(lang.InX87)
		case byStack, byPointer:
			result.Location = ResultInMemory(f, args)
		case unclassified:
			known = f.Arch.C.IndirectResult != ""
		}
		layout.Results = []lang.Slot{result}
	}
	for i, v := range fn.Params() {
		// A constructor lists hidden parameters that only some of its forms take.
		known = known && (i == 0 || !v.Artificial)
		param := lang.Slot{Variable: v, Type: v.Type, Location: lang.Nowhere(lang.NotPlaced)}
		if known {
			param.Location = pass(args, v.Type)
			known = param.Location.Cause != lang.NotPlaced
		}
		layout.Params = append(layout.Params, param)
	}
	if known {
		checkWhole(fn, layout, args)
	}
	return layout
}

// checkWhole unplaces the parameters if the function takes more than args gave out,
// since the one that DWARF lacks may come before any of them.
func checkWhole(fn *debuginfo.Function, layout *lang.Call, args *lang.Allocator) {
	if !fn.TakesMore(args.Ints, args.Next()) {
		return
	}
	for i := range layout.Params {
		if !layout.Params[i].Variable.Artificial {
			layout.Params[i].Location = lang.Nowhere(lang.NotPlaced)
		}
	}
}

// ResultInMemory takes the hidden pointer to a result from args, and returns
// where the result is at a return.
func ResultInMemory(f *lang.Frame, args *lang.Allocator) debuginfo.Location {
	// LLVM may turn a private function's hidden pointer into a plain argument.
	changeable := !builtByGCC(f) && f.IsPrivate() && !f.IsUnoptimised()
	var atEntry *ir.Expr
	if register := f.Arch.C.IndirectResult; register != "" {
		atEntry = ir.Reg(register)
	} else {
		atEntry = args.Pointer().X
	}
	switch {
	case f.Arch.Name != ir.ARM64 && !changeable:
		return lang.MemoryAt(ir.Reg(f.Arch.C.Results[0]))
	case f.Entered != nil && f.Entered.Kind == lang.Entry && (f.Arch.Name == ir.AMD64 || !changeable) && !cloneSuffix.MatchString(f.Symbol):
		return lang.MemoryAt(ir.Entry(atEntry))
	default:
		return lang.Nowhere("returned in memory, and its address is not kept")
	}
}

func pass(a *lang.Allocator, t *debuginfo.Type) debuginfo.Location {
	most := map[ir.Arch]int64{ir.AMD64: 64, ir.ARM64: 16, ir.I386: 4}[a.Arch.Name]
	align := max(a.AlignOf(t, most), a.WordSize())
	switch how, words := classify(a.Frame, t); how {
	case unclassified:
		return lang.Nowhere(lang.NotPlaced)
	case byPointer:
		return a.Pointer()
	case byWords:
		if a.Arch.Name != ir.ARM64 {
			if loc, ok := a.InRegisters(words); ok {
				return loc
			}
			break
		}
		// arm64 starts a 16-byte value at an even register, and once it has
		// run out of one sort of register it never goes back.
		floats := len(words) > 0 && words[0].IsFloat()
		if align == 16 && !floats && len(a.Ints)%2 == 1 {
			a.Ints = a.Ints[1:]
		}
		if loc, ok := a.InRegisters(words); ok {
			return loc
		}
		if floats {
			a.Floats = 0
		} else {
			a.Ints = nil
		}
	case byStack, byX87:
	}
	return a.Push(lang.RoundUp(t.Size(), a.WordSize()), align)
}

// classify says how t is passed and, for byWords, what each register holds.
func classify(f *lang.Frame, t *debuginfo.Type) (passing, []lang.Leaf) {
	u, size := t.Underlying(), t.Size()
	switch {
	case u.PassedByReference() || u.Incomplete() && f.Meaning(lang.Object{Type: t}).Sequence != nil:
		return byPointer, nil
	case size < 0 || u.Vector || u.Incomplete():
		return unclassified, nil
	case u.Kind == debuginfo.Union && size == f.WordSize() && len(u.Members()) == 0:
		return byWords, lang.IntegerWords(size, size) // gcc lists no members of a transparent union
	case f.Arch.Name == ir.I386:
		return classifyI386(u, size)
	case f.Arch.Name == ir.ARM64:
		return classifyARM64(f, u, size)
	default:
		return classifyAMD64(f, u, size)
	}
}

func classifyI386(t *debuginfo.Type, size int64) (passing, []lang.Leaf) {
	switch {
	case t.Kind == debuginfo.Float && size < 16:
		return byX87, nil
	case lang.IsRecord(t) && len(t.Members()) > 0:
		return byStack, nil
	case lang.IsInteger(t) && size <= 8 && t.Kind != debuginfo.MemberPointer:
		return byWords, lang.IntegerWords(size, 4)
	default:
		return unclassified, nil
	}
}

func classifyARM64(f *lang.Frame, t *debuginfo.Type, size int64) (passing, []lang.Leaf) {
	const largestFloats = 4 * 16
	leaves, ok := f.Leaves(t)
	if !ok && size <= largestFloats || ok && len(leaves) == 0 {
		return unclassified, nil
	}
	// Up to four floats of one size go in vector registers.
	if ok && !slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return !l.IsFloat() || l.Size != leaves[0].Size }) {
		slices.SortFunc(leaves, func(a, b lang.Leaf) int { return int(a.Offset - b.Offset) })
		if leaves = slices.CompactFunc(leaves, func(a, b lang.Leaf) bool { return a.Offset == b.Offset }); len(leaves) <= 4 &&
			int64(len(leaves))*leaves[0].Size == size {
			return byWords, leaves
		}
	}
	if size > 16 {
		return byPointer, nil
	}
	return byWords, lang.IntegerWords(size, 8)
}

func classifyAMD64(f *lang.Frame, t *debuginfo.Type, size int64) (passing, []lang.Leaf) {
	const largestVector = 64
	leaves, ok := f.Leaves(t)
	isX87 := func(l lang.Leaf) bool {
		return l.IsFloat() && l.Size > 8 && strings.Contains(l.Type.Name, "long double")
	}
	switch {
	case !ok && size <= largestVector:
		return unclassified, nil
	case ok && len(leaves) > 0 && isX87(leaves[0]) && (len(leaves) == 1 || t.Kind == debuginfo.Complex):
		return byX87, nil
	case size > 16 && t.Kind != debuginfo.Complex:
		return byStack, nil
	case slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return l.IsFloat() && l.Size > 8 }):
		return unclassified, nil
	case slices.ContainsFunc(leaves, func(l lang.Leaf) bool { return !l.Bitfield && l.Offset%min(l.Size, 8) != 0 }):
		return byStack, nil
	}
	// Each eightbyte takes an integer register unless it holds only floats.
	var words []lang.Leaf
	for _, word := range lang.IntegerWords(size, 8) {
		word.Type = nil
		for _, l := range leaves {
			if l.Offset < word.Offset+8 && word.Offset < l.Offset+l.Size && (word.Type == nil || !l.IsFloat()) {
				word.Type = l.Type
			}
		}
		if word.Type != nil {
			words = append(words, word)
		}
	}
	return byWords, words
}
