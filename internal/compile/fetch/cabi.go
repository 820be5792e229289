package fetch

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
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

// cLayout follows the System V psABIs for x86 and the AAPCS64 for arm64.
func (f *frame) cLayout(fn *debuginfo.Function) *callLayout {
	layout, args, known := &callLayout{}, f.argAllocator(), true
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void {
		result := slot{typ: t, loc: nowhere(notPlaced)}
		switch how, words := f.classify(t); how {
		case byWords:
			results := allocator{frame: f, ints: f.arch.C.Results, floats: len(words)}
			result.loc, _ = results.inRegisters(words)
		case byX87:
			result.loc = nowhere(inVector)
		case byStack, byPointer:
			result.loc = f.resultInMemory(args)
		case unclassified:
			known = f.arch.C.IndirectResult != ""
		}
		layout.results = []slot{result}
	}
	for i, v := range fn.Params() {
		// A constructor lists hidden parameters that only some of its forms take.
		known = known && (i == 0 || !v.Artificial)
		param := slot{variable: v, typ: v.Type, loc: nowhere(notPlaced)}
		if known {
			param.loc = args.passC(v.Type)
			known = param.loc.Cause != notPlaced
		}
		layout.params = append(layout.params, param)
	}
	return layout
}

// resultInMemory takes the hidden pointer to a result from args, and returns
// where the result is at a return.
func (f *frame) resultInMemory(args *allocator) debuginfo.Location {
	// LLVM may turn a private function's hidden pointer into a plain argument.
	changeable := !f.builtByGCC() && f.isPrivate() && !f.isUnoptimised()
	var atEntry *ir.Expr
	if register := f.arch.C.IndirectResult; register != "" {
		atEntry = ir.Reg(register)
	} else {
		atEntry = args.pointer().X
	}
	switch {
	case f.Arch != ir.ARM64 && !changeable:
		return memoryAt(ir.Reg(f.arch.C.Results[0]))
	case f.start != nil && f.start.Kind == Entry && (f.Arch == ir.AMD64 || !changeable) && !cloneSuffix.MatchString(f.Symbol):
		return memoryAt(ir.Entry(atEntry))
	default:
		return nowhere("returned in memory, and its address is not kept")
	}
}

func (a *allocator) passC(t *debuginfo.Type) debuginfo.Location {
	most := map[ir.Arch]int64{ir.AMD64: 64, ir.ARM64: 16, ir.I386: 4}[a.Arch]
	align := max(a.alignOf(t, most), a.wordSize())
	switch how, words := a.classify(t); how {
	case unclassified:
		return nowhere(notPlaced)
	case byPointer:
		return a.pointer()
	case byWords:
		if a.Arch != ir.ARM64 {
			if loc, ok := a.inRegisters(words); ok {
				return loc
			}
			break
		}
		// arm64 starts a 16-byte value at an even register, and once it has
		// run out of one sort of register it never goes back.
		floats := len(words) > 0 && words[0].isFloat()
		if align == 16 && !floats && len(a.ints)%2 == 1 {
			a.ints = a.ints[1:]
		}
		if loc, ok := a.inRegisters(words); ok {
			return loc
		}
		if floats {
			a.floats = 0
		} else {
			a.ints = nil
		}
	case byStack, byX87:
	}
	return a.push(roundUp(t.Size(), a.wordSize()), align)
}

// classify says how t is passed and, for byWords, what each register holds.
func (f *frame) classify(t *debuginfo.Type) (passing, []leaf) {
	u, size := t.Underlying(), t.Size()
	switch {
	case u.PassedByReference() || u.Incomplete() && f.cppSequence(object{typ: t}, u) != nil:
		return byPointer, nil
	case size < 0 || u.Vector || u.Incomplete():
		return unclassified, nil
	case f.Arch == ir.I386:
		return classifyI386(u, size)
	case f.Arch == ir.ARM64:
		return f.classifyARM64(u, size)
	default:
		return f.classifyAMD64(u, size)
	}
}

func classifyI386(t *debuginfo.Type, size int64) (passing, []leaf) {
	switch {
	case t.Kind == debuginfo.Float && size < 16:
		return byX87, nil
	case isRecord(t) && len(t.Members()) > 0:
		return byStack, nil
	case isInteger(t) && size <= 8 && t.Kind != debuginfo.MemberPointer:
		return byWords, integerWords(size, 4)
	default:
		return unclassified, nil
	}
}

func (f *frame) classifyARM64(t *debuginfo.Type, size int64) (passing, []leaf) {
	const largestFloats = 4 * 16
	leaves, ok := f.leaves(t)
	if !ok && size <= largestFloats || ok && len(leaves) == 0 {
		return unclassified, nil
	}
	// Up to four floats of one size go in vector registers.
	if ok && !slices.ContainsFunc(leaves, func(l leaf) bool { return !l.isFloat() || l.size != leaves[0].size }) {
		slices.SortFunc(leaves, func(a, b leaf) int { return int(a.offset - b.offset) })
		if leaves = slices.CompactFunc(leaves, func(a, b leaf) bool { return a.offset == b.offset }); len(leaves) <= 4 &&
			int64(len(leaves))*leaves[0].size == size {
			return byWords, leaves
		}
	}
	if size > 16 {
		return byPointer, nil
	}
	return byWords, integerWords(size, 8)
}

func (f *frame) classifyAMD64(t *debuginfo.Type, size int64) (passing, []leaf) {
	const largestVector = 64
	leaves, ok := f.leaves(t)
	isX87 := func(l leaf) bool { return l.isFloat() && l.size > 8 && strings.Contains(l.typ.Name, "long double") }
	switch {
	case !ok && size <= largestVector:
		return unclassified, nil
	case ok && len(leaves) > 0 && isX87(leaves[0]) && (len(leaves) == 1 || t.Kind == debuginfo.Complex):
		return byX87, nil
	case size > 16 && t.Kind != debuginfo.Complex:
		return byStack, nil
	case slices.ContainsFunc(leaves, func(l leaf) bool { return l.isFloat() && l.size > 8 }):
		return unclassified, nil
	case slices.ContainsFunc(leaves, func(l leaf) bool { return !l.bitfield && l.offset%min(l.size, 8) != 0 }):
		return byStack, nil
	}
	// Each eightbyte takes an integer register unless it holds only floats.
	var words []leaf
	for _, word := range integerWords(size, 8) {
		word.typ = nil
		for _, l := range leaves {
			if l.offset < word.offset+8 && word.offset < l.offset+l.size && (word.typ == nil || !l.isFloat()) {
				word.typ = l.typ
			}
		}
		if word.typ != nil {
			words = append(words, word)
		}
	}
	return byWords, words
}
