package bpfgen

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
)

// keyAddress points dst at the summary's key, which follows the record.
func (e *emitter) keyAddress(dst asm.Register) {
	e.address(dst, rRecord, e.scratchSize()-e.Plan.KeySize)
}

// key builds what hit.FromKey reads.
func (e *emitter) key(l *hit.Layout) {
	e.keyAddress(asm.R9)
	e.emit(load32(asm.R1, asm.RFP, pointVar), store32(asm.R9, hit.KeySiteAt, asm.R1), asm.StoreImm(asm.R9, hit.KeySeenAt, 0, asm.Word))
	if l.Entry != nil {
		unseen := e.label("unseen")
		e.emit(load(asm.R1, rRecord, hit.EntryTimeAt), asm.JEq.Imm(asm.R1, 0, unseen), asm.StoreImm(asm.R9, hit.KeySeenAt, 1, asm.Byte))
		e.mark(unseen)
	}
	at := hit.KeyValuesAt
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
	e.keyAddress(asm.R2)
	e.emit(load(asm.R1, rControl, periodAt), asm.StoreMem(asm.R2, hit.KeyPeriodAt, asm.R1, asm.Byte))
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
	at := 0
	for i, t := range e.Plan.Tallies {
		// An instruction's own offset would not reach the last.
		e.emit(asm.Add.Imm(asm.R9, int32(t.At-at)))
		at = t.At
		e.tally(i)
	}
	e.jump(releaseLabel)
	e.mark(full)
	e.increment(rControl, droppedAt)
}

// fileIn gives a waiting call the key that was just built.
func (e *emitter) fileIn(call asm.Register) {
	e.keyAddress(asm.R2)
	e.copyWords(call, e.filedKeyAt(), asm.R2, 0, e.Plan.KeySize)
	e.emit(asm.Mov.Imm(asm.R1, 1), store(call, filedAt, asm.R1))
}

// takeFiledKey undoes fileIn, and leaves in R9 whether the call had a key.
func (e *emitter) takeFiledKey(call asm.Register) {
	if e.Summary {
		e.keyAddress(asm.R2)
		e.copyWords(asm.R2, 0, call, e.filedKeyAt(), e.Plan.KeySize)
		e.emit(load(asm.R9, call, filedAt))
	}
}

// abandon counts the call of takeFiledKey. With no room for that it jumps, and
// the caller leaves the call among those that the table has dropped.
func (e *emitter) abandon(full string) {
	if e.Summary {
		unfiled := e.label("unfiled")
		e.emit(asm.JEq.Imm(asm.R9, 0, unfiled))
		e.findSums(full)
		e.increment(asm.R0, hit.CountAt)
		e.mark(unfiled)
	}
}
