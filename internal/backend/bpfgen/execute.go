package bpfgen

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// field is a number or a slot in a step.
type field int

const (
	dstField field = iota
	aField
	atField
	statusField
)

// operands gives the code for a form the rest of its step: as constants in
// straight code, and from the table in the machine. None of it touches R0 to
// R3 or R9, other than the register that it is given.
type operands interface {
	// get loads the slot that dstField or aField names, and getB operand B.
	get(dst asm.Register, f field)
	getB(dst asm.Register)
	// set stores R0 in dst.
	set()
	// locate returns the place of size bytes at A plus atField or statusField.
	locate(f field, size int) (base asm.Register, at int)
	// ownRoom loads the step's room, and room as much of it as the record has left.
	ownRoom(dst asm.Register)
	room(dst asm.Register)
	// mostRoom is the largest that room may give.
	mostRoom() int
	target() string
}

// execute emits the forms that both straight code and the machine have.
func (e *emitter) execute(s form, o operands) {
	switch s.op {
	case opCompute:
		o.get(asm.R0, aField)
		o.getB(asm.R1)
		if s.alu.Divides() {
			e.emit(asm.JEq.Imm(asm.R1, 0, o.target()))
		}
		e.apply(s.alu)
		o.set()
	case opMove:
		o.getB(asm.R0)
		o.set()
	case opIf:
		o.get(asm.R0, aField)
		o.getB(asm.R1)
		e.emit(s.test.Reg(asm.R0, asm.R1, o.target()))
	case opJump:
		e.jump(o.target())
	case opLoad:
		o.getB(asm.R0)
		e.readUser(s.size, o.target())
		o.set()
	case opPeek:
		base, at := o.locate(atField, s.size)
		e.emit(asm.LoadMem(asm.R0, base, int16(at), sizeOf(s.size)))
		o.set()
	case opPoke:
		o.getB(asm.R0)
		base, at := o.locate(atField, s.size)
		e.emit(asm.StoreMem(base, int16(at), asm.R0, sizeOf(s.size)))
	case opKeep:
		o.getB(asm.R0)
		e.extend(s.size, s.signed)
		base, at := o.locate(atField, 8)
		e.emit(store(base, at, asm.R0))
		e.markCell(o, hit.Read)
	case opCString, opString, opComm:
		e.text(s, o)
	default:
		e.fail(fmt.Errorf("step %d cannot run here", s.op))
	}
}

func (e *emitter) markCell(o operands, status int64) {
	base, at := o.locate(statusField, 1)
	e.emit(asm.StoreImm(base, int16(at), status, asm.Byte))
}

var aluOps = map[ir.Op]asm.ALUOp{
	ir.OpAdd: asm.Add, ir.OpSub: asm.Sub, ir.OpMul: asm.Mul, ir.OpUDiv: asm.Div, ir.OpMod: asm.Mod,
	ir.OpAnd: asm.And, ir.OpOr: asm.Or, ir.OpXor: asm.Xor,
	ir.OpShl: asm.LSh, ir.OpShr: asm.RSh, ir.OpSar: asm.ArSh,
}

// apply leaves R0 op R1 in R0.
func (e *emitter) apply(op ir.Op) {
	switch op {
	case ir.OpDiv, ir.OpRem:
		e.divideSigned(op)
		return
	case ir.OpShl, ir.OpShr, ir.OpSar:
		e.emit(asm.And.Imm(asm.R1, 63))
	}
	alu, ok := aluOps[op]
	if !ok {
		e.fail(fmt.Errorf("unknown operation %q", op))
	}
	e.emit(alu.Reg(asm.R0, asm.R1))
}

// divideSigned works on magnitudes: BPF has no signed division before 6.6.
func (e *emitter) divideSigned(op ir.Op) {
	negateIf := func(r, sign asm.Register) { e.emit(asm.Xor.Reg(r, sign), asm.Sub.Reg(r, sign)) }
	e.emit(asm.Mov.Reg(asm.R2, asm.R0), asm.ArSh.Imm(asm.R2, 63), asm.Mov.Reg(asm.R3, asm.R1), asm.ArSh.Imm(asm.R3, 63))
	negateIf(asm.R0, asm.R2)
	negateIf(asm.R1, asm.R3)
	if op == ir.OpDiv {
		e.emit(asm.Div.Reg(asm.R0, asm.R1), asm.Xor.Reg(asm.R2, asm.R3))
	} else {
		e.emit(asm.Mod.Reg(asm.R0, asm.R1))
	}
	negateIf(asm.R0, asm.R2)
}

// extend makes 64 bits of the low size bytes of R0.
func (e *emitter) extend(size int, signed bool) {
	if size <= 0 || size >= 8 {
		return
	}
	right, spare := asm.RSh, int32(64-8*size)
	if signed {
		right = asm.ArSh
	}
	e.emit(asm.LSh.Imm(asm.R0, spare), right.Imm(asm.R0, spare))
}

// atMost lowers r to limit, as unsigned numbers.
func (e *emitter) atMost(r asm.Register, limit int) {
	within := e.label("within")
	e.emit(asm.JLE.Imm(r, int32(limit), within), asm.Mov.Imm(r, int32(limit)))
	e.mark(within)
}

// lesser lowers r to other, as unsigned numbers.
func (e *emitter) lesser(r, other asm.Register) {
	within := e.label("within")
	e.emit(asm.JLE.Reg(r, other, within), asm.Mov.Reg(r, other))
	e.mark(within)
}
