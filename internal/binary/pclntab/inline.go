package pclntab

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sort"
)

// Inlined is a copy of a function inside another.
type Inlined struct {
	Name string
	Host Func
	// Ranges is its code in order of address, with what was inlined into it.
	Ranges []Range
	// Mark is an instruction of the caller, on the line of the call.
	Mark uint64
	// Own is its first instruction that is not from a further inlined call, or 0.
	Own uint64
	// Line is where the function is declared, or 0 before Go 1.20.
	Line int
}

// Holds reports whether addr is in the copy's code.
func (c *Inlined) Holds(addr uint64) bool {
	return slices.ContainsFunc(c.Ranges, func(r Range) bool { return r.Start <= addr && addr < r.End })
}

// Names yields the name of every function, those that were only ever inlined
// too. The slices point into the file.
func (t *Table) Names() iter.Seq[[]byte] {
	return bytes.SplitSeq(bytes.TrimRight(t.names, "\x00"), []byte{0})
}

// InlinedCopies returns the copies of the functions whose names match. It
// reports false if the file's inline trees cannot be found.
func (t *Table) InlinedCopies(match func(name []byte) bool) ([]Inlined, bool) {
	wanted, offset, some := make([]bool, len(t.names)+1), 0, false
	for name := range t.Names() {
		wanted[offset] = match(name)
		some = some || wanted[offset]
		offset += len(name) + 1
	}
	if t.funcData() == 0 {
		return nil, false
	}
	var copies [][]Inlined
	var room inlineRoom
	isWanted := func(name uint32) bool { return uint64(name) < uint64(len(wanted)) && wanted[name] }
	for i := 0; i < t.count && some; i++ {
		copies = append(copies, t.Func(i).inlined(isWanted, &room))
	}
	return slices.Concat(copies...), true
}

// Inlined returns all the copies in f.
func (f Func) Inlined() []Inlined {
	if f.table.funcData() == 0 {
		return nil
	}
	return f.inlined(func(uint32) bool { return true }, &inlineRoom{})
}

// inlineRoom is memory that serves one function after another.
type inlineRoom struct {
	runs   []inlineRun
	calls  []inlineCall
	copies []Inlined
}

// inlineRun is code whose innermost call has an index in the tree, or -1.
type inlineRun struct {
	Range
	index int
}

// inlineCall places a call of the tree: parent is its caller's index, and copy its
// own among those wanted. Each is -1 for none.
type inlineCall struct {
	seen         bool
	parent, copy int
}

func (f Func) inlined(wanted func(name uint32) bool, room *inlineRoom) []Inlined {
	if _, ok := f.inlineTree(); !ok {
		return nil
	}
	runs, last := room.runs[:0], -1
	for r, index := range f.steps(f.inlineIndexes()) {
		runs, last = append(runs, inlineRun{r, index}), max(last, index)
	}
	room.runs = runs
	tree := f.treeData(f.table.funcData())
	calls, some := room.calls[:0], false
	for index := 0; index <= last && uint64(index) < f.End-f.Entry; index++ {
		name, _, ok := f.call(tree, index)
		if !ok {
			break
		}
		calls, some = append(calls, inlineCall{parent: -1, copy: -1}), some || wanted(name)
	}
	if room.calls = calls; !some {
		return nil
	}
	copies := room.copies[:0]
	for _, run := range runs {
		for index := run.index; index >= 0 && index < len(calls); index = calls[index].parent {
			call := &calls[index]
			if !call.seen {
				name, mark, _ := f.call(tree, index)
				// A caller comes first in the tree, so this loop ends.
				call.seen, call.parent = true, min(indexAt(runs, mark), index-1)
				if wanted(name) {
					call.copy = len(copies)
					copies = append(copies, Inlined{Name: string(textAt(f.table.names, name)), Host: f, Mark: mark, Line: f.startLine(tree, index)})
				}
			}
			if call.copy >= 0 {
				c := &copies[call.copy]
				if c.Ranges = extend(c.Ranges, run.Range); index == run.index && c.Own == 0 {
					c.Own = run.Start
				}
			}
		}
	}
	room.copies = copies
	return slices.Clone(copies)
}

func indexAt(runs []inlineRun, addr uint64) int {
	i := sort.Search(len(runs), func(i int) bool { return runs[i].End > addr })
	if i == len(runs) || addr < runs[i].Start {
		return -1
	}
	return runs[i].index
}

func extend(ranges []Range, r Range) []Range {
	if n := len(ranges); n > 0 && ranges[n-1].End == r.Start {
		ranges[n-1].End = r.End
		return ranges
	}
	return append(ranges, r)
}

// inlineIndexes returns the pc-value table of indexes into the inline tree.
func (f Func) inlineIndexes() uint32 {
	const index = 2 // abi.PCDATA_InlTreeIndex
	return f.pcData(index)
}

// pcData returns one of the function's optional pc-value tables, or 0.
func (f Func) pcData(index uint64) uint32 {
	if uint64(f.field(funcNPCData)) <= index {
		return 0
	}
	return f.field(f.flagsOffset() + 4 + 4*index)
}

// inlineTree returns the tree's offset from moduledata.gofunc.
func (f Func) inlineTree() (uint32, bool) {
	const index = 3 // abi.FUNCDATA_InlTree
	return f.dataOffset(index)
}

// dataOffset returns where one of the function's data is, from moduledata.gofunc.
func (f Func) dataOffset(index uint64) (uint32, bool) {
	offset := f.field(f.flagsOffset() + 4 + 4*(uint64(f.field(funcNPCData))+index))
	return offset, uint64(f.flags()>>24) > index && offset != math.MaxUint32
}

func (f Func) treeData(base uint64) []byte {
	offset, _ := f.inlineTree()
	return f.table.file.Data(base+uint64(offset), math.MaxUint32)
}

// call decodes a runtime.inlinedCall.
func (f Func) call(tree []byte, index int) (name uint32, mark uint64, ok bool) {
	size, nameAt := 16, 4
	if f.table.old {
		size, nameAt = 20, 12
	}
	if index >= len(tree)/size {
		return 0, 0, false
	}
	fields := tree[index*size+nameAt:]
	return order.Uint32(fields), f.Entry + uint64(order.Uint32(fields[4:])), true
}

func (f Func) startLine(tree []byte, index int) int {
	if f.table.old {
		return 0
	}
	return int(uint32At(tree, uint64(16*index+12)))
}
