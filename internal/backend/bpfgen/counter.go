package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
)

// Counters count per CPU, since an array refuses inherited events. At each
// context switch the change goes to the thread that ran, so a thread's count
// is its total plus the change since its CPU's last switch.

// The value of cpusMap: a count of switches, then the readings at the last.
const (
	cpuSwitchesAt = 0
	cpuReadingsAt = 8
)

// counterTries bounds the attempts at a reading that no switch interrupts.
const counterTries = 4

// taskDead is the state in which a thread leaves its CPU for the last time.
const taskDead = 0x80

// readCounter puts this CPU's reading of a counter at base+at.
func (e *emitter) readCounter(index int, base asm.Register, at int, fault string) {
	e.emit(asm.FnGetSmpProcessorId.Call())
	e.address(asm.R2, asm.R0, (e.Rows+index)*e.CPUs)
	if e.BareCounters {
		const maxErrno = 4095
		e.emit(mapPointer(asm.R1, EventsMap), asm.FnPerfEventRead.Call(), asm.JGE.Imm(asm.R0, -maxErrno, fault), store(base, at, asm.R0))
		e.clear(base, at+8, hit.CounterSize-8)
		return
	}
	e.address(asm.R3, base, at)
	e.emit(
		mapPointer(asm.R1, EventsMap), asm.Mov.Imm(asm.R4, hit.CounterSize),
		asm.FnPerfEventReadValue.Call(), asm.JNE.Imm(asm.R0, 0, fault),
	)
}

// cpuState points R9 at this CPU's element of cpusMap.
func (e *emitter) cpuState(missing string) {
	e.emit(asm.StoreImm(asm.RFP, wordVar, 0, asm.Word))
	e.lookup(cpusMap, wordVar, missing)
	e.emit(asm.Mov.Reg(asm.R9, asm.R0), asm.FnGetCurrentTask.Call(), setVar(taskVar, asm.R0))
}

// counters puts the thread's counts in the record, if it has a place for them.
func (e *emitter) counters(status int) {
	if status == 0 {
		return
	}
	readings, size := status+8, len(e.Plan.Counters)*hit.CounterSize
	done, good := e.label("after_counters"), e.label("counted")
	combine := func(op asm.ALUOp, base asm.Register, at int) {
		for i := 0; i < size; i += 8 {
			e.emit(load(asm.R1, rRecord, readings+i), load(asm.R2, base, at+i), op.Reg(asm.R1, asm.R2), store(rRecord, readings+i, asm.R1))
		}
	}
	e.emit(load(asm.R1, rControl, uncountedAt), asm.JNE.Imm(asm.R1, 0, done))
	e.cpuState(done)
	for range counterTries {
		fresh := e.label("new_thread")
		e.emit(load(asm.R1, asm.R9, cpuSwitchesAt), store(rRecord, switchesAt, asm.R1))
		for i := range e.Plan.Counters {
			e.readCounter(i, rRecord, readings+i*hit.CounterSize, done)
		}
		combine(asm.Sub, asm.R9, cpuReadingsAt)
		e.lookup(threadsMap, taskVar, fresh)
		combine(asm.Add, asm.R0, 0)
		e.mark(fresh)
		e.emit(load(asm.R1, asm.R9, cpuSwitchesAt), load(asm.R2, rRecord, switchesAt), asm.JEq.Reg(asm.R1, asm.R2, good))
	}
	e.jump(done)
	e.mark(good)
	e.setStatus(status, hit.Read)
	e.mark(done)
}

// delta leaves in R0 a counter's change since the entry.
func (f *fetcher) delta(index int, unknown string) {
	before := f.entry.Counters
	after := hit.HeaderSize + f.entry.Size // a site's counters follow its entry
	f.unlessRead(before, unknown)
	f.unlessRead(after, unknown)
	f.emit(
		asm.FnGetCurrentPidTgid.Call(), load(asm.R1, rRecord, hit.EntryThreadAt), asm.JNE.Reg(asm.R0, asm.R1, unknown),
		load(asm.R0, rRecord, after+8+index*hit.CounterSize),
		load(asm.R1, rRecord, before+8+index*hit.CounterSize), asm.Sub.Reg(asm.R0, asm.R1),
	)
}

// onSwitch credits the thread that is leaving the CPU.
func (e *emitter) onSwitch() {
	const (
		stateArg = 3 * 8
		reading  = firstTemp - hit.CounterSize
	)
	known, uncounted := e.label("known"), e.label("uncounted")
	e.cpuState(exitLabel)
	e.increment(asm.R9, cpuSwitchesAt)
	e.onMap(asm.FnMapLookupElem, threadsMap, taskVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, known), mapValue(asm.R3, zeroMap), asm.Mov.Imm(asm.R4, 0))
	e.onMap(asm.FnMapUpdateElem, threadsMap, taskVar)
	e.lookup(threadsMap, taskVar, uncounted)
	e.mark(known)
	e.emit(asm.Mov.Reg(rRecord, asm.R0))
	for i := range e.Plan.Counters {
		e.readCounter(i, asm.RFP, reading, uncounted)
		if !e.BareCounters {
			// The counter of a CPU that has been offline still reads, but stands still.
			e.emit(load(asm.R1, asm.RFP, reading+8), load(asm.R2, asm.R9, cpuReadingsAt+i*hit.CounterSize+8), asm.JEq.Reg(asm.R1, asm.R2, uncounted))
		}
		for field := 0; field < hit.CounterSize; field += 8 {
			at := i*hit.CounterSize + field
			e.emit(
				load(asm.R1, asm.RFP, reading+field), load(asm.R2, asm.R9, cpuReadingsAt+at), store(asm.R9, cpuReadingsAt+at, asm.R1),
				asm.Sub.Reg(asm.R1, asm.R2), load(asm.R2, rRecord, at), asm.Add.Reg(asm.R1, asm.R2), store(rRecord, at, asm.R1),
			)
		}
	}
	e.emit(load(asm.R1, rContext, stateArg), asm.And.Imm(asm.R1, taskDead), asm.JEq.Imm(asm.R1, 0, exitLabel))
	e.onMap(asm.FnMapDeleteElem, threadsMap, taskVar)
	e.jump(exitLabel)
	e.mark(uncounted)
	e.increment(rControl, uncountedAt)
}
