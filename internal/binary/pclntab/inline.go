package pclntab

import (
	"bytes"
	"iter"
	"math"
	"slices"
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
	wanted, offset := map[uint32]bool{}, 0
	for name := range t.Names() {
		if match(name) {
			wanted[uint32(offset)] = true
		}
		offset += len(name) + 1
	}
	if t.funcData() == 0 {
		return nil, false
	}
	var copies []Inlined
	for i := 0; i < t.count && len(wanted) > 0; i++ {
		if fn := t.Func(i); fn.mayInline(wanted) {
			copies = append(copies, fn.inlined(func(name uint32) bool { return wanted[name] })...)
		}
	}
	return copies, true
}

// Inlined returns all the copies in f.
func (f Func) Inlined() []Inlined {
	if _, ok := f.inlineTree(); !ok || f.table.funcData() == 0 {
		return nil
	}
	return f.inlined(func(uint32) bool { return true })
}

func (f Func) mayInline(wanted map[uint32]bool) bool {
	if _, ok := f.inlineTree(); !ok {
		return false
	}
	last := -1
	for _, index := range f.steps(f.inlineIndexes()) {
		last = max(last, index)
	}
	tree := f.treeData(f.table.funcData())
	for index := 0; index <= last && uint64(index) < f.End-f.Entry; index++ {
		if name, _, ok := f.call(tree, index); ok && wanted[name] {
			return true
		}
	}
	return false
}

func (f Func) inlined(wanted func(name uint32) bool) []Inlined {
	tree := f.treeData(f.table.funcData())
	var copies []Inlined
	place, parents := map[int]int{}, map[int]int{}
	for r, index := range f.steps(f.inlineIndexes()) {
		for innermost := true; index >= 0; innermost = false {
			name, mark, ok := f.call(tree, index)
			if !ok {
				break
			}
			if _, seen := parents[index]; !seen {
				// A caller comes first in the tree, so this loop ends.
				parents[index] = min(f.valueAt(f.inlineIndexes(), mark), index-1)
				if wanted(name) {
					place[index] = len(copies)
					copies = append(copies, Inlined{Name: string(textAt(f.table.names, name)), Host: f, Mark: mark, Line: f.startLine(tree, index)})
				}
			}
			if i, ok := place[index]; ok {
				copies[i].Ranges = extend(copies[i].Ranges, r)
				if innermost && copies[i].Own == 0 {
					copies[i].Own = r.Start
				}
			}
			index = parents[index]
		}
	}
	return copies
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
