package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// The key under which a call's entry waits for its return. Keying by frame
// makes recursion pair up, and lets a new call overwrite one that a longjmp,
// exception or panic abandoned.
const (
	callProcessAt = 0
	callIndexAt   = 4
	callOwnerAt   = 8
	callFrameAt   = 16
	callKeySize   = 24
)

// maxUretprobeDepth is the kernel's MAX_URETPROBE_DEPTH: past it, a thread's
// further returns are skipped without a word.
const maxUretprobeDepth = 64

func (f *fetcher) callKey(call *ir.Call, frame *ir.Expr, fault string) {
	f.lookup(pointsMap, pointVar, fault)
	f.emit(
		load32(asm.R1, asm.R0, pointCallAt), store32(asm.RFP, callKeyVar+callIndexAt, asm.R1),
		asm.FnGetCurrentPidTgid.Call(), setVar(callKeyVar+callOwnerAt, asm.R0),
		asm.RSh.Imm(asm.R0, 32), store32(asm.RFP, callKeyVar+callProcessAt, asm.R0),
	)
	if call.Owner != nil {
		f.expr(call.Owner, fault)
		f.emit(setVar(callKeyVar+callOwnerAt, asm.R0))
	}
	f.expr(frame, fault)
	f.emit(setVar(callKeyVar+callFrameAt, asm.R0))
}

// enter saves what the return sites of a call will want.
func (f *fetcher) enter(call *hit.Call) {
	entry := call.Entry
	if !f.touching {
		f.clearAll(entry.Zero)
		if uses(entry.Cells, func(v *ir.Value) bool { return v.Kind == ir.Comm }) {
			f.comm()
		}
	}
	var cells []*hit.Cell
	for i := range entry.Cells {
		cells = append(cells, &entry.Cells[i])
	}
	f.values(cells)
	if f.touching {
		return
	}
	f.callKey(call.Call, call.EntryFrame, releaseLabel)
	f.emit(asm.FnGetCurrentPidTgid.Call(), store(rRecord, hit.EntryThreadAt, asm.R0))
	// The clocks come last, to leave the reads above out of the call's cost.
	f.counters(entry.Counters)
	f.emit(asm.FnKtimeGetNs.Call(), store(rRecord, hit.EntryTimeAt, asm.R0))
	f.address(asm.R3, rRecord, hit.HeaderSize)
	f.emit(asm.Mov.Imm(asm.R4, 0))
	f.onMap(asm.FnMapUpdateElem, callsMap, callKeyVar)
	// If that failed, an abandoned call at this frame must not stand in.
	f.emit(asm.JEq.Imm(asm.R0, 0, releaseLabel))
	f.onMap(asm.FnMapDeleteElem, callsMap, callKeyVar)
	f.jump(releaseLabel)
}

// recall moves the call's entry into the record, or marks it unseen.
func (f *fetcher) recall(call *ir.Call) {
	unseen, done := f.label("entry_unseen"), f.label("after_entry")
	defer f.mark(done)
	f.callKey(call, call.ReturnFrame, unseen)
	f.lookup(callsMap, callKeyVar, unseen)
	for at := 0; at < f.entry.Size; at += 8 {
		f.emit(load(asm.R1, asm.R0, at), store(rRecord, hit.HeaderSize+at, asm.R1))
	}
	if f.touching {
		f.jump(done)
	}
	// A failed delete means that the element was reused during the copy.
	f.onMap(asm.FnMapDeleteElem, callsMap, callKeyVar)
	f.emit(asm.JEq.Imm(asm.R0, 0, done))
	f.mark(unseen)
	f.clear(rRecord, hit.EntryTimeAt, 16)
	f.clearAll(f.entry.Zero)
}

func (e *emitter) clearAll(extents []hit.Extent) {
	for _, extent := range extents {
		e.clear(rRecord, extent.At, extent.Size)
	}
}

// latency leaves in R0 the time since the entry.
func (e *emitter) latency(unseen string) {
	e.emit(
		load(asm.R1, rRecord, hit.EntryTimeAt), asm.JEq.Imm(asm.R1, 0, unseen),
		load(asm.R0, rRecord, hit.TimeAt), asm.Sub.Reg(asm.R0, asm.R1),
	)
}

// guard counts as lost the return of a call that the kernel will not follow.
func (e *emitter) guard() {
	e.current("task_struct.utask", "uprobe_task.depth")
	e.emit(asm.JLT.Imm(asm.R0, maxUretprobeDepth, releaseLabel))
	e.lose()
	e.jump(releaseLabel)
}
