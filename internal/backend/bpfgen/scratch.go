package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
)

// A scratch slot is this prefix and then a record. Offsets are from the record.
const (
	scratchPrefix = 40
	busyAt        = -40
	slotAt        = -32
	// cursorAt is the record's length so far. It and doubtAt live here, not on
	// the stack, because the verifier does not track map memory: the paths
	// through a program then merge instead of multiplying.
	cursorAt = -24
	// doubtAt is set when a filter met an unreadable value.
	doubtAt    = -16
	switchesAt = -8
)

// scratchSize leaves room for the longest record and then a summary's key.
func (c *Config) scratchSize() int {
	return max(c.Plan.Size, hit.HeaderSize+c.Plan.EntrySize) + c.Plan.KeySize
}

// claimScratch points rRecord at memory that no other hit is using. A uprobe
// program can be preempted, so its CPU's own slot may be taken; then it
// borrows a spare.
func (e *emitter) claimScratch(none string) {
	claimed := e.label("claimed")
	e.emit(asm.FnGetSmpProcessorId.Call(), store32(asm.RFP, wordVar, asm.R0))
	e.lookup(scratchMap, wordVar, none)
	e.emit(
		asm.Mov.Imm(asm.R1, 1),
		exchange(asm.Xchg, asm.R0, scratchPrefix+busyAt, asm.R1),
		asm.JEq.Imm(asm.R1, 0, claimed),
	)
	e.onMap(asm.FnMapPopElem, SparesMap, wordVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, none))
	e.lookup(scratchMap, wordVar, none)
	e.mark(claimed)
	e.address(rRecord, asm.R0, scratchPrefix)
	e.emit(load32(asm.R1, asm.RFP, wordVar), store32(rRecord, slotAt, asm.R1))
}

// releaseScratch gives the slot back and exits.
func (e *emitter) releaseScratch() {
	spare := e.label("spare")
	e.emit(load32(asm.R1, rRecord, slotAt), asm.JGE.Imm(asm.R1, int32(e.CPUs), spare))
	e.clear(rRecord, busyAt, 8)
	e.jump(exitLabel)
	e.mark(spare)
	e.emit(store32(asm.RFP, wordVar, asm.R1), asm.Mov.Imm(asm.R3, 0))
	e.onMap(asm.FnMapPushElem, SparesMap, wordVar)
	e.jump(exitLabel)
}

// cursor loads the record's length, having proved that room more bytes fit.
// The plan guarantees it; the check is for the verifier.
func (e *emitter) cursor(dst asm.Register, room int, full string) {
	e.emit(load(dst, rRecord, cursorAt), asm.JGT.Imm(dst, int32(e.Plan.Size-room), full))
}

// exchange is an atomic operation that returns the old value.
func exchange(op asm.AtomicOp, base asm.Register, at int, src asm.Register) asm.Instruction {
	ins := op.Mem(base, src, asm.DWord, int16(at))
	// The kernel takes the operation from the immediate, which ebpf v0.22
	// leaves at zero, an addition, unless it is set here.
	ins.Constant = int64(op >> 8)
	return ins
}
