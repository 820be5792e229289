package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// Values and filters are lowered to steps, which work on the slots of a frame.
// The steps of a value with a fixed shape become straight BPF. Those of a loop
// or a type go into a table, and the machine runs them from there, so that the
// verifier's work does not grow with a value's depth, length or cycles.

// slot is a word of the frame. Frames are in the scratch memory, which the
// verifier does not track: the paths through a program then merge.
type slot uint8

// The first slots of a frame. Only a type's has more than zeroSlot.
const (
	zeroSlot slot = iota
	// blockSlot is where the object's block is, or 0 if there was no room.
	blockSlot
	addressSlot
	lengthSlot
	firstFree
)

// operand is the number in a slot, plus a constant.
type operand struct {
	slot slot
	n    int64
}

func constant(n int64) operand { return operand{n: n} }

// opcode says what a step does. A is its slot a, and B its operand b.
type opcode uint8

const (
	// opCompute sets dst to A alu B. A division by zero goes to the target.
	opCompute opcode = iota
	// opMove sets dst to B.
	opMove
	// opIf goes to the target if A test B.
	opIf
	opJump
	// opLoad sets dst to the traced program's bytes at B, or goes to the target.
	opLoad
	// opPeek sets dst to the record's bytes at A+at, and opPoke sets them to B.
	opPeek
	opPoke
	// opKeep makes B the value of the cell at A+at, and marks it as read.
	opKeep
	// opCString and opString append up to room bytes of the text at B, for the
	// cell at A+at, or go to the target. opString has the length in dst.
	opCString
	opString

	// Only the machine runs these.

	// opBlock sets dst to a new block of room bytes, or goes to the target.
	opBlock
	// opCall reads the object at A as type b.n, in a frame that starts at dst.
	// If counted, it goes to the target instead in a cycle, or at room levels deep.
	opCall
	// opReturn ends a type, and opStop the machine's run.
	opReturn
	opStop
	// opForget makes the loads that follow read memory afresh.
	opForget
	// opEnter stands in the table for a step of a routine that was compiled.
	opEnter

	// Only straight code has these.

	// opLeaf sets dst to the step's leaf, and opMeasure to its measure, which
	// goes to the target if that is unknown.
	opLeaf
	opMeasure
	// opComm is opCString for the thread's name.
	opComm
	// opRun runs the machine from step b.n.
	opRun
)

// form is the part of a step that decides which instructions it takes.
type form struct {
	op   opcode
	alu  ir.Op
	test asm.JumpOp
	// size is the bytes of a number.
	size int
	// signed extends a kept number by its sign. exact marks a C string whose
	// array ends at room, and counted a call that is a level.
	signed, exact, counted bool
	// routine and entry say which step opEnter stands for.
	routine *routine
	entry   int
}

// label is a place among the steps. Labels count from 1.
type label int

type step struct {
	form
	dst, a           slot
	b                operand
	at, status, room int
	target           label
	// marks are the labels that are at this step.
	marks []label

	leaf    *ir.Expr
	measure *ir.Value
}
