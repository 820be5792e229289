package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// A scratch slot holds the machine's cache and trail, the frames, this prefix and then a
// record. Offsets are from the record. State lives here, not on the stack,
// because the verifier does not track map memory: the paths through a program
// then merge instead of multiplying.
const (
	scratchPrefix = 128
	// partAt is the slot and then the status of a part of a joined string.
	partAt      = -128
	joinedAt    = -112
	joinStartAt = -104
	busyAt      = -96
	slotAt      = -88
	// cursorAt is the record's length so far, and limitAt is hit.Arena's Limit.
	cursorAt = -80
	limitAt  = -72
	// doubtAt is set when a filter met an unreadable value.
	doubtAt    = -64
	switchesAt = -56
	// biasAt is the run-time address less the link-time address.
	biasAt = -48
	// spareAt is for any emitter that calls no other that uses it.
	spareAt = -40
	// The machine's next step and frame are in bytes. It also counts the objects
	// that it is reading, and those of them that are levels.
	nextStepAt       = -32
	frameAt          = -24
	openAt           = -16
	levelAt          = -8
	machineStateSize = 24
)

const (
	frameSize = 8 << 8
	// touchTries is how many slots the sleepable program tries. It may not use a
	// queue on Linux 6.1, and must not keep the slots of hits while it sleeps.
	touchTries = 8
)

// stackSize is how far past the first frame another may start.
func (c *Config) stackSize() int { return min(len(c.Plan.Tables.Types), 1) * 7 * frameSize }

func (c *Config) framesAt() int { return -scratchPrefix - frameSize - c.stackSize() }
func (c *Config) trailAt() int {
	return c.framesAt() - min(len(c.Plan.Tables.Types), 1)*ir.MaxNesting*trailSize
}

func (c *Config) slotStart() int { return c.trailAt() - c.cacheSize() }

// recordSize is that of the longest record, and of the longest string that the
// verifier cannot tell will not start at its very end.
func (c *Config) recordSize() int {
	return max(c.Plan.Size, c.waitingSize()) + (max(c.Plan.MaxString, hit.CommSize)+hit.StringSlack+7)&^7
}

// scratchSize leaves room for the record, and then a summary's addends and key.
func (c *Config) scratchSize() int {
	return c.recordSize() + len(c.Plan.Tallies)*addendSize + c.Plan.KeySize
}

// slots names the program's map of scratch slots.
func (e *emitter) slots() string {
	if e.touching {
		return touchMap
	}
	return scratchMap
}

// claimScratch points rRecord at memory that no other hit is using. A uprobe
// program can be preempted, so its CPU's own slot may be taken; then it
// borrows a spare.
func (e *emitter) claimScratch(none string) {
	claimed := e.label("claimed")
	try := func() {
		e.lookup(e.slots(), wordVar, none)
		e.emit(asm.Mov.Imm(asm.R1, 1), exchange(asm.Xchg, asm.R0, busyAt-e.slotStart(), asm.R1), asm.JEq.Imm(asm.R1, 0, claimed))
	}
	e.emit(asm.FnGetSmpProcessorId.Call(), store32(asm.RFP, wordVar, asm.R0))
	if e.touching {
		for range touchTries {
			try()
			e.emit(asm.FnGetPrandomU32.Call(), asm.Mod.Imm32(asm.R0, int32(e.CPUs+e.spares())), store32(asm.RFP, wordVar, asm.R0))
		}
		e.jump(none)
	}
	try()
	e.onMap(asm.FnMapPopElem, SparesMap, wordVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, none))
	e.lookup(scratchMap, wordVar, none)
	e.mark(claimed)
	e.address(rRecord, asm.R0, -e.slotStart())
	e.emit(load32(asm.R1, asm.RFP, wordVar), store32(rRecord, slotAt, asm.R1))
}

// releaseScratch gives the slot back and exits.
func (e *emitter) releaseScratch() {
	spare := e.label("spare")
	if !e.touching {
		e.emit(load32(asm.R1, rRecord, slotAt), asm.JGE.Imm(asm.R1, int32(e.CPUs), spare))
	}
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
