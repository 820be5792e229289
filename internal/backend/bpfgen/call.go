package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// maxUretprobeDepth is the kernel's MAX_URETPROBE_DEPTH: past it, a thread's
// further returns are skipped without a word.
const maxUretprobeDepth = 64

func (f *fetcher) callKey(call *ir.Call, frame *ir.Expr, fault string) {
	f.lookup(pointsMap, pointVar, fault)
	f.emit(
		load32(asm.R1, asm.R0, pointCallAt), store32(asm.RFP, callKeyVar+callIndexAt, asm.R1),
		asm.StoreImm(asm.RFP, callKeyVar+callLevelAt, 0, asm.Byte),
		asm.FnGetCurrentPidTgid.Call(), setVar(callKeyVar+callOwnerAt, asm.R0),
		asm.RSh.Imm(asm.R0, 32), store32(asm.RFP, callKeyVar+callProcessAt, asm.R0),
	)
	if call.Owner != nil {
		f.expr(call.Owner, fault)
		f.emit(setVar(callKeyVar+callOwnerAt, asm.R0))
	} else if call.Stacks == ir.SwitchedStacks {
		f.clear(asm.RFP, callKeyVar+callOwnerAt, 8)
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
	if !f.touching {
		f.wait(call)
	}
	if f.Summary && call.Start >= 0 {
		f.file(call.Start)
	}
}

// wait puts the entry in the table of calls.
func (f *fetcher) wait(call *hit.Call) {
	f.callKey(call.Call, call.EntryFrame, releaseLabel)
	f.beginWaiting()
	if f.Plan.Timed || call.Uretprobe != hit.NoUretprobe {
		unknown := f.label("no_return_address")
		f.returnAddress(call.Call, call.EntryFrame, unknown)
		f.emit(store(rRecord, calledFromAt, asm.R0))
		f.mark(unknown)
	}
	// A call that the kernel will not follow is counted by the guard.
	switch call.Uretprobe {
	case hit.UretprobeAtEntry:
		f.uretprobeDepth()
		f.emit(asm.JGE.Imm(asm.R0, maxUretprobeDepth, releaseLabel))
	case hit.UretprobeBeforeEntry:
		followed, doubtful := f.label("followed"), f.label("not_hijacked")
		f.unlessHijacked(doubtful)
		f.jump(followed)
		f.mark(doubtful)
		f.uretprobeDepth()
		f.emit(asm.JGE.Imm(asm.R0, maxUretprobeDepth, releaseLabel))
		f.mark(followed)
	}
	f.displace(call)
	f.startClock(call.Entry)
	f.saveCall(rRecord)
	// If that failed, an abandoned call at this frame must not stand in.
	saved := f.label("saved")
	f.emit(asm.JEq.Imm(asm.R0, 0, saved))
	f.onMap(asm.FnMapDeleteElem, CallsMap, callKeyVar)
	f.jump(releaseLabel)
	f.mark(saved)
}

// startClock comes last in a waiting call, to leave its reads out of its cost.
func (e *emitter) startClock(entry *hit.Entry) {
	e.emit(asm.FnGetCurrentPidTgid.Call(), store(rRecord, hit.EntryThreadAt, asm.R0))
	e.counters(entry.Counters)
	e.emit(asm.FnKtimeGetNs.Call(), store(rRecord, hit.EntryTimeAt, asm.R0))
}

// beginWaiting turns the record's header into that of a waiting call.
func (e *emitter) beginWaiting() {
	e.clear(rRecord, 0, hit.HeaderSize)
	e.emit(
		load32(asm.R1, asm.RFP, pidVar), store32(rRecord, waitingPIDAt, asm.R1),
		load32(asm.R1, asm.RFP, tidVar), store32(rRecord, waitingTIDAt, asm.R1),
	)
}

func (e *emitter) saveCall(from asm.Register) {
	e.emit(asm.Mov.Reg(asm.R3, from), asm.Mov.Imm(asm.R4, 0))
	e.onMap(asm.FnMapUpdateElem, CallsMap, callKeyVar)
}

// displace deals with whatever already waits at a new call's frame. That is
// the same call in a loop, one that led here by tail calls, or an abandoned one.
func (f *fetcher) displace(call *hit.Call) {
	added, done := f.label("added"), f.label("displaced")
	f.lookup(CallsMap, callKeyVar, added)
	f.emit(asm.Mov.Reg(asm.R9, asm.R0))
	if slices.ContainsFunc(call.Steps, func(s ir.Step) bool { return s.Kind == ir.Loops }) {
		other := f.label("other_call")
		f.emit(load32(asm.R1, asm.R9, jumpingAt), asm.JNE.Imm(asm.R1, looping, other), asm.StoreImm(asm.R9, jumpingAt, 0, asm.Word))
		f.jump(releaseLabel)
		f.mark(other)
	}
	if call.Uretprobe.Chains() {
		// A call pushes a true return address, so this one came by a jump.
		abandoned := f.label("abandoned")
		f.unlessHijacked(abandoned)
		f.emit(
			load32(asm.R1, asm.R9, outerAt), asm.Add.Imm(asm.R1, 1), store32(rRecord, outerAt, asm.R1),
			asm.StoreMem(asm.RFP, callKeyVar+callLevelAt, asm.R1, asm.Byte),
		)
		f.saveCall(asm.R9)
		f.emit(asm.StoreImm(asm.RFP, callKeyVar+callLevelAt, 0, asm.Byte))
		f.jump(added)
		f.mark(abandoned)
	}
	if f.Summary && call.Start >= 0 {
		f.takeFiledKey(asm.R9)
		f.abandon(added)
	}
	f.jump(done)
	f.mark(added)
	f.increment(rControl, waitingAt)
	f.mark(done)
}

// file notes, in a waiting call, the summary's key to which it belongs if it
// never ends. A filter that needs the return cannot rule it out.
func (f *fetcher) file(start int) {
	site := &f.Plan.Sites[start]
	l := &site.Layout
	f.begin(l)
	f.readSite(site, start, releaseLabel)
	if f.touching {
		return
	}
	f.lookup(pointsMap, pointVar, releaseLabel)
	f.emit(load32(asm.R1, asm.R0, pointStartAt), store32(asm.RFP, pointVar, asm.R1))
	f.key(l)
	f.lookup(CallsMap, callKeyVar, releaseLabel)
	f.fileIn(asm.R0)
}

// copyWords copies size bytes, a multiple of 8. It uses R1.
func (e *emitter) copyWords(dst asm.Register, to int, src asm.Register, from, size int) {
	for at := 0; at < size; at += 8 {
		e.emit(load(asm.R1, src, from+at), store(dst, to+at, asm.R1))
	}
}

// recall moves the call's entry into the record, or marks it unseen. A site
// that is not the function's own ends here, unless the call came by a tail call.
func (f *fetcher) recall(site *hit.Site) {
	unseen, done := f.label("entry_unseen"), f.label("after_entry")
	defer f.mark(done)
	if site.Stage == "" {
		f.callKey(site.Call, site.Call.ReturnFrame, unseen)
		f.lookup(CallsMap, callKeyVar, unseen)
	} else {
		f.findLeft(site)
	}
	f.takeEntry(f.entry, unseen)
	if f.Plan.Calls[site.CallIndex].Uretprobe.Chains() && !f.touching {
		f.restoreOuter(done)
	}
	f.jump(done)
	f.mark(unseen)
	f.forgetEntry(f.entry)
}

// takeEntry moves the waiting call at R0 into the record. It leaves in R9 the
// level of the one behind it.
func (e *emitter) takeEntry(entry *hit.Entry, gone string) {
	e.copyWords(rRecord, hit.HeaderSize, asm.R0, hit.HeaderSize, entry.Size)
	if e.touching {
		return
	}
	e.emit(load32(asm.R9, asm.R0, outerAt))
	// A failed delete means that the element was reused during the copy.
	e.onMap(asm.FnMapDeleteElem, CallsMap, callKeyVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, gone), asm.Mov.Imm(asm.R1, -1), asm.AddAtomic.Mem(rControl, asm.R1, asm.DWord, int16(waitingAt)))
}

// forgetEntry marks the entry in the record as not seen.
func (e *emitter) forgetEntry(entry *hit.Entry) {
	e.clear(rRecord, hit.EntryTimeAt, 16)
	e.clearAll(entry.Zero)
}

// restoreOuter brings back the call that displace put at level R9.
func (e *emitter) restoreOuter(done string) {
	setLevel := asm.StoreMem(asm.RFP, callKeyVar+callLevelAt, asm.R9, asm.Byte)
	e.emit(asm.JEq.Imm(asm.R9, 0, done), setLevel)
	e.lookup(CallsMap, callKeyVar, done)
	e.emit(asm.StoreImm(asm.RFP, callKeyVar+callLevelAt, 0, asm.Byte))
	e.saveCall(asm.R0)
	e.emit(setLevel)
	e.onMap(asm.FnMapDeleteElem, CallsMap, callKeyVar)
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

func (e *emitter) uretprobeDepth() { e.current("task_struct.utask", "uprobe_task.depth") }

// guard counts as lost the return of a call that the kernel will not follow.
func (e *emitter) guard() {
	e.uretprobeDepth()
	e.emit(asm.JLT.Imm(asm.R0, maxUretprobeDepth, releaseLabel))
	e.lose()
	e.jump(releaseLabel)
}
