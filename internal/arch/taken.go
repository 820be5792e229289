package arch

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// Taken returns what a probe on an exit can read to learn whether the function
// is left there: zero if not. It is nil if it always is, or nothing would tell.
func (f *Func) Taken(exit Exit) *ir.Expr {
	i, _ := f.index(exit.Addr)
	in := &f.insns[i]
	x, isX86 := f.arch.set.(x86)
	switch {
	case exit.Conditional && isX86:
		return x.condition(in)
	case exit.Conditional:
		return arm64Condition(wordOf(in))
	case exit.Kind != IndirectTailCall || exit.Target != 0:
		return nil
	case isX86:
		return f.isOutside(x.destination(in, f.arch.PtrSize), in.addr)
	default:
		return f.isOutside(arm64Register(wordOf(in).base()), in.addr)
	}
}

// isOutside tests the destination of the jump at an address. To go to the
// entry is to call the function anew.
func (f *Func) isOutside(destination *ir.Expr, at uint64) *ir.Expr {
	if destination == nil {
		return nil
	}
	distance, inside := ir.Apply(ir.OpSub, destination, ir.Reg(f.arch.IP)), ir.Const(0)
	for _, part := range f.parts {
		before, end := int64(part.Addr-at)-1, int64(part.Addr-at)+int64(len(part.Bytes))
		if part.Addr == f.entry {
			before++
		}
		within := ir.Apply(ir.OpAnd, ir.Apply(ir.OpLess, ir.Const(before), distance), ir.Apply(ir.OpLess, distance, ir.Const(end)))
		inside = ir.Apply(ir.OpAdd, inside, within)
	}
	return not(inside)
}

func not(x *ir.Expr) *ir.Expr { return ir.Apply(ir.OpEq, x, ir.Const(0)) }

func negatedIf(negate bool, x *ir.Expr) *ir.Expr {
	if negate {
		return not(x)
	}
	return x
}

// destination returns the operand of an indirect jump, or nil.
func (x x86) destination(in *insn, word int) *ir.Expr {
	operand := x.operands(in).Args[0]
	if name, _ := general(operand); name != "" {
		return ir.Reg(name)
	}
	mem, ok := operand.(x86asm.Mem)
	if !ok || mem.Segment != 0 {
		return nil
	}
	addr := ir.Const(int64(int32(mem.Disp)))
	if base, _ := general(mem.Base); base != "" {
		addr = ir.Apply(ir.OpAdd, ir.Reg(base), addr)
	}
	if index, _ := general(mem.Index); index != "" {
		addr = ir.Apply(ir.OpAdd, addr, ir.Apply(ir.OpMul, ir.Reg(index), ir.Const(int64(mem.Scale))))
	}
	return ir.Load(addr, word)
}

// condition returns the test of a jcc. The low bit of its code negates it.
func (x x86) condition(in *insn) *ir.Expr {
	e, _ := splitX86(in.bytes, x.long)
	if e.opMap == 0 && e.opcode&0xf0 != 0x70 {
		return nil
	}
	flag := func(bit int) *ir.Expr { return ir.Bits(ir.Reg("flags"), bit, 1, false) }
	carry, parity, zero, sign, overflow := flag(0), flag(2), flag(6), flag(7), flag(11)
	less := ir.Apply(ir.OpXor, sign, overflow)
	tests := [8]*ir.Expr{overflow, carry, zero, ir.Apply(ir.OpOr, carry, zero), sign, parity, less, ir.Apply(ir.OpOr, less, zero)}
	return negatedIf(e.opcode&1 != 0, tests[e.opcode>>1&7])
}

func arm64Register(number int64) *ir.Expr {
	if number == arm64SP { // which means the zero register in a branch
		return ir.Const(0)
	}
	return ir.Reg(arm64PtRegs[number])
}

// arm64Condition returns the test of a cbz, a tbz or a b.cond.
func arm64Condition(w word) *ir.Expr {
	ifZero := w.field(24, 1) == 0
	switch {
	case w.is(0x7e000000, 0x34000000):
		return negatedIf(ifZero, ir.Bits(arm64Register(w.dest()), 0, 32<<w.field(31, 1), false))
	case w.is(0x7e000000, 0x36000000):
		return negatedIf(ifZero, ir.Bits(arm64Register(w.dest()), int(w.field(31, 1)<<5|w.field(19, 5)), 1, false))
	case w.field(1, 3) == 7:
		return nil
	}
	flag := func(bit int) *ir.Expr { return ir.Bits(ir.Reg("pstate"), bit, 1, false) }
	negative, zero, carry, overflow := flag(31), flag(30), flag(29), flag(28)
	atLeast := ir.Apply(ir.OpEq, negative, overflow)
	tests := [7]*ir.Expr{zero, carry, negative, overflow, ir.Apply(ir.OpAnd, carry, not(zero)), atLeast, ir.Apply(ir.OpAnd, atLeast, not(zero))}
	return negatedIf(w.field(0, 1) != 0, tests[w.field(1, 3)])
}

// Stub returns the slot that code jumps through, if it does nothing else, as an
// entry of the PLT does.
func (a *Arch) Stub(code Code) (slot uint64, ok bool) {
	const longest = 6
	var insns []insn
	for in, err := range a.instructions(code) {
		if insns = append(insns, in); err != nil || len(insns) > longest {
			break
		}
		if in.flow == flowIndirectJump {
			slot = a.set.indirect(insns).slot
		}
		if in.flow != flowNext {
			break
		}
	}
	return slot, slot != 0
}

// After returns the address to which the call at addr returns. It fails if that
// is the head of a loop without the call, where a probe would fire at each turn.
func (f *Func) After(addr uint64) (uint64, bool) {
	call, ok := f.index(addr)
	if !ok || !f.insns[call].flow.isCall() {
		return 0, false
	}
	next := f.insns[call].end()
	reached := map[uint64]bool{}
	for queue := []uint64{next}; len(queue) > 0; queue = queue[1:] {
		i, inside := f.index(queue[0])
		if !inside {
			continue
		}
		visit := func(to uint64) {
			if !reached[to] {
				reached[to], queue = true, append(queue, to)
			}
		}
		if in := &f.insns[i]; in.flow.isDirect() && in.flow != flowCall {
			visit(in.target)
		}
		if in := &f.insns[i]; in.flow.continues() {
			visit(in.end())
		}
	}
	return next, f.contains(next) && (reached[addr] || !reached[next])
}
