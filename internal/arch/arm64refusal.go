package arch

import "slices"

// refusal follows arch/arm64/kernel/probes. The kernel simulates the branches
// that it knows, and adr. It steps a copy of anything else, and goes on at the
// next instruction whatever the copy did.
func (aarch64) refusal(before []insn, in *insn, _ []insn) refusal {
	w := wordOf(in)
	var why string
	switch {
	case w.is(0xfe9f0800, 0xd61f0800), w.isReturnSignedWithPC():
		why = "the kernel cannot step a branch that authenticates its target"
	case w.is(0xff000000, 0xd4000000), w.is(0xfff00000, 0xd5100000), w.is(0xfff8f01f, 0xd500401f), w.is(0xfffff3e0, 0xd69f03e0):
		why = "the kernel cannot step a system call, a trap or a write to a system register"
	case w.is(0xffffffe0, 0xd53b4220):
		why = "the kernel cannot step a read of the interrupt mask"
	case w.is(0xfffff01f, 0xd503201f) && !slices.Contains(steppableHints, w.field(5, 7)):
		why = "the kernel cannot step that hint instruction"
	case w.isLiteralLoad():
		why = "the kernel cannot step a load of a literal"
	case w.is(0x3f800000, 0x08000000), inStretch(before, marksExclusive):
		why = "a trap between an exclusive load and its store makes the program retry for ever"
	case w.is(0x3b200c00, 0x19000400):
		why = "the kernel cannot step one of the three instructions of a memory copy or set"
	case w.is(0xff000010, 0x54000010), w.isCompareBranch():
		why = "some kernels do not know that it branches"
	case w.is(0xffffdbff, 0xdac183fe), w.is(0xffc0001f, 0xf380001f), len(before) > 0 && wordOf(&before[len(before)-1]) == pacm:
		why = "it signs or checks the return address by its own place, which the kernel's copy lacks"
	}
	return refusal{why: why}
}

// pacm makes the next signing instruction use its own address too.
const pacm = 0xd50324ff

// steppableHints are nop, xpaclri, the signing instructions and bti. Those that
// authenticate, such as autiasp, are not among them.
var steppableHints = []int64{0, 7, 8, 10, 24, 25, 26, 27, 32, 34, 36, 38}

func marksExclusive(in *insn) (opens, closes bool) {
	w := wordOf(in)
	isCASP, isCLREX := w.is(0x80200000, 0x00200000), w.is(0xfffff0ff, 0xd503305f)
	if w.is(0x3f800000, 0x08000000) && !isCASP {
		return w.field(22, 1) == 1, w.field(22, 1) == 0
	}
	return false, isCLREX
}
