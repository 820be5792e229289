package arch

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// aarch64 is the instruction set of arm64. It goes by bit patterns (Arm ARM,
// chapter C4), because arm64asm lacks the atomics and pointer authentication.
type aarch64 struct{}

const (
	arm64FP = 29
	arm64SP = 31
)

type word uint32

func wordOf(in *insn) word { return word(binary.LittleEndian.Uint32(in.bytes)) }

func (w word) is(mask, pattern word) bool { return w&mask == pattern }
func (w word) field(low, width int) int64 { return int64(w >> low & (1<<width - 1)) }
func (w word) signed(low, width int) int64 {
	return int64(int32(w) << (32 - low - width) >> (32 - width))
}
func (w word) dest() int64                { return w.field(0, 5) }
func (w word) base() int64                { return w.field(5, 5) }
func (w word) isLiteralLoad() bool        { return w.is(0x3b000000, 0x18000000) }
func (w word) isCompareBranch() bool      { return w.is(0x7e000000, 0x74000000) }
func (w word) isReturnSignedWithPC() bool { return w.is(0xffc0001f, 0x5500001f) }

// addend recognises a 64-bit add or sub of an immediate.
func (w word) addend() (int64, bool) {
	n := w.field(10, 12) << (12 * w.field(22, 1))
	if w.field(30, 1) == 1 {
		n = -n
	}
	return n, w.is(0xbf800000, 0x91000000)
}

func (aarch64) decode(code []byte, addr uint64) (insn, bool) {
	if len(code) < 4 || addr%4 != 0 {
		return insn{}, false
	}
	in := insn{addr: addr, bytes: code[:4]}
	w := wordOf(&in)
	relative := func(low, width int) uint64 { return addr + uint64(4*w.signed(low, width)) }
	switch {
	case w.is(0xfc000000, 0x14000000):
		in.flow, in.target = flowJump, relative(0, 26)
	case w.is(0xfc000000, 0x94000000):
		in.flow, in.target = flowCall, relative(0, 26)
	case w.is(0xff000000, 0x54000000), w.is(0x7e000000, 0x34000000): // b.cond, cbz
		in.flow, in.target = flowBranch, relative(5, 19)
	case w.is(0x7e000000, 0x36000000): // tbz
		in.flow, in.target = flowBranch, relative(5, 14)
	case w.isCompareBranch():
		in.flow, in.target = flowBranch, relative(5, 9)
	case w.is(0xfefff000, 0xd61f0000): // these three with authentication too
		in.flow = flowIndirectJump
	case w.is(0xfefff000, 0xd63f0000):
		in.flow = flowIndirectCall
	case w.is(0xfffff000, 0xd65f0000), w.isReturnSignedWithPC():
		in.flow = flowReturn
	case w.is(0xffe0001f, 0xd4200000), w>>16 == 0: // brk, udf
		in.flow = flowTrap
	case w.isLiteralLoad():
		in.literal = span{addr: relative(5, 19), size: 4 << (w.field(30, 2) % 3)}
		if w>>24 == 0x98 { // ldrsw
			in.literal.size = 4
		}
	}
	return in, true
}

func (aarch64) mnemonic(in *insn) string {
	inst, err := arm64asm.Decode(in.bytes)
	if err != nil {
		return "instruction"
	}
	return strings.ToLower(inst.Op.String())
}

func (aarch64) adjust(in *insn, f frame) frame {
	w := wordOf(in)
	addend, isSum := w.addend()
	switch {
	case isSum && w.dest() == arm64SP && w.base() == arm64SP:
		return f.grow(-addend)
	case isSum && w.dest() == arm64SP && w.base() == arm64FP:
		return f.restore(addend)
	case isSum && w.dest() == arm64FP && w.base() == arm64SP:
		return f.mark(addend)
	case w.is(0xffe003ff, 0xcb2003ff): // sub sp, sp, register
		return f.deepen()
	case w.dest() == arm64SP && (isSum || w.is(0xbfe00000, 0x8b200000) || w.is(0xff800000, 0x92000000)):
		return f.lose()
	case w.base() != arm64SP:
		return f
	case w.is(0x3a800000, 0x28800000): // ldp or stp that writes its base back
		scale := 2 + w.field(31, 1)
		if isVector := w.field(26, 1) == 1; isVector {
			scale = 2 + w.field(30, 2)
		}
		return f.grow(-w.signed(15, 7) << scale)
	case w.is(0x3b200400, 0x38000400): // ldr or str that does
		return f.grow(-w.signed(12, 9))
	default:
		return f
	}
}

func (a aarch64) indirect(insns []insn) indirect {
	last := len(insns) - 1
	w, i := a.lastWrite(insns[:last], wordOf(&insns[last]).base())
	switch {
	case w.is(0xff000000, 0x8b000000): // an offset from a table, added to its base
		return indirect{local: true}
	case w.is(0xffe00c00, 0xf8600800): // ldr with an index
		return indirect{table: a.address(insns[:i], w.base())}
	case w.is(0xffc00000, 0xf9400000): // ldr with an offset
		if page := a.address(insns[:i], w.base()); page != 0 {
			return indirect{slot: page + uint64(8*w.field(10, 12))}
		}
	}
	return indirect{}
}

// address returns what an adrp, and perhaps an add, left in a register, or 0.
func (a aarch64) address(insns []insn, reg int64) uint64 {
	w, i := a.lastWrite(insns, reg)
	offset, isSum := w.addend()
	if isSum {
		w, i = a.lastWrite(insns[:i], w.base())
	} else {
		offset = 0
	}
	if !w.is(0x9f000000, 0x90000000) {
		return 0
	}
	return insns[i].addr&^0xfff + uint64((w.signed(5, 19)<<2|w.field(29, 2))<<12+offset)
}

// lastWrite finds the last instruction of a block that names reg first.
func (aarch64) lastWrite(insns []insn, reg int64) (word, int) {
	for i, in := range slices.Backward(insns) {
		if in.flow != flowNext && in.flow != flowBranch {
			break
		}
		if w := wordOf(&in); in.flow == flowNext && w.dest() == reg {
			return w, i
		}
	}
	return 0, 0
}

func (aarch64) isLowerOrSame(in *insn) bool { return wordOf(in).is(0xff00001f, 0x54000009) }

func (aarch64) isNop(in *insn) bool { return wordOf(in) == 0xd503201f }
