package bpfgen

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// MaxSpanKey is the most bytes of a string that pairs the ends of a span.
const MaxSpanKey = 256

// open makes a span wait in the table of calls.
func (f *fetcher) open(site *hit.Site, index int) {
	l, unkeyed := &site.Layout, f.label("unkeyed")
	var cells []*hit.Cell
	for i := range l.Args {
		if arg := &site.Args[i]; arg.Carried || arg.Name == ir.SpanKey && !arg.AtEntry {
			cells = append(cells, &l.Args[i])
		}
	}
	f.values(cells)
	if f.touching {
		return
	}
	f.spanKey(l.Arg(ir.SpanKey), unkeyed)
	f.beginWaiting()
	if f.Summary {
		f.fileSpan(site, index)
	}
	if l.Entry.Counters != 0 {
		f.clear(rRecord, l.Entry.Counters, 8) // the site's own call may have filled it
	}
	f.startClock(l.Entry)
	f.replaceSpan()
	f.mark(unkeyed)
	f.increment(rControl, unkeyedAt)
}

// fileSpan is file for a span. It comes before the span is in the table, where
// another thread may replace it at once.
func (f *fetcher) fileSpan(site *hit.Site, index int) {
	rejected := f.label("unfiled")
	f.emit(asm.Mov.Imm(asm.R1, 1), store(rRecord, hit.EntryTimeAt, asm.R1)) // for the key, it is seen
	f.readSite(site, index, rejected)
	f.key(&site.Layout)
	f.fileIn(rRecord)
	f.mark(rejected)
}

// replaceSpan saves the record, and ends the program. Threads may race for one
// key, so a span is abandoned only by the thread that takes it out of the table.
func (e *emitter) replaceSpan() {
	again, saved := e.label("again"), e.label("saved")
	add := func() {
		e.emit(asm.Mov.Reg(asm.R3, rRecord), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
		e.onMap(asm.FnMapUpdateElem, CallsMap, callKeyVar)
		e.emit(asm.JEq.Imm(asm.R0, 0, saved))
	}
	add()
	e.lookup(CallsMap, callKeyVar, again)
	e.takeFiledKey(asm.R0)
	e.onMap(asm.FnMapDeleteElem, CallsMap, callKeyVar)
	e.emit(asm.JNE.Imm(asm.R0, 0, again))
	e.abandon(again)
	e.emit(asm.Mov.Imm(asm.R1, -1), asm.AddAtomic.Mem(rControl, asm.R1, asm.DWord, int16(waitingAt)))
	e.mark(again)
	add()
	// Another thread's span took the key meanwhile, and so came after this one.
	e.takeFiledKey(rRecord)
	e.abandon(saved)
	e.jump(releaseLabel)
	e.mark(saved)
	e.increment(rControl, waitingAt)
	e.jump(releaseLabel)
}

// close moves a span's start into the record, or marks it unseen.
func (f *fetcher) close(site *hit.Site) {
	key := site.Layout.Arg(ir.SpanKey)
	if key != nil && !key.AtEntry {
		f.values([]*hit.Cell{key})
	}
	if f.touching {
		return
	}
	unkeyed, unseen, done := f.label("unkeyed"), f.label("start_unseen"), f.label("after_start")
	f.spanKey(key, unkeyed)
	f.lookup(CallsMap, callKeyVar, unseen)
	f.takeEntry(site.Carry, unseen)
	// Another thread may have opened the span since this hit read the clock.
	f.emit(
		load(asm.R1, rRecord, hit.EntryTimeAt), load(asm.R2, rRecord, hit.TimeAt), asm.JLE.Reg(asm.R1, asm.R2, done),
		store(rRecord, hit.TimeAt, asm.R1),
	)
	f.jump(done)
	f.mark(unkeyed)
	f.increment(rControl, unkeyedAt)
	f.mark(unseen)
	f.forgetEntry(site.Carry)
	f.mark(done)
}

// spanKey is callKey for a span. Its owner and frame are the thread, or the key.
func (e *emitter) spanKey(key *hit.Cell, unkeyed string) {
	e.emit(
		asm.StoreImm(asm.RFP, callKeyVar+callIndexAt, spanIndex, asm.Word),
		asm.FnGetCurrentPidTgid.Call(), asm.Mov.Reg(asm.R2, asm.R0), asm.Mov.Imm(asm.R3, 0),
		asm.RSh.Imm(asm.R0, 32), store32(asm.RFP, callKeyVar+callProcessAt, asm.R0),
	)
	switch {
	case key == nil:
	case key.Status == 0:
		e.jump(unkeyed)
	case key.Value.IsString():
		e.unlessWhole(key, unkeyed)
		e.digest(key, unkeyed)
	default:
		e.unlessWhole(key, unkeyed)
		e.emit(load(asm.R2, rRecord, key.Slot))
	}
	e.emit(setVar(callKeyVar+callOwnerAt, asm.R2), setVar(callKeyVar+callFrameAt, asm.R3))
}

// unlessWhole jumps if a cell is unreadable or cut. It uses R1.
func (e *emitter) unlessWhole(c *hit.Cell, otherwise string) {
	e.emit(asm.LoadMem(asm.R1, rRecord, int16(c.Status), asm.Byte), asm.JNE.Imm(asm.R1, hit.Read, otherwise))
}

// digest leaves in R2 and R3 a 128-bit hash of a string that is kept whole, and
// so has zeros after it.
func (e *emitter) digest(c *hit.Cell, tooLong string) {
	const first, second = -0x61c8864680b583eb, -0x40a7b892e31b1a47 // odd, with well-mixed bits
	done := e.label("digested")
	e.emit(load32(asm.R0, rRecord, c.Slot+4), asm.JGT.Imm(asm.R0, MaxSpanKey, tooLong), asm.Mov.Reg(asm.R2, asm.R0))
	e.constant(asm.R4, first)
	e.constant(asm.R5, second)
	mix := func(r, factor asm.Register, shift int32) {
		e.emit(asm.Mul.Reg(r, factor), asm.Mov.Reg(asm.R1, r), asm.RSh.Imm(asm.R1, shift), asm.Xor.Reg(r, asm.R1))
	}
	mix(asm.R2, asm.R5, 31)
	for at := 0; at < min(c.Room, MaxSpanKey); at += 8 {
		e.emit(asm.JLE.Imm(asm.R0, int32(at), done), load(asm.R1, rRecord, c.Arena.Start+at), asm.Xor.Reg(asm.R2, asm.R1), asm.Add.Reg(asm.R3, asm.R1))
		mix(asm.R2, asm.R4, 32)
		mix(asm.R3, asm.R5, 29)
		e.emit(asm.Add.Reg(asm.R3, asm.R2))
	}
	e.mark(done)
}
