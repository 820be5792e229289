package arch

import "strings"

// The opcode sets of arch/x86/kernel/uprobes.c. The kernel looks at the first
// opcode byte alone, even where a VEX or EVEX prefix gives it another meaning,
// and so takes every opcode that starts with 0f.
const (
	// refusedOpcodes are port I/O, interrupts, iret and privileged instructions.
	refusedOpcodes = "\x07\x17\x1f\x6c\x6d\x6e\x6f\xcc\xcd\xce\xcf\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb"
	// refusedLongOpcodes are refused as well in 64-bit code.
	refusedLongOpcodes = only32Bit + "\x62\xd6"
	// fixedUpOpcodes are emulated, or have the instruction pointer or the flags
	// set after their single step. The short conditional jumps are, too.
	fixedUpOpcodes = "\x90\x9a\x9d\xc2\xc3\xca\xcb\xe8\xe9\xea\xeb\xff"
)

func (x x86) split(in *insn) x86Encoding {
	e, _ := splitX86(in.bytes, x.long)
	return e
}

// is reports whether the instruction has one of the opcodes of a legacy map.
func (e *x86Encoding) is(opMap byte, opcodes string) bool {
	return !e.vector && e.opMap == opMap && strings.IndexByte(opcodes, e.opcode) >= 0
}

func (x x86) refusal(before []insn, in *insn, after []insn) refusal {
	e := x.split(in)
	if why := x.misread(&e); why != "" {
		if x.isNop(in) || e.onlyVectorRegisters() {
			return refusal{why, PassValues}
		}
		return refusal{why: why}
	}
	opens, closes := x.marksTransaction(in)
	switch {
	case opens || closes || in.flow != flowReturn && inStretch(before, x.marksTransaction):
		return refusal{why: "a trap aborts a hardware transaction"}
	case e.recordsAddress() && x.readsRecordedAddress(after):
		r := refusal{"the x87 unit would record the address of the kernel's copy, which the program then reads", PassCounts}
		if e.onlyLoadsX87() {
			r.pass = PassValues
		}
		return r
	default:
		return e.changedByStep()
	}
}

// misread says why the kernel rejects an instruction, or takes it for another.
func (x x86) misread(e *x86Encoding) string {
	in := func(set string) bool { return (e.vector || e.opMap == 0) && strings.IndexByte(set, e.opcode) >= 0 }
	switch {
	case e.hasPrefix("\x26\x2e\x36\x3e\xf0"):
		return "the kernel refuses a lock, notrack or segment prefix"
	case in(refusedOpcodes), x.long && in(refusedLongOpcodes), in("\x8e") && e.extension() == 2:
		return "the kernel refuses that opcode"
	case e.vector && (in(fixedUpOpcodes) || e.opcode&0xf0 == 0x70):
		return "some kernels mistake that vector instruction for a branch, which would corrupt the program"
	case e.vector && e.opMap >= 8 && e.modRM&0xc7 == 0x05 && x.long:
		return "the kernel mistakes an XOP instruction for a pop, and would not adjust its address"
	case in("\x90") && e.rex&1 != 0:
		return "some kernels mistake that exchange for a nop, which would corrupt the program"
	case e.hasPrefix("\x66") && x86Flow(e).isDirect():
		return "the kernel refuses a branch with an operand-size prefix"
	default:
		return ""
	}
}

// changedByStep knows the instructions that the kernel takes and then gets
// wrong. It runs a copy elsewhere with the trap flag set, expects the trap just
// after it, and mends only the instruction pointer and a near return address.
func (e *x86Encoding) changedByStep() refusal {
	const (
		stringOps = "\xa4\xa5\xa6\xa7\xaa\xab\xac\xad\xae\xaf"
		enclu     = 0xd7
		uiret     = 0xec
	)
	inMemory, ext := e.modRM < 0xc0, e.extension()
	switch {
	case e.is(1, "\x05\x07\x34\x35"):
		return refusal{why: "the kernel would make the system call from a copy, with signals held back, where a new process or thread cannot go on"}
	case e.is(0, "\x9c"):
		return refusal{"the kernel steps it with the trap flag set, which the program would save and later die of", PassCounts}
	case e.is(0, stringOps) && e.hasPrefix("\xf2\xf3"):
		return refusal{"the kernel steps a rep string instruction one element at a time, with a hit for each", PassCounts}
	case e.is(1, "\x00") && ext < 2, e.is(1, "\x01") && (ext < 2 && inMemory || ext == 4), e.is(1, "\xa2"): // sldt, str; sgdt, sidt, smsw; cpuid
		return refusal{"a kernel or hypervisor that emulates it may leave out the trap that ends the step", PassCounts}
	case e.is(0, "\x9a"), e.is(0, "\xff") && (ext == 3 || ext == 2 && e.hasPrefix("\x66") && e.rex&8 == 0):
		return refusal{why: "the kernel would overwrite the return address of a far or 16-bit call with a near one"}
	case e.is(1, "\x01") && (e.modRM == enclu || e.modRM == uiret):
		return refusal{why: "the kernel does not know that it branches"}
	default:
		return refusal{}
	}
}

func (x x86) marksTransaction(in *insn) (opens, closes bool) {
	e := x.split(in)
	return e.is(0, "\xc7") && e.modRM == 0xf8, // xbegin
		e.is(0, "\xc6") && e.modRM == 0xf8 || e.is(1, "\x01") && e.modRM == 0xd5 // xabort, xend
}

// recordsAddress is true of x87 instructions other than those for control.
func (e *x86Encoding) recordsAddress() bool {
	if e.modRM < 0xc0 && e.is(0, "\xd9\xdd") {
		return e.extension() < 4
	}
	isControl := e.is(0, "\xdb\xdf") && e.modRM&0xf8 == 0xe0 // fnclex, fninit, fnstsw
	return e.is(0, "\xd8\xd9\xda\xdb\xdc\xdd\xde\xdf") && !isControl
}

// readsRecordedAddress reports whether code saves the x87 state before the next
// instruction that changes the address in it.
func (x x86) readsRecordedAddress(code []insn) bool {
	for i := range code {
		e := x.split(&code[i])
		ext := e.extension()
		saves := e.is(0, "\xd9\xdd") && ext == 6 || // fnstenv, fnsave
			e.is(1, "\xae") && (ext == 0 || ext == 4 || ext == 6) || e.is(1, "\xc7") && ext == 4 // fxsave, and the xsaves
		if saves && e.modRM < 0xc0 {
			return true
		}
		if e.recordsAddress() || !code[i].flow.continues() {
			break
		}
	}
	return false
}

// onlyLoadsX87 recognises fld, of a constant, a register or memory.
func (e *x86Encoding) onlyLoadsX87() bool {
	if e.modRM >= 0xc0 {
		return e.is(0, "\xd9")
	}
	return e.is(0, "\xd9\xdd") && e.extension() == 0 || e.is(0, "\xdb") && e.extension() == 5
}

// onlyVectorRegisters is true of instructions that cannot fault and write nothing
// else. Several of glibc's string functions start with one that the kernel refuses.
func (e *x86Encoding) onlyVectorRegisters() bool {
	writesVector := map[byte]string{
		1: "\x6e\x6f\x74\x75\x76\xeb\xef", // vmovd, vmovdqa, vpcmpeq, vpor, vpxor
		2: "\x78\x79\x7a\x7b\x7c",         // vpbroadcast
	}
	return e.vector && e.modRM >= 0xc0 && strings.IndexByte(writesVector[e.opMap], e.opcode) >= 0
}
