package compile

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/arch"
)

// resolverState is a point on a path through an x86-64 resolver: the address
// that each general register is known to hold, or 0.
type resolverState struct {
	pc   uint64
	regs [16]uint64
}

// resolverChoices follows every path through a resolver and returns the
// addresses that it can return. They are complete only if every path returns
// a constant: one that asks the vDSO, or reads a table, does not.
func resolverChoices(code arch.Code, entry uint64) (choices []uint64, complete bool) {
	const mostStates = 1 << 14
	complete = true
	seen := map[resolverState]bool{}
	for stack := []resolverState{{pc: entry}}; len(stack) > 0; {
		s := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[s] {
			continue
		}
		seen[s] = true
		inst, ok := decodeAt(code, s.pc)
		switch {
		case !ok || len(seen) > mostStates || inst.Op == x86asm.RET && s.regs[0] == 0:
			complete = false
		case inst.Op == x86asm.RET:
			choices = append(choices, s.regs[0])
		default:
			stack = append(stack, s.step(inst)...)
		}
	}
	slices.Sort(choices)
	return slices.Compact(choices), complete
}

func decodeAt(code arch.Code, pc uint64) (x86asm.Inst, bool) {
	if pc-code.Addr >= uint64(len(code.Bytes)) {
		return x86asm.Inst{}, false
	}
	const endbr64 = "\xf3\x0f\x1e\xfa"
	rest := code.Bytes[pc-code.Addr:]
	if string(rest[:min(len(rest), len(endbr64))]) == endbr64 {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true
	}
	inst, err := x86asm.Decode(rest, 64)
	return inst, err == nil
}

// step returns the states that can follow an instruction.
func (s resolverState) step(inst x86asm.Inst) []resolverState {
	s.pc += uint64(inst.Len)
	other := s
	dest, isRegister := registerIndex(inst.Args[0])
	rel, isBranch := inst.Args[0].(x86asm.Rel)
	switch op := inst.Op; {
	case op == x86asm.JMP && !isBranch:
		return []resolverState{{}} // nowhere known
	case op == x86asm.JMP:
		s.pc += uint64(rel)
	case isBranch && op != x86asm.CALL:
		other.pc += uint64(rel)
		return []resolverState{s, other}
	case op == x86asm.CMP, op == x86asm.TEST, op == x86asm.BT, op == x86asm.NOP, op == x86asm.PUSH, op == x86asm.LEAVE:
	case isRegister && (op == x86asm.MOV || op == x86asm.LEA):
		s.regs[dest] = s.operand(inst)
	case isRegister && op >= x86asm.CMOVA && op <= x86asm.CMOVS:
		other.regs[dest] = s.operand(inst)
		return []resolverState{s, other}
	case !slices.Contains(writesOnlyItsOperand, op):
		s.regs = [16]uint64{}
	case isRegister:
		s.regs[dest] = 0
	}
	return []resolverState{s}
}

var writesOnlyItsOperand = []x86asm.Op{
	x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.POP, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.NOT,
	x86asm.ADD, x86asm.SUB, x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.SETE, x86asm.SETNE,
}

// operand returns the address that an instruction's source is known to be, or 0.
func (s resolverState) operand(inst x86asm.Inst) uint64 {
	if inst.DataSize < 32 {
		return 0
	}
	switch source := inst.Args[1].(type) {
	case x86asm.Imm:
		return uint64(source)
	case x86asm.Mem:
		if inst.Op == x86asm.LEA && source.Base == x86asm.RIP {
			return s.pc + uint64(int32(source.Disp))
		}
	case x86asm.Reg:
		if i, ok := registerIndex(source); ok {
			return s.regs[i]
		}
	}
	return 0
}

// registerIndex numbers the general register that an operand is part of.
func registerIndex(arg x86asm.Arg) (int, bool) {
	r, ok := arg.(x86asm.Reg)
	switch {
	case !ok || r < x86asm.AL || r > x86asm.R15:
		return 0, false
	case r >= x86asm.AX:
		return int(r-x86asm.AX) % 16, true
	case r >= x86asm.AH: // AH to BH, and then SPB onwards
		return int(r - x86asm.AH), true
	default:
		return int(r - x86asm.AL), true
	}
}
