package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
)

// pageSize is the smallest page of any supported machine.
const pageSize = 4096

// readUser replaces the address in R0 with the bytes there. It uses R9.
func (e *emitter) readUser(size int, fault string) {
	e.emit(asm.Mov.Reg(asm.R9, asm.R0))
	e.copyUser(fault, func() {
		e.address(asm.R1, asm.RFP, wordVar)
		e.emit(asm.Mov.Imm(asm.R2, int32(size)))
	})
	e.emit(asm.LoadMem(asm.R0, asm.RFP, wordVar, sizeOf(size)))
}

// copyUser copies from the address in R9. into sets R1 and R2 to where and how much.
func (e *emitter) copyUser(fault string, into func()) {
	read := func(helper asm.BuiltinFunc) {
		into()
		e.emit(asm.Mov.Reg(asm.R3, asm.R9), helper.Call())
	}
	read(asm.FnProbeReadUser)
	present := e.label("present")
	if e.touching {
		// A plain copy would wait for a userfaultfd handler, which may be this very
		// thread. A read as from another process fails instead of waiting. It does
		// not leave every page readable, so the plain copy follows it.
		e.emit(asm.JEq.Imm(asm.R0, 0, present), asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R4, asm.R0), asm.Mov.Imm(asm.R5, 0))
		read(asm.FnCopyFromUserTask)
		e.emit(asm.JNE.Imm(asm.R0, 0, fault))
		read(asm.FnCopyFromUser)
	}
	e.emit(asm.JNE.Imm(asm.R0, 0, fault))
	e.mark(present)
}

// touchPages faults in R1 bytes, at most limit, from the address in R0, until
// a page fails.
func (e *emitter) touchPages(limit int) {
	done := e.label("touched")
	e.emit(asm.JEq.Imm(asm.R1, 0, done), asm.Add.Reg(asm.R1, asm.R0), store(rRecord, spareAt, asm.R1))
	for range limit/pageSize + 2 {
		e.readUser(1, done)
		e.emit(
			asm.Mov.Reg(asm.R0, asm.R9), asm.Or.Imm(asm.R0, pageSize-1), asm.Add.Imm(asm.R0, 1),
			load(asm.R1, rRecord, spareAt), asm.JGE.Reg(asm.R0, asm.R1, done),
		)
	}
	e.mark(done)
}

// text appends a string to the record, or faults in the pages that it may reach.
func (e *emitter) text(s form, o operands) {
	if e.touching && s.op == opComm {
		return
	}
	// R2 becomes how much to ask for. A helper that stops at a NUL is asked for
	// a byte more than is kept, to tell whether the text goes on, and adds a NUL.
	o.room(asm.R2)
	if s.op == opString {
		o.get(asm.R9, dstField)
		e.lesser(asm.R2, asm.R9)
	} else {
		e.emit(asm.Add.Imm(asm.R2, hit.StringSlack))
	}
	if s.exact {
		o.ownRoom(asm.R3)
		e.emit(asm.Add.Imm(asm.R3, 1))
		e.lesser(asm.R2, asm.R3)
	}
	most := o.mostRoom() + hit.StringSlack
	e.atMost(asm.R2, most)
	if e.touching {
		e.emit(asm.Mov.Reg(asm.R1, asm.R2))
		o.getB(asm.R0)
		e.touchPages(most)
		return
	}
	e.copyText(s, o)

	// R9 is the length, or at least one more than is kept.
	fits := e.label("fits")
	e.markCell(o, hit.Read)
	o.room(asm.R2)
	e.emit(asm.JLE.Reg(asm.R9, asm.R2, fits), asm.Mov.Reg(asm.R9, asm.R2))
	e.markCell(o, hit.Truncated)
	e.mark(fits)
	base, at := o.locate(atField, 8)
	e.emit(load(asm.R1, rRecord, cursorAt), store32(base, at, asm.R1), store32(base, at+4, asm.R9))
	e.advance(asm.R9)
}

// copyText copies up to R2 bytes to the cursor, and leaves the length in R9.
func (e *emitter) copyText(s form, o operands) {
	copied := e.label("copied")
	helper := asm.FnProbeReadUserStr
	if s.op == opComm {
		helper = asm.FnProbeReadKernelStr
		e.address(asm.R3, rRecord, hit.CommAt)
	} else {
		o.getB(asm.R3)
	}
	e.cursor(asm.R4, 0, o.target())
	e.emit(asm.Mov.Reg(asm.R1, rRecord), asm.Add.Reg(asm.R1, asm.R4))
	if s.op == opString {
		// An empty string may have any address.
		e.emit(asm.JEq.Imm(asm.R2, 0, copied), asm.FnProbeReadUser.Call(), asm.JNE.Imm(asm.R0, 0, o.target()))
	} else {
		// The count includes the NUL, but Linux 6.1 and 6.12 give 0 for an empty string.
		e.emit(helper.Call(), asm.JSLT.Imm(asm.R0, 0, o.target()), asm.Mov.Reg(asm.R9, asm.R0), asm.JSLT.Imm(asm.R9, 1, copied), asm.Add.Imm(asm.R9, -1))
	}
	e.mark(copied)
}

func (e *emitter) advance(by asm.Register) {
	e.emit(load(asm.R1, rRecord, cursorAt), asm.Add.Reg(asm.R1, by), store(rRecord, cursorAt, asm.R1))
}

// stack copies the registers, and the stack up to its end or hit.StackSize.
func (e *emitter) stack(l *hit.Layout) {
	if e.touching {
		e.register("sp")
		e.emit(asm.Mov.Imm(asm.R1, hit.StackSize))
		e.touchPages(hit.StackSize)
		return
	}
	done := e.label("after_stack")
	defer e.mark(done)
	for at := 0; at < l.Regs.Size; at += 8 {
		e.emit(load(asm.R1, rContext, at), store(rRecord, l.Regs.At+at, asm.R1))
	}
	e.emit(load(asm.R1, rRecord, cursorAt), store32(rRecord, l.Stack, asm.R1), asm.StoreImm(rRecord, int16(l.Stack+4), 0, asm.Word))
	for range hit.StackSize / pageSize {
		// Each copy runs to the end of a page, so a fault loses nothing before it.
		e.register("sp")
		e.emit(
			load32(asm.R3, rRecord, l.Stack+4), asm.Add.Reg(asm.R3, asm.R0),
			asm.Mov.Reg(asm.R9, asm.R3), asm.Xor.Imm(asm.R9, -1), asm.And.Imm(asm.R9, pageSize-1), asm.Add.Imm(asm.R9, 1),
		)
		e.cursor(asm.R4, pageSize, done)
		e.emit(
			asm.Mov.Reg(asm.R1, rRecord), asm.Add.Reg(asm.R1, asm.R4), asm.Mov.Reg(asm.R2, asm.R9),
			asm.FnProbeReadUser.Call(), asm.JNE.Imm(asm.R0, 0, done),
			load32(asm.R1, rRecord, l.Stack+4), asm.Add.Reg(asm.R1, asm.R9), store32(rRecord, l.Stack+4, asm.R1),
		)
		e.advance(asm.R9)
	}
}
