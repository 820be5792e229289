package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// addressBits are those of a return address that arm64 leaves unsigned.
const addressBits = 48

// withinPage are the bits that are clear in the trampoline's address, as it starts a page.
const withinPage = 4096 - 1

// callStep changes the entry that waits at a step's frame.
func (f *fetcher) callStep(p *point) {
	call := &f.Plan.Calls[p.call]
	f.unlessTaken(p.step.Taken)
	f.callKey(call.Call, p.step.Frame, releaseLabel)
	switch p.step.Kind {
	case ir.Loops: // a call that began unseen must not seem to begin here
		f.findOrWait(call.Entry)
		f.emit(asm.StoreImm(asm.R0, jumpingAt, looping, asm.Word))
	case ir.Arrives:
		f.lookup(CallsMap, callKeyVar, releaseLabel)
		f.emit(load32(asm.R1, asm.R0, jumpingAt), asm.StoreImm(asm.R0, jumpingAt, 0, asm.Word), asm.JEq.Imm(asm.R1, leaving, releaseLabel))
		f.clear(asm.R0, leftForAt, 8)
	case ir.Passes:
		f.lookup(CallsMap, callKeyVar, releaseLabel)
		f.clear(asm.R0, leftForAt, 8)
	case ir.Leaves:
		f.locate(p)
		f.trueReturnAddress(call.Call, p.step.Frame)
		f.findOrWait(call.Entry)
		f.emit(asm.StoreImm(asm.R0, jumpingAt, leaving, asm.Word))
		f.emit(getVar(asm.R1, returnVar), store(asm.R0, leftForAt, asm.R1), load(asm.R1, rRecord, biasAt), store(asm.R0, leftBiasAt, asm.R1))
	}
}

// findOrWait leaves in R0 the waiting call, which is made up if its entry was not seen.
func (e *emitter) findOrWait(entry *hit.Entry) {
	found := e.label("waiting")
	e.onMap(asm.FnMapLookupElem, CallsMap, callKeyVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, found))
	e.beginWaiting()
	e.clear(rRecord, hit.EntryTimeAt, 16)
	e.clearAll(entry.Zero)
	e.increment(rControl, waitingAt)
	e.saveCall(rRecord)
	e.lookup(CallsMap, callKeyVar, releaseLabel)
	e.mark(found)
}

// unlessTaken ends the program at a jump that does not leave the function.
func (f *fetcher) unlessTaken(taken *ir.Expr) {
	if taken == nil {
		return
	}
	// Jump tables are read all the time, so an untouched page holds something else.
	leaves := f.label("leaves")
	f.expr(taken, leaves)
	f.emit(asm.JEq.Imm(asm.R0, 0, releaseLabel))
	f.mark(leaves)
}

// findLeft leaves in R0 the call that a tail call has brought to a site, or
// ends the program. Another function may have taken an abandoned call's frame,
// so the return address must agree too.
func (f *fetcher) findLeft(site *hit.Site) {
	if tail := site.Tail; tail != nil && !f.touching {
		f.unlessTaken(tail.Taken)
		if tail.Uretprobe {
			f.uretprobeDepth()
			f.emit(asm.JLT.Imm(asm.R0, maxUretprobeDepth, releaseLabel))
		}
	}
	f.callKey(site.Call, site.Call.ReturnFrame, releaseLabel)
	switch {
	case f.touching:
	case site.Stage == ir.Resumed:
		f.register(arch.For(f.Arch).IP)
		f.emit(setVar(returnVar, asm.R0))
	default:
		f.trueReturnAddress(site.Call, site.Call.ReturnFrame)
	}
	f.lookup(CallsMap, callKeyVar, releaseLabel)
	f.emit(load(asm.R2, asm.R0, leftForAt), asm.JEq.Imm(asm.R2, 0, releaseLabel), load(asm.R3, asm.R0, leftBiasAt), store(rRecord, biasAt, asm.R3))
	if f.touching {
		return
	}
	f.emit(getVar(asm.R1, returnVar), asm.JNE.Reg(asm.R1, asm.R2, releaseLabel))
	if site.Tail != nil {
		f.emit(asm.Sub.Reg(asm.R2, asm.R3))
		for _, addr := range site.Tail.Resumes {
			f.constant(asm.R1, int64(addr))
			f.emit(asm.JEq.Reg(asm.R1, asm.R2, releaseLabel))
		}
	}
}

// returnAddress leaves in R0 what stands as the return address of a frame that
// is being entered or left.
func (f *fetcher) returnAddress(call *ir.Call, frame *ir.Expr, fault string) {
	switch a := arch.For(f.Arch); {
	case a.Link != "":
		f.expr(ir.Bits(ir.Reg(a.Link), 0, addressBits, false), fault)
	case call.Owner != nil: // the frame is a distance from the top, the second word of a g
		top := ir.Load(ir.Offset(call.Owner, int64(a.PtrSize)), a.PtrSize)
		f.expr(ir.Load(ir.Apply(ir.OpSub, top, frame), a.PtrSize), fault)
	default:
		f.expr(ir.Load(ir.Offset(frame, -a.EntryCFA), a.PtrSize), fault)
	}
}

// trueReturnAddress sets returnVar, seeing through anyone's uretprobe.
func (f *fetcher) trueReturnAddress(call *ir.Call, frame *ir.Expr) {
	plain := f.label("not_hijacked")
	f.returnAddress(call, frame, releaseLabel)
	f.emit(setVar(returnVar, asm.R0), asm.JSet.Imm(asm.R0, withinPage, plain))
	f.trampoline()
	f.emit(getVar(asm.R1, returnVar), asm.JNE.Reg(asm.R0, asm.R1, plain))
	f.current("task_struct.utask", "uprobe_task.return_instances", "return_instance.orig_ret_vaddr")
	f.emit(asm.LSh.Imm(asm.R0, 64-addressBits), asm.RSh.Imm(asm.R0, 64-addressBits), setVar(returnVar, asm.R0))
	f.mark(plain)
}

// trampoline leaves in R0 the address that uretprobes return to.
func (e *emitter) trampoline() {
	e.current("task_struct.mm", "mm_struct.uprobes_state.xol_area", "xol_area.vaddr")
}

// unlessHijacked jumps unless the call that is being entered has a uretprobe pending.
func (e *emitter) unlessHijacked(plain string) {
	e.trampoline()
	e.emit(load(asm.R1, rRecord, calledFromAt), asm.JNE.Reg(asm.R0, asm.R1, plain))
}
