package bpfgen

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
)

// raiseTries bounds the attempts to raise a maximum. Each failure means that
// another CPU has just raised it.
const raiseTries = 32

// keyAddress points dst at the summary's key, which follows the record.
func (e *emitter) keyAddress(dst asm.Register) {
	e.address(dst, rRecord, e.scratchSize()-e.Plan.KeySize)
}

// key builds what hit.FromKey reads.
func (e *emitter) key(l *hit.Layout) {
	e.keyAddress(asm.R9)
	e.emit(load32(asm.R1, asm.RFP, pointVar), store32(asm.R9, 0, asm.R1), asm.StoreImm(asm.R9, 4, 0, asm.Word))
	if l.Entry != nil {
		unseen := e.label("unseen")
		e.emit(load(asm.R1, rRecord, hit.EntryTimeAt), asm.JEq.Imm(asm.R1, 0, unseen), asm.StoreImm(asm.R9, 4, 1, asm.Word))
		e.mark(unseen)
	}
	at := 8
	for _, extent := range l.Key {
		for i := 0; i < extent.Size; i, at = i+8, at+8 {
			e.emit(load(asm.R1, rRecord, extent.At+i), store(asm.R9, at, asm.R1))
		}
	}
	e.clear(asm.R9, at, e.Plan.KeySize-at)
}

// findSums leaves in R0 the value of the key, which it adds if need be.
func (e *emitter) findSums(full string) {
	found := e.label("found")
	onKey := func(helper asm.BuiltinFunc) {
		e.keyAddress(asm.R2)
		e.emit(mapPointer(asm.R1, SummaryMap), helper.Call())
	}
	onKey(asm.FnMapLookupElem)
	e.emit(asm.JNE.Imm(asm.R0, 0, found), mapValue(asm.R3, zeroMap), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
	onKey(asm.FnMapUpdateElem)
	onKey(asm.FnMapLookupElem)
	e.emit(asm.JEq.Imm(asm.R0, 0, full))
	e.mark(found)
}

// summarize adds the hit to the value of its key.
func (e *emitter) summarize() {
	full := e.label("summary_full")
	e.findSums(full)
	e.emit(asm.Mov.Reg(asm.R9, asm.R0))
	e.increment(asm.R9, hit.CountAt)
	if e.Plan.Timed {
		e.latency(releaseLabel)
		e.emit(asm.Mov.Reg(asm.R5, asm.R0), asm.AddAtomic.Mem(asm.R9, asm.R5, asm.DWord, hit.SumAt))
		e.raise(hit.MaxAt)
		e.emit(asm.Xor.Imm(asm.R5, -1))
		e.raise(hit.NotMinAt)
		e.emit(asm.Xor.Imm(asm.R5, -1))
		e.bucket()
	}
	e.jump(releaseLabel)
	e.mark(full)
	e.increment(rControl, droppedAt)
}

// raise makes the field at R9+at no less than R5.
func (e *emitter) raise(at int) {
	done := e.label("raised")
	for range raiseTries {
		e.emit(load(asm.R0, asm.R9, at), asm.JGE.Reg(asm.R0, asm.R5, done), exchange(asm.CmpXchg, asm.R9, at, asm.R5))
	}
	e.mark(done)
}

// bucket counts R5 where hit.Bucket puts it.
func (e *emitter) bucket() {
	// R2 becomes the bit length of R5>>(BucketBits+1), by halving without branches.
	e.emit(asm.Mov.Reg(asm.R1, asm.R5), asm.RSh.Imm(asm.R1, hit.BucketBits+1), asm.Mov.Imm(asm.R2, 0))
	for power := int32(5); power >= 0; power-- {
		e.emit(
			asm.Mov.Reg(asm.R3, asm.R1), asm.RSh.Imm(asm.R3, 1<<power), asm.Neg.Imm(asm.R3, 0), asm.RSh.Imm(asm.R3, 63),
			asm.LSh.Imm(asm.R3, power), asm.RSh.Reg(asm.R1, asm.R3), asm.Add.Reg(asm.R2, asm.R3),
		)
	}
	within := e.label("within")
	e.emit(
		asm.Add.Reg(asm.R2, asm.R1), asm.And.Imm(asm.R2, 63),
		asm.RSh.Reg(asm.R5, asm.R2), asm.LSh.Imm(asm.R2, hit.BucketBits), asm.Add.Reg(asm.R5, asm.R2),
		asm.JLT.Imm(asm.R5, hit.Buckets, within), asm.Mov.Imm(asm.R5, hit.Buckets-1),
	)
	e.mark(within)
	e.emit(asm.LSh.Imm(asm.R5, 3), asm.Add.Reg(asm.R9, asm.R5))
	e.increment(asm.R9, hit.BucketsAt)
}
