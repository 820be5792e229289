package arch

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// CallsSince walks back from addr along every path, as far as an instruction that
// reaches the word at offset from the stack pointer, or that takes an address from
// start up to it. It hands each call on the way to visit, which says whether to go on.
func (f *Func) CallsSince(addr uint64, start, offset int64, visit func(call Branch) bool) {
	sources := map[uint64][]int{} // by target, with the indirect jumps under 0
	for i, in := range f.insns {
		if in.flow == flowJump || in.flow == flowBranch || in.flow == flowIndirectJump {
			sources[in.target] = append(sources[in.target], i)
		}
	}
	first, ok := f.index(addr)
	seen := map[int]bool{}
	for queue := []int{first}; ok && len(queue) > 0; queue = queue[1:] {
		i := queue[0]
		before := slices.Clip(sources[f.insns[i].addr])
		switch {
		case f.insns[i].addr == f.entry:
			continue
		case i > 0 && f.insns[i-1].flow.continues():
			before = append(before, i-1)
		case len(before) == 0:
			before = sources[0]
		}
		for _, j := range before {
			in := &f.insns[j]
			if !seen[j] && !f.reaches(in, start, offset) &&
				(!in.flow.isCall() || visit(Branch{Addr: in.addr, Target: in.target, Call: true})) {
				queue = append(queue, j)
			}
			seen[j] = true
		}
	}
}

func (f *Func) reaches(in *insn, start, offset int64) bool {
	return slices.ContainsFunc(f.accesses(in), func(a access) bool {
		return !a.fromFP && !a.anywhere && a.offset <= offset && (offset < a.offset+a.width || a.width == 0 && start <= a.offset)
	})
}

// SetsSecondResult reports whether, on the way straight to a return, f puts a value
// in the second result register that nothing but its caller can read.
func (f *Func) SetsSecondResult() bool {
	for ret := range f.insns {
		for i := ret - 1; f.insns[ret].flow == flowReturn && i >= 0; i-- {
			in := &f.insns[i]
			named, set := f.setsSecondResult(in)
			if set {
				return true
			}
			if named || in.flow != flowNext && in.flow != flowBranch {
				break
			}
		}
	}
	return false
}

var arm64SecondResult = regexp.MustCompile(`\b[WX]1\b`)

func (f *Func) setsSecondResult(in *insn) (named, set bool) {
	x, isX86 := f.arch.set.(x86)
	if !isX86 {
		inst, err := arm64asm.Decode(in.bytes)
		at := slices.IndexFunc(inst.Args[:], func(a arm64asm.Arg) bool { return a != nil && arm64SecondResult.MatchString(a.String()) })
		reads := onlyReads(inst.Op) || in.flow != flowNext
		return at >= 0 || err != nil, !reads && (at == 0 || at == 1 && inst.Op == arm64asm.LDP)
	}
	inst := x.operands(in)
	at := slices.IndexFunc(inst.Args[:], func(arg x86asm.Arg) bool { return names(arg, "dx") })
	dest, _ := general(inst.Args[0])
	return at >= 0 || inst.Op == 0 || slices.Contains(readsAX, inst.Op), dest == "dx" && inst.Args[1] != nil && !isComparison(inst.Op) ||
		dest == "dx" && inst.Op != x86asm.POP && slices.Contains(overwrites, inst.Op)
}

// names reports whether an operand is a register, or an address that uses it.
func names(arg x86asm.Arg, register string) bool {
	mem, _ := arg.(x86asm.Mem)
	return slices.ContainsFunc([]x86asm.Arg{arg, mem.Base, mem.Index}, func(a x86asm.Arg) bool {
		name, _ := general(a)
		return name == register
	})
}

// CopiesIncoming reports whether the code between its entry and end copies what
// its caller left in one of some registers.
func (f *Func) CopiesIncoming(end uint64, registers ...string) bool {
	written := map[string]bool{}
	for i, _ := f.index(f.entry); i < len(f.insns) && f.insns[i].addr < end; i++ {
		if source := f.copied(&f.insns[i]); slices.Contains(registers, source) && !written[source] {
			return true
		}
		written[f.destination(&f.insns[i])] = true
	}
	return false
}

var arm64Name = strings.NewReplacer("W", "x", "X", "x")

// copied returns the register that a move or a store takes its value from.
func (f *Func) copied(in *insn) string {
	if x, isX86 := f.arch.set.(x86); isX86 {
		if inst := x.operands(in); inst.Op == x86asm.MOV {
			name, _ := general(inst.Args[1])
			return name
		}
	} else if inst, err := arm64asm.Decode(in.bytes); err == nil && inst.Op == arm64asm.MOV {
		return arm64Name.Replace(inst.Args[1].String())
	} else if err == nil && strings.HasPrefix(inst.Op.String(), "ST") {
		return arm64Name.Replace(inst.Args[0].String())
	}
	return ""
}

// LastShift returns the last instruction below the address end whose result goes to
// a register, if that is a shift to the right.
func (f *Func) LastShift(register string, end uint64) (addr uint64, ok bool) {
	for i, _ := f.index(end); i > 0; i-- {
		if in := &f.insns[i-1]; in.flow == flowNext && f.destination(in) == register {
			return in.addr, slices.Contains([]string{"shr", "sar", "lsr", "asr"}, f.arch.set.mnemonic(in))
		}
	}
	return 0, false
}

// Destinations lists the registers that f's instructions name for their results.
func (f *Func) Destinations() (registers []string) {
	for i := range f.insns {
		registers = append(registers, f.destination(&f.insns[i]))
	}
	return registers
}

func (f *Func) destination(in *insn) string {
	if x, isX86 := f.arch.set.(x86); isX86 {
		inst := x.operands(in)
		if name, _ := general(inst.Args[0]); inst.Op != x86asm.PUSH && !isComparison(inst.Op) {
			return name
		}
	} else if inst, err := arm64asm.Decode(in.bytes); err == nil && inst.Args[0] != nil && !onlyReads(inst.Op) {
		return arm64Name.Replace(inst.Args[0].String())
	}
	return ""
}

// onlyReads reports whether an instruction leaves its first operand as it is.
func onlyReads(op arm64asm.Op) bool {
	return strings.HasPrefix(op.String(), "ST") || slices.Contains([]string{"CMP", "CMN", "TST", "CCMP", "CCMN"}, op.String())
}
