package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Each site leaves an addend for each tally, so that all share the code that adds.
const (
	addendAt = 0
	// signAt holds 0 if there is no value, and otherwise 1, or 2 if it is negative.
	signAt     = 8
	addendSize = 16
)

// raiseTries bounds the attempts to raise a maximum. Each failure means that
// another CPU has just raised it.
const raiseTries = 32

func (e *emitter) addendAddress(dst asm.Register, tally int) {
	e.address(dst, rRecord, e.recordSize()+tally*addendSize)
}

// addends takes each tally's value from the record.
func (e *emitter) addends(l *hit.Layout) {
	for i, t := range e.Plan.Tallies {
		unread, c := e.label("no_addend"), l.Arg(t.Name)
		e.addendAddress(asm.R9, i)
		e.clear(asm.R9, signAt, 8)
		switch {
		case t.Name == "":
			e.latency(unread)
		case c == nil || c.Status == 0:
			continue
		default:
			e.unlessWhole(c, unread)
			if c.Kind == ir.Delta {
				e.unlessCountedThroughout(l, c, unread)
			}
			e.emit(load(asm.R0, rRecord, c.Slot))
		}
		e.emit(store(asm.R9, addendAt, asm.R0))
		if t.Name != "" && c.Kind == ir.Signed {
			e.emit(asm.RSh.Imm(asm.R0, 63), asm.Add.Imm(asm.R0, 1))
		} else {
			e.emit(asm.Mov.Imm(asm.R0, 1))
		}
		e.emit(store(asm.R9, signAt, asm.R0))
		e.mark(unread)
	}
}

// unlessCountedThroughout jumps if a Delta's counter had to share its hardware,
// which makes it an estimate.
func (e *emitter) unlessCountedThroughout(l *hit.Layout, c *hit.Cell, shared string) {
	idle := func(dst asm.Register, counters int) {
		at := e.Plan.CounterAt(counters, c.Text)
		e.emit(load(dst, rRecord, at+8), load(asm.R2, rRecord, at+16), asm.Sub.Reg(dst, asm.R2))
	}
	idle(asm.R0, l.Entry.Counters)
	idle(asm.R1, l.Counters)
	e.emit(asm.JNE.Reg(asm.R0, asm.R1, shared))
}

// tally adds an addend to the hit.Tally at R9.
func (e *emitter) tally(index int) {
	read, done := e.label("addend"), e.label("tallied")
	defer e.mark(done)
	e.addendAddress(asm.R4, index)
	e.emit(load(asm.R5, asm.R4, addendAt), load(asm.R4, asm.R4, signAt), asm.JNE.Imm(asm.R4, 0, read))
	e.increment(asm.R9, hit.UnreadAt)
	e.jump(done)
	e.mark(read)
	e.emit(asm.Sub.Imm(asm.R4, 1))
	e.add()
	t := &e.Plan.Tallies[index]
	if t.Sides == 0 {
		return
	}
	side := e.label("side")
	e.emit(asm.Mov.Reg(asm.R1, asm.R4))
	e.address(asm.R4, asm.R9, hit.SidesAt)
	if t.Sides > 1 {
		e.emit(asm.JEq.Imm(asm.R1, 0, side), asm.Neg.Imm(asm.R5, 0), asm.Add.Imm(asm.R4, int32(t.SideSize())))
	}
	e.mark(side)
	e.raise(hit.MaxAt)
	e.emit(asm.Xor.Imm(asm.R5, -1))
	e.raise(hit.NotMinAt)
	e.emit(asm.Xor.Imm(asm.R5, -1))
	e.bucket(t.Buckets)
}

// add adds R5 to the sum at R9. R4 is 1 if it is negative, and otherwise 0.
func (e *emitter) add() {
	done := e.label("added")
	e.emit(
		asm.Mov.Reg(asm.R1, asm.R5), exchange(asm.FetchAdd, asm.R9, hit.LowAt, asm.R1),
		// R1 becomes 1 if that overflowed, as signed numbers.
		asm.Mov.Reg(asm.R2, asm.R1), asm.Add.Reg(asm.R2, asm.R5), asm.Xor.Reg(asm.R1, asm.R2), asm.Xor.Reg(asm.R2, asm.R5),
		asm.And.Reg(asm.R1, asm.R2), asm.RSh.Imm(asm.R1, 63),
		// With its top bit set, R5 counted as negative: it overflows downwards,
		// and if it is not negative, it is 1<<64 more.
		asm.Mov.Reg(asm.R2, asm.R5), asm.ArSh.Imm(asm.R2, 63), asm.Xor.Reg(asm.R1, asm.R2), asm.Sub.Reg(asm.R1, asm.R2),
		asm.Sub.Reg(asm.R1, asm.R2), asm.Sub.Reg(asm.R1, asm.R4),
		asm.JEq.Imm(asm.R1, 0, done), asm.AddAtomic.Mem(asm.R9, asm.R1, asm.DWord, hit.HighAt),
	)
	e.mark(done)
}

// raise makes the field at R4+at no less than R5.
func (e *emitter) raise(at int) {
	done := e.label("raised")
	for range raiseTries {
		e.emit(load(asm.R0, asm.R4, at), asm.JGE.Reg(asm.R0, asm.R5, done), exchange(asm.CmpXchg, asm.R4, at, asm.R5))
	}
	e.mark(done)
}

// bucket counts R5 where hit.Bucket puts it in the side at R4, or in the last bucket.
func (e *emitter) bucket(buckets int) {
	// R2 becomes the bit length of R5>>(BucketBits+1), by halving without branches.
	e.emit(asm.Mov.Reg(asm.R1, asm.R5), asm.RSh.Imm(asm.R1, hit.BucketBits+1), asm.Mov.Imm(asm.R2, 0))
	for power := int32(5); power >= 0; power-- {
		e.emit(
			asm.Mov.Reg(asm.R3, asm.R1), asm.RSh.Imm(asm.R3, 1<<power), asm.Neg.Imm(asm.R3, 0), asm.RSh.Imm(asm.R3, 63),
			asm.LSh.Imm(asm.R3, power), asm.RSh.Reg(asm.R1, asm.R3), asm.Add.Reg(asm.R2, asm.R3),
		)
	}
	e.emit(
		asm.Add.Reg(asm.R2, asm.R1), asm.And.Imm(asm.R2, 63),
		asm.RSh.Reg(asm.R5, asm.R2), asm.LSh.Imm(asm.R2, hit.BucketBits), asm.Add.Reg(asm.R5, asm.R2),
	)
	e.atMost(asm.R5, buckets-1)
	e.emit(asm.LSh.Imm(asm.R5, 3), asm.Add.Reg(asm.R4, asm.R5))
	e.increment(asm.R4, hit.BucketsAt)
}
