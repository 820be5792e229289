package arch

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86 is the instruction set of amd64, if long is set, or else of 386.
type x86 struct{ long bool }

func (x x86) decode(code []byte, addr uint64) (insn, bool) {
	e, ok := splitX86(code, x.long)
	if !ok {
		return insn{}, false
	}
	in := insn{addr: addr, bytes: code[:e.size], flow: x86Flow(&e)}
	if in.flow.isDirect() {
		in.target = in.end() + uint64(e.imm)
		// Vendors disagree on the length of a 16-bit branch.
		ok = e.rex&8 != 0 || !e.hasPrefix("\x66")
	}
	return in, ok
}

func x86Flow(e *x86Encoding) flow {
	op := e.opcode
	switch {
	case e.vector || e.opMap > 1:
		return flowNext
	case e.opMap == 1 && op&0xf0 == 0x80:
		return flowBranch
	case e.opMap == 1 && op == 0x0b: // ud2
		return flowTrap
	case e.opMap == 1:
		return flowNext
	case op&0xf0 == 0x70, op&0xfc == 0xe0, op == 0xc7 && e.modRM == 0xf8: // jcc, loop, xbegin
		return flowBranch
	case op == 0xe9, op == 0xeb:
		return flowJump
	case op == 0xe8:
		return flowCall
	case op == 0xc2, op == 0xc3:
		return flowReturn
	case op == 0xcc, op == 0xf4: // int3, hlt
		return flowTrap
	case op == 0xff && e.extension()&6 == 2:
		return flowIndirectCall
	case op == 0xff && e.extension()&6 == 4:
		return flowIndirectJump
	default:
		return flowNext
	}
}

// emulated reports whether every kernel from 6.1 on emulates a 64-bit
// instruction, and so saves the second trap of a single step.
func emulated(in *insn) bool {
	b := in.bytes
	switch {
	case b[0] == 0x90, b[0] == 0xe8, b[0] == 0xe9, b[0] == 0xeb, b[0]&0xf0 == 0x70, b[0]&0xf8 == 0x50:
		return true
	case b[0] == 0x0f:
		return b[1]&0xf0 == 0x80
	default:
		return b[0] == 0x41 && b[1]&0xf8 == 0x50
	}
}

func isEndbr(b []byte) bool {
	return len(b) == 4 && bytes.HasPrefix(b, []byte{0xf3, 0x0f, 0x1e}) && b[3]&0xfe == 0xfa
}

// operands asks x86asm what an instruction means. The Op is 0 unless x86asm
// knows the instruction and agrees on its length.
func (x x86) operands(in *insn) x86asm.Inst {
	mode := 32
	if x.long {
		mode = 64
	}
	if e, _ := splitX86(in.bytes, x.long); e.vector {
		return x86asm.Inst{}
	}
	inst, err := x86asm.Decode(in.bytes, mode)
	if err != nil || inst.Len != len(in.bytes) {
		return x86asm.Inst{}
	}
	return inst
}

func (x x86) mnemonic(in *insn) string {
	if isEndbr(in.bytes) {
		return "endbr"
	}
	if op := x.operands(in).Op; op != 0 {
		return strings.ToLower(op.String())
	}
	return "instruction"
}

// x86General is the general registers in the order of their encoding.
var x86General = append([]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"}, numbered("r", 8, 15)...)

// general returns the register that an operand is all or part of, and the
// operand's size. The name is empty for any other kind of operand.
func general(arg x86asm.Arg) (name string, size int) {
	r, _ := arg.(x86asm.Reg)
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return x86General[r-x86asm.AL], 1
	case r >= x86asm.AH && r <= x86asm.R15B: // ah to bh, then spb and on
		return x86General[r-x86asm.AH], 1
	case r >= x86asm.AX && r <= x86asm.R15W:
		return x86General[r-x86asm.AX], 2
	case r >= x86asm.EAX && r <= x86asm.R15L:
		return x86General[r-x86asm.EAX], 4
	case r >= x86asm.RAX && r <= x86asm.R15:
		return x86General[r-x86asm.RAX], 8
	default:
		return "", 0
	}
}

// sum recognises an instruction that sets its first operand to a register of
// the same size plus a constant.
func sum(inst *x86asm.Inst) (source string, addend int64, ok bool) {
	dest, size := general(inst.Args[0])
	switch arg := inst.Args[1].(type) {
	case x86asm.Imm:
		if inst.Op == x86asm.SUB {
			return dest, -int64(arg), true
		}
		return dest, int64(arg), inst.Op == x86asm.ADD
	case x86asm.Reg:
		source, sourceSize := general(arg)
		return source, 0, inst.Op == x86asm.MOV && sourceSize == size
	case x86asm.Mem:
		source, sourceSize := general(arg.Base)
		return source, int64(int32(arg.Disp)), inst.Op == x86asm.LEA && arg.Index == 0 && sourceSize == size
	default:
		return "", 0, false
	}
}

