package arch

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// registerOps write only their first operand and the flags, and can fault only
// on an operand in memory.
var registerOps = []x86asm.Op{
	x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.BSWAP,
	x86asm.ADD, x86asm.ADC, x86asm.SUB, x86asm.SBB, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.IMUL,
	x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.NOT, x86asm.BTS, x86asm.BTR, x86asm.BTC, x86asm.BSF, x86asm.BSR,
	x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR,
	x86asm.CMOVA, x86asm.CMOVAE, x86asm.CMOVB, x86asm.CMOVBE, x86asm.CMOVE, x86asm.CMOVNE,
	x86asm.CMOVG, x86asm.CMOVGE, x86asm.CMOVL, x86asm.CMOVLE, x86asm.CMOVS, x86asm.CMOVNS,
	x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE, x86asm.SETE, x86asm.SETNE,
	x86asm.SETG, x86asm.SETGE, x86asm.SETL, x86asm.SETLE, x86asm.SETS, x86asm.SETNS,
	x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVUPS, x86asm.MOVDQA, x86asm.MOVDQU,
	x86asm.MOVSS, x86asm.MOVSD_XMM, x86asm.PXOR, x86asm.XORPS, x86asm.XORPD,
}

// pickyOps fault on memory that is not aligned, or reach past their operand.
var pickyOps = []x86asm.Op{
	x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVDQA, x86asm.PXOR, x86asm.XORPS, x86asm.XORPD,
	x86asm.BT, x86asm.BTS, x86asm.BTR, x86asm.BTC,
}

// Bounds of the memory that cannot fault.
const (
	// threadHeader is the start of the thread's control block, with the canary.
	threadHeader = 0x30
	// stackReach is less than a page, so a compiler's probe of the guard is beyond it.
	stackReach = 4000
)

// Why a probe may not move over an instruction.
const (
	touchesMemory = "touches memory"
	notTracked    = "has effects that are not tracked"
)

func isComparison(op x86asm.Op) bool { return op == x86asm.CMP || op == x86asm.TEST || op == x86asm.BT }

func isVector(arg x86asm.Arg) bool {
	r, _ := arg.(x86asm.Reg)
	return r >= x86asm.X0 && r <= x86asm.X15
}

// operand is what an instruction does to memory.
type operand struct {
	// onStack is set for a slot of the stack, at offset from the first stack pointer.
	onStack, stores bool
	offset          int64
}

// passable says why a probe may not move over an instruction: it might fault,
// or do more than set its first operand. stack returns how far a register is
// from the first stack pointer, if that is known.
func (t *Text) passable(in *insn, inst *x86asm.Inst, stack func(reg string) (int64, bool)) (a operand, refusal string) {
	plain := isComparison(inst.Op) || slices.Contains(registerOps, inst.Op)
	if inst.Op == x86asm.IMUL && inst.Args[1] == nil { // it writes ax and dx
		plain = false
	}
	for _, prefix := range inst.Prefix {
		plain = plain && prefix&0xff != x86asm.PrefixLOCK
	}
	for i, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			if inst.Op == x86asm.LEA {
				continue
			}
			base, size := general(arg.Base)
			a.stores = i == 0 && !isComparison(inst.Op)
			if a.offset, a.onStack = stack(base); a.onStack {
				a.offset += int64(int32(arg.Disp))
				a.onStack = size == 8 && arg.Segment == 0 && a.offset > -stackReach && a.offset < stackReach
			}
			if arg.Index != 0 || slices.Contains(pickyOps, inst.Op) || !a.onStack && (a.stores || !t.alwaysMapped(in, arg)) {
				return a, touchesMemory
			}
		case x86asm.Reg:
			name, _ := general(arg)
			plain = plain && (name != "" || isVector(arg))
		}
	}
	if _, fragile := t.fragile(in); fragile || !plain {
		return a, notTracked
	}
	return a, ""
}

// alwaysMapped recognises the file's own data, and the thread's control block.
func (t *Text) alwaysMapped(in *insn, m x86asm.Mem) bool {
	if m.Base == x86asm.RIP && m.Segment == 0 {
		return t.Loaded != nil && t.Loaded(in.end()+uint64(int32(m.Disp)))
	}
	return m.Segment == x86asm.FS && m.Base == 0 && uint64(m.Disp) < threadHeader
}
