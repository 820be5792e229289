package bpfgen

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// fetcher emits the reads of one attach point.
type fetcher struct {
	*emitter
	entry *hit.Entry
	// touching is set in the sleepable program, which only faults pages in.
	// There rRecord points at the call's saved entry, not at a record.
	touching bool
}

var aluOps = map[ir.Op]asm.ALUOp{
	ir.OpAdd: asm.Add, ir.OpSub: asm.Sub, ir.OpMul: asm.Mul,
	ir.OpAnd: asm.And, ir.OpOr: asm.Or, ir.OpXor: asm.Xor,
	ir.OpShl: asm.LSh, ir.OpShr: asm.RSh, ir.OpSar: asm.ArSh,
}

// expr leaves x in R0, or jumps to fault.
func (f *fetcher) expr(x *ir.Expr, fault string) {
	switch x.Op {
	case ir.OpConst:
		f.constant(asm.R0, x.N)
	case ir.OpReg:
		f.register(x.Reg)
	case ir.OpAddr:
		f.constant(asm.R0, x.N)
		f.emit(getVar(asm.R1, biasVar), asm.Add.Reg(asm.R0, asm.R1))
	case ir.OpThreadPointer:
		f.threadPointer()
	case ir.OpLoad:
		f.expr(x.X, fault)
		f.readUser(int(x.N), fault)
	case ir.OpEntry:
		f.saved(x.X, fault)
	default:
		f.operands(x, fault)
		f.apply(x.Op, fault)
	}
}

func (e *emitter) register(name string) {
	offset, ok := arch.For(e.Arch).RegOffset(name)
	if !ok {
		e.fail(fmt.Errorf("%s has no register %%%s", e.Arch, name))
	}
	e.emit(load(asm.R0, rContext, offset))
}

func (f *fetcher) threadPointer() {
	switch f.Arch {
	case ir.ARM64:
		f.current("task_struct.thread.uw.tp_value")
	case ir.I386:
		// A libc takes the thread's first segment descriptor, which keeps the
		// base in bits 16 to 39 and 56 to 63.
		offset, _ := f.member("task_struct.thread.tls_array")
		f.current()
		f.readKernel(offset, 8)
		f.emit(
			asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 56), asm.LSh.Imm(asm.R1, 24),
			asm.RSh.Imm(asm.R0, 16), asm.And.Imm(asm.R0, 0xffffff), asm.Or.Reg(asm.R0, asm.R1),
		)
	default:
		f.current("task_struct.thread.fsbase")
	}
}

// readUser replaces the address in R0 with the bytes there.
func (f *fetcher) readUser(size int, fault string) {
	helper := asm.FnProbeReadUser
	if f.touching {
		helper = asm.FnCopyFromUser
	}
	f.emit(asm.Mov.Reg(asm.R3, asm.R0))
	f.address(asm.R1, asm.RFP, wordVar)
	f.emit(
		asm.Mov.Imm(asm.R2, int32(size)),
		helper.Call(),
		asm.JNE.Imm(asm.R0, 0, fault),
		asm.LoadMem(asm.R0, asm.RFP, wordVar, sizeOf(size)),
	)
}

// saved loads what the entry's program computed for x.
func (f *fetcher) saved(x *ir.Expr, fault string) {
	if f.entry == nil {
		f.fail(fmt.Errorf("%s is wanted from the entry where there is none", x))
		return
	}
	cell, base := f.entry.Saved[x.String()], 0
	if f.touching {
		base = hit.HeaderSize
		f.emit(asm.JEq.Imm(rRecord, 0, fault))
	}
	f.unlessRead(cell.Status-base, fault)
	f.emit(load(asm.R0, rRecord, cell.Slot-base))
}

// unlessRead jumps if a status byte says that its value is missing.
func (e *emitter) unlessRead(status int, unread string) {
	e.emit(asm.LoadMem(asm.R1, rRecord, int16(status), asm.Byte), asm.JEq.Imm(asm.R1, hit.Unread, unread))
}

// operands leaves x.X in R0 and x.Y in R1.
func (f *fetcher) operands(x *ir.Expr, fault string) {
	f.expr(x.X, fault)
	if x.Y.Op == ir.OpConst {
		f.constant(asm.R1, x.Y.N)
		return
	}
	left := f.push()
	f.expr(x.Y, fault)
	f.emit(asm.Mov.Reg(asm.R1, asm.R0), getVar(asm.R0, left))
	f.pop()
}

func (f *fetcher) apply(op ir.Op, fault string) {
	switch op {
	case ir.OpDiv:
		f.emit(asm.JEq.Imm(asm.R1, 0, fault))
		f.signedDivide()
	case ir.OpMod:
		f.emit(asm.JEq.Imm(asm.R1, 0, fault), asm.Mod.Reg(asm.R0, asm.R1))
	case ir.OpEq:
		f.truth(asm.JEq)
	case ir.OpLess:
		f.truth(asm.JSLT)
	case ir.OpShl, ir.OpShr, ir.OpSar:
		f.emit(asm.And.Imm(asm.R1, 63), aluOps[op].Reg(asm.R0, asm.R1))
	default:
		alu, ok := aluOps[op]
		if !ok {
			f.fail(fmt.Errorf("unknown operation %q", op))
		}
		f.emit(alu.Reg(asm.R0, asm.R1))
	}
}

func (f *fetcher) truth(jump asm.JumpOp) {
	holds := f.label("holds")
	f.emit(asm.Mov.Reg(asm.R2, asm.R0), asm.Mov.Imm(asm.R0, 1), jump.Reg(asm.R2, asm.R1, holds), asm.Mov.Imm(asm.R0, 0))
	f.mark(holds)
}

// signedDivide works on magnitudes: BPF has no signed division before 6.6.
func (f *fetcher) signedDivide() {
	negateIf := func(r, sign asm.Register) { f.emit(asm.Xor.Reg(r, sign), asm.Sub.Reg(r, sign)) }
	f.emit(asm.Mov.Reg(asm.R2, asm.R0), asm.ArSh.Imm(asm.R2, 63), asm.Mov.Reg(asm.R3, asm.R1), asm.ArSh.Imm(asm.R3, 63))
	negateIf(asm.R0, asm.R2)
	negateIf(asm.R1, asm.R3)
	f.emit(asm.Div.Reg(asm.R0, asm.R1), asm.Xor.Reg(asm.R2, asm.R3))
	negateIf(asm.R0, asm.R2)
}

// narrow extends the value's own bytes in R0 to 64 bits.
func (f *fetcher) narrow(v *ir.Value) {
	if v.Size <= 0 || v.Size >= 8 {
		return
	}
	right, spare := asm.RSh, int32(64-8*v.Size)
	if v.Kind == ir.Signed {
		right = asm.ArSh
	}
	f.emit(asm.LSh.Imm(asm.R0, spare), right.Imm(asm.R0, spare))
}