func (x x86) adjust(in *insn, f frame) frame {
	inst := x.operands(in)
	word := int64(inst.Mode / 8)
	switch inst.Op {
	case x86asm.PUSH, x86asm.PUSHFD, x86asm.PUSHFQ:
		return f.grow(word)
	case x86asm.POP, x86asm.POPFD, x86asm.POPFQ:
		return f.grow(-word)
	case x86asm.LEAVE:
		return f.restore(word)
	case x86asm.CALL:
		if in.target == in.end() { // how 386 code learns its own address
			return f.grow(word)
		}
		return f
	case x86asm.CMP, x86asm.TEST:
		return f
	}
	dest, _ := general(inst.Args[0])
	source, addend, isSum := sum(&inst)
	switch {
	case dest == "bp" && isSum && source == "sp":
		return f.mark(addend)
	case dest != "sp":
		return f
	case isSum && source == "sp":
		return f.grow(-addend)
	case isSum && source == "bp":
		return f.restore(addend)
	case inst.Op == x86asm.SUB, inst.Op == x86asm.AND:
		return f.deepen()
	default:
		return f.lose()
	}
}

func (x x86) indirect(insns []insn) indirect {
	jump := &insns[len(insns)-1]
	if e, _ := splitX86(jump.bytes, x.long); e.hasPrefix("\x3e") {
		return indirect{local: true} // compilers put notrack on jump tables
	}
	inst := x.operands(jump)
	if reg, _ := general(inst.Args[0]); reg != "" {
		var i int
		inst, i = x.lastWrite(insns[:len(insns)-1], reg)
		mem, _ := inst.Args[1].(x86asm.Mem)
		_, constant := inst.Args[1].(x86asm.Imm)
		switch {
		case inst.Op == x86asm.ADD && !constant, inst.Op == x86asm.LEA && mem.Base != 0 && mem.Index != 0:
			return indirect{local: true} // an offset from a table, added to its base
		case inst.Op != x86asm.MOV:
			return indirect{}
		}
		return x.through(insns[:i+1], inst.Args[1])
	}
	return x.through(insns, inst.Args[0])
}

// through finds the slot or table that the last instruction reads a target from.
func (x x86) through(insns []insn, arg x86asm.Arg) indirect {
	mem, ok := arg.(x86asm.Mem)
	disp := uint64(int32(mem.Disp))
	last := len(insns) - 1
	switch {
	case !ok || mem.Segment != 0:
		return indirect{}
	case mem.Base == x86asm.RIP:
		return indirect{slot: insns[last].end() + disp}
	case mem.Base == 0 && mem.Index == 0:
		return indirect{slot: disp}
	case mem.Base == 0:
		return indirect{table: disp}
	case mem.Index == 0:
		return indirect{}
	}
	base, _ := general(mem.Base)
	inst, i := x.lastWrite(insns[:last], base)
	if from, _ := inst.Args[1].(x86asm.Mem); inst.Op == x86asm.LEA && from.Base == x86asm.RIP {
		return indirect{table: insns[i].end() + uint64(int32(from.Disp)) + disp}
	}
	return indirect{}
}

// lastWrite finds the last instruction of a block whose destination is reg.
func (x x86) lastWrite(insns []insn, reg string) (x86asm.Inst, int) {
	for i := range slices.Backward(insns) {
		if f := insns[i].flow; f != flowNext && f != flowBranch {
			break
		}
		inst := x.operands(&insns[i])
		if dest, _ := general(inst.Args[0]); dest == reg && inst.Op != x86asm.CMP && inst.Op != x86asm.TEST {
			return inst, i
		}
	}
	return x86asm.Inst{}, 0
}

func (x x86) isLowerOrSame(in *insn) bool {
	e, _ := splitX86(in.bytes, x.long)
	return in.flow == flowBranch && e.opcode&0x0f == 6 // jbe
}

func (x x86) isNop(in *insn) bool {
	e, _ := splitX86(in.bytes, x.long)
	plain := e.opMap == 0 && e.opcode == 0x90 && e.rex&1 == 0 && !e.hasPrefix("\xf3")
	return plain || !e.vector && e.opMap == 1 && e.opcode == 0x1f
}
