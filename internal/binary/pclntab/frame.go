package pclntab

import (
	"github.com/goprobe/goprobe/internal/ir"
)

// FrameSize returns how far the stack pointer at addr is below its value at f's
// entry.
func (f Func) FrameSize(addr uint64) (int, bool) {
	const funcSP = 16
	size := f.valueAt(f.field(funcSP), addr)
	return size, size >= 0
}

// IsOutermost reports whether f is the first function of a stack.
func (f Func) IsOutermost() bool {
	const flagTopFrame = 1
	return f.flags()>>8&flagTopFrame != 0
}

// SwitchesStack reports whether f sets the stack pointer in a way that
// FrameSize does not describe.
func (f Func) SwitchesStack() bool {
	const flagSPWrite = 2
	return f.flags()>>8&flagSPWrite != 0
}

// Frames returns the functions at addr, innermost first, with Addr unset.
func (f Func) Frames(addr uint64) []ir.Frame {
	var frames []ir.Frame
	add := func(name []byte) {
		file, line := f.Position(addr)
		frames = append(frames, ir.Frame{Func: string(name), File: file, Line: line})
	}
	if _, ok := f.inlineTree(); ok && f.table.funcData() != 0 {
		tree := f.treeData(f.table.funcData())
		for index := f.valueAt(f.inlineIndexes(), addr); index >= 0; {
			name, mark, ok := f.call(tree, index)
			if !ok {
				break
			}
			add(textAt(f.table.names, name))
			// A caller comes first in the tree, so this loop ends.
			addr, index = mark, min(f.valueAt(f.inlineIndexes(), mark), index-1)
		}
	}
	add(f.Name())
	return frames
}
