package bpfgen

import (
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
)

func (e *emitter) comm() {
	e.address(asm.R1, rRecord, hit.CommAt)
	e.emit(asm.Mov.Imm(asm.R2, hit.CommSize), asm.FnGetCurrentComm.Call())
}

// eachActiveRow runs body for the rows that have a reader.
func (e *emitter) eachActiveRow(body func(row int, next string)) {
	for row := range e.Rows {
		next := e.label("next_row")
		e.emit(load(asm.R1, rControl, activeAt), asm.And.Imm(asm.R1, 1<<row), asm.JEq.Imm(asm.R1, 0, next))
		body(row, next)
		e.mark(next)
	}
}

// output offers the record to every reader, and to the backlog if none takes it.
func (e *emitter) output() {
	if !e.isMarked() { // a tree needs only its root's
		e.comm()
	}
	e.emit(
		load32(asm.R1, asm.RFP, pidVar), store32(rRecord, hit.PIDAt, asm.R1),
		load32(asm.R1, asm.RFP, tidVar), store32(rRecord, hit.TIDAt, asm.R1),
		load32(asm.R1, asm.RFP, pointVar), store32(rRecord, hit.SiteAt, asm.R1),
		asm.FnGetSmpProcessorId.Call(), asm.Mov.Reg(asm.R9, asm.R0),
		asm.StoreMem(rRecord, hit.CPUAt, asm.R0, asm.Half), asm.StoreImm(rRecord, hit.RefusedAt, 0, asm.Half),
	)
	e.countHit()
	// The filter is done with its flag, which now says that a row took the hit.
	const takenAt = doubtAt
	e.clear(rRecord, takenAt, 8)
	e.eachActiveRow(func(row int, next string) {
		refused := e.label("refused")
		e.emit(load(asm.R1, rControl, rowAt(row)+rowLostAt), store(rRecord, hit.LostAt, asm.R1))
		e.cursor(asm.R5, 0, refused)
		e.address(asm.R3, asm.R9, row*e.CPUs)
		e.emit(
			asm.Mov.Reg(asm.R1, rContext), mapPointer(asm.R2, EventsMap), asm.Mov.Reg(asm.R4, rRecord),
			asm.FnPerfEventOutput.Call(), asm.JNE.Imm(asm.R0, 0, refused),
		)
		e.setStatus(takenAt, 1)
		e.jump(next)
		e.mark(refused)
		e.increment(rControl, rowAt(row)+rowLostAt)
		e.emit(asm.LoadMem(asm.R1, rRecord, hit.RefusedAt, asm.Half), asm.Or.Imm(asm.R1, 1<<row), asm.StoreMem(rRecord, hit.RefusedAt, asm.R1, asm.Half))
	})
	if e.Backlog == 0 {
		return
	}
	full := e.label("backlog_full")
	e.emit(load(asm.R1, rRecord, takenAt), asm.JNE.Imm(asm.R1, 0, releaseLabel))
	e.emit(load(asm.R1, rControl, droppedAt), store(rRecord, hit.LostAt, asm.R1))
	e.cursor(asm.R3, 0, full)
	e.emit(
		mapPointer(asm.R1, BacklogMap), asm.Mov.Reg(asm.R2, rRecord), asm.Mov.Imm(asm.R4, unix.BPF_RB_NO_WAKEUP),
		asm.FnRingbufOutput.Call(), asm.JEq.Imm(asm.R0, 0, releaseLabel),
	)
	e.mark(full)
	e.increment(rControl, droppedAt)
}

// countHit keeps a total that only shared streams show, so only they pay for it.
func (e *emitter) countHit() {
	if e.Rows > 1 {
		e.increment(rControl, hitsAt)
	}
}

// lose counts a hit for which there will be no record.
func (e *emitter) lose() {
	e.countHit()
	e.eachActiveRow(func(row int, _ string) { e.increment(rControl, rowAt(row)+rowLostAt) })
	if e.Summary || e.Backlog > 0 {
		e.increment(rControl, droppedAt)
	}
}
