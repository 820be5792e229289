package arch

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Fate is what becomes of a call's result. A greater one outweighs a lesser.
type Fate int

const (
	// Ignored is overwritten on every path before anything reads it.
	Ignored Fate = iota
	// Unknown may be read, as by the caller's own caller.
	Unknown
	// Used is read on some path.
	Used
)

// maxFollowed bounds the instructions that are searched for a result's use.
const maxFollowed = 256

// Callers returns the direct calls and jumps that go to entry.
func (t *Text) Callers(entry uint64) []uint64 {
	found := slices.Clone(t.callers()[entry])
	for _, s := range t.segments {
		if t.arch != arm64 && s.contains(entry) {
			found = append(found, t.nearBranches(s, entry-s.Addr)...)
		}
	}
	return found
}

// findCallers lists the far branches by target, once for all of a glob's functions.
func (t *Text) findCallers() map[uint64][]uint64 {
	callers := map[uint64][]uint64{}
	for _, s := range t.segments {
		if t.arch == arm64 {
			for at := 0; at+4 <= len(s.Bytes); at += 4 {
				if in, _ := t.arch.set.decode(s.Bytes[at:], s.Addr+uint64(at)); in.flow == flowCall || in.flow == flowJump {
					callers[in.target] = append(callers[in.target], in.addr)
				}
			}
			continue
		}
		for at := nextFarBranch(s.Bytes, 0); at+5 <= len(s.Bytes); at = nextFarBranch(s.Bytes, at+1) {
			target := farTarget(s, at)
			callers[target] = append(callers[target], s.Addr+uint64(at))
		}
	}
	return callers
}

// ResultOf says what f does with the first result register of its call at addr,
// which for a float is a vector register.
// Only x86 is followed. A tail call, a return or a jump out of f passes the
// result on, and has the fate passed.
func (f *Func) ResultOf(addr uint64, float bool, passed Fate) Fate {
	x, isX86 := f.arch.set.(x86)
	call, ok := f.index(addr)
	if !isX86 || !ok {
		return Unknown
	} else if f.insns[call].flow != flowCall {
		return passed
	}
	fate, accesses := Ignored, accessesAX
	if float {
		accesses = accessesX0
	}
	for queue, done := []uint64{f.insns[call].end()}, 0; done < len(queue); done++ {
		i, inside := f.index(queue[done])
		if !inside || f.insns[i].flow == flowReturn {
			fate = max(fate, passed)
			continue
		}
		in := &f.insns[i]
		inst := x.operands(in)
		switch reads, writes := accesses(&inst); {
		case reads:
			return Used
		case inst.Op == 0 || in.flow == flowIndirectJump || done > maxFollowed || float && in.flow.isCall(): // it may be an argument
			fate = max(fate, Unknown)
		case !writes && !in.flow.isCall():
			if in.flow.continues() && !slices.Contains(queue, in.end()) {
				queue = append(queue, in.end())
			}
			if in.flow.isDirect() && !slices.Contains(queue, in.target) {
				queue = append(queue, in.target)
			}
		}
	}
	return fate
}

var (
	// readsAX do so without naming it.
	readsAX = []x86asm.Op{
		x86asm.CBW, x86asm.CWDE, x86asm.CDQE, x86asm.CWD, x86asm.CDQ, x86asm.CQO,
		x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CMPXCHG, x86asm.SYSCALL,
	}
	// overwrites take nothing from their first operand.
	overwrites = []x86asm.Op{
		x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.POP, x86asm.MOVD, x86asm.MOVQ,
		x86asm.CVTTSD2SI, x86asm.CVTTSS2SI,
		x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE, x86asm.SETE, x86asm.SETNE,
		x86asm.SETG, x86asm.SETGE, x86asm.SETL, x86asm.SETLE, x86asm.SETS, x86asm.SETNS,
	}
)

func accessesAX(inst *x86asm.Inst) (reads, writes bool) {
	isAX := func(arg x86asm.Arg) bool {
		name, _ := general(arg)
		return name == "ax"
	}
	if inst.Op == x86asm.NOP || inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1] {
		return false, isAX(inst.Args[0])
	}
	writes = isAX(inst.Args[0]) && (slices.Contains(overwrites, inst.Op) || inst.Op == x86asm.IMUL && inst.Args[2] != nil)
	reads = slices.Contains(readsAX, inst.Op) || inst.Op == x86asm.IMUL && inst.Args[1] == nil
	for i, arg := range inst.Args {
		mem, _ := arg.(x86asm.Mem)
		reads = reads || isAX(mem.Base) || isAX(mem.Index) || isAX(arg) && (i > 0 || !writes)
	}
	return reads, writes
}

// overwritesVector take nothing from the float in their first operand.
var overwritesVector = []x86asm.Op{
	x86asm.MOVSS, x86asm.MOVSD_XMM, x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVUPS, x86asm.MOVUPD,
	x86asm.MOVDQA, x86asm.MOVDQU, x86asm.CVTSI2SS, x86asm.CVTSI2SD, x86asm.CVTSS2SD, x86asm.CVTSD2SS,
}

func accessesX0(inst *x86asm.Inst) (reads, writes bool) {
	first, later := inst.Args[0] == x86asm.X0, slices.Contains(inst.Args[1:], x86asm.Arg(x86asm.X0))
	if first && later && slices.Contains([]x86asm.Op{x86asm.XORPS, x86asm.XORPD, x86asm.PXOR}, inst.Op) {
		return false, true
	}
	writes = first && slices.Contains(overwritesVector, inst.Op)
	return later || first && !writes, writes
}
