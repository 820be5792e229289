package arch

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// An access is an instruction's use of an address that it counts from the stack
// pointer or the frame pointer. One that only takes the address has no width.
type access struct {
	fromFP        bool
	offset, width int64
	// setsFP puts the address in the frame pointer, and anywhere has an offset that is not known.
	setsFP, anywhere bool
}

// MayAddress reports whether any instruction below the address end may reach size
// bytes of the stack, at an offset from the stack pointer's value at entry.
// Where the code does not show the stack's depth, cfa is asked for the unwind table's rule.
func (f *Func) MayAddress(offset, size int64, end uint64, cfa func(addr uint64) (register string, offset int64)) bool {
	reaches := func(a access, base depth) bool {
		// What lies below an alloca or an alignment has no such offset.
		return base.kind == depthUnknown || base.kind == depthExact && a.overlaps(offset+base.bytes, size)
	}
	var fromFP []access
	var fps []depth
	for i := 0; i < len(f.insns) && f.insns[i].addr < end; i++ {
		sp := f.depths()[i]
		if sp.kind == depthUnknown {
			switch register, n := cfa(f.insns[i].addr); register {
			case f.arch.SP:
				sp = depth{n - f.arch.EntryCFA, depthExact}
			case f.arch.FP:
				sp.kind = depthAtLeast
			}
		}
		for _, a := range f.accesses(&f.insns[i]) {
			switch {
			case a.fromFP:
				fromFP = append(fromFP, a)
			case reaches(a, sp):
				return true
			case a.setsFP:
				fps = append(fps, depth{sp.bytes - a.offset, sp.kind})
			}
		}
	}
	return slices.ContainsFunc(fps, func(fp depth) bool {
		return slices.ContainsFunc(fromFP, func(a access) bool { return reaches(a, fp) })
	})
}

// MayAddressRealigned is MayAddress for a frame that was realigned, where offset
// counts from the stack pointer as it is in the body.
func (f *Func) MayAddressRealigned(offset, size int64, end uint64) bool {
	return slices.ContainsFunc(f.insns, func(in insn) bool {
		return in.addr < end && slices.ContainsFunc(f.accesses(&in), func(a access) bool { return !a.fromFP && a.overlaps(offset, size) })
	})
}

// StoreWidths lists the widths of x86 code's stores to an offset from the stack
// pointer, below the address end.
func (f *Func) StoreWidths(offset int64, end uint64) (widths []int64) {
	x, isX86 := f.arch.set.(x86)
	for i := 0; isX86 && i < len(f.insns) && f.insns[i].addr < end; i++ {
		inst := x.operands(&f.insns[i])
		mem, _ := inst.Args[0].(x86asm.Mem)
		if base, _ := general(mem.Base); inst.Op == x86asm.MOV && base == "sp" && mem.Index == 0 && mem.Disp == offset {
			widths = append(widths, int64(inst.MemBytes))
		}
	}
	return widths
}

func (a access) overlaps(offset, size int64) bool {
	return a.anywhere || a.offset < offset+size && offset < a.offset+max(a.width, 1)
}

func (f *Func) accesses(in *insn) []access {
	x, isX86 := f.arch.set.(x86)
	switch {
	case in.flow == flowData || f.arch.set.isNop(in):
		return nil
	case isX86:
		return x.accesses(in, int64(f.arch.PtrSize))
	default:
		return wordOf(in).accesses()
	}
}

func (x x86) accesses(in *insn, word int64) []access {
	if isEndbr(in.bytes) {
		return nil
	}
	var all []access
	inst := x.operands(in)
	switch inst.Op {
	case 0:
		return []access{{anywhere: true}}
	case x86asm.PUSH:
		all = append(all, access{offset: -word, width: word})
	default:
	}
	dest, _ := general(inst.Args[0])
	for i, arg := range inst.Args {
		mem, isMem := arg.(x86asm.Mem)
		base, _ := general(mem.Base)
		if !isMem && i > 0 {
			base, _ = general(arg)
		}
		if base == "sp" || base == "bp" {
			setsFP := dest == "bp" && (!isMem || inst.Op == x86asm.LEA)
			all = append(all, access{fromFP: base == "bp", offset: int64(int32(mem.Disp)), width: int64(inst.MemBytes), setsFP: setsFP})
		}
	}
	return all
}

func (w word) accesses() []access {
	if w.base() != arm64SP && w.base() != arm64FP {
		return nil
	}
	a := access{fromFP: w.base() == arm64FP}
	isVector := w.field(26, 1) == 1
	scale := w.field(30, 2)
	if isVector && w.field(23, 1) == 1 {
		scale = 4
	}
	switch addend, isSum := w.addend(); {
	case isSum && w.dest() == arm64SP:
		return nil
	case isSum:
		a.offset, a.setsFP = addend, w.dest() == arm64FP
	case w.is(0x3b000000, 0x39000000): // ldr or str with a scaled offset
		a.offset, a.width = w.field(10, 12)<<scale, 1<<scale
	case w.is(0x3b200000, 0x38000000): // with an unscaled one, which may be added afterwards
		if a.width = 1 << scale; w.field(10, 2) != 1 {
			a.offset = w.signed(12, 9)
		}
	case w.is(0x3a000000, 0x28000000): // ldp or stp, likewise
		if scale = 2 + w.field(31, 1); isVector {
			scale = 2 + w.field(30, 2)
		}
		if a.width = 2 << scale; w.field(23, 2) != 1 {
			a.offset = w.signed(15, 7) << scale
		}
	case w.is(0x0a000000, 0x08000000), w.is(0xbfe00000, 0x8b200000) && w.dest() != arm64SP: // any other load or store; a sum with a register
		a.anywhere = true
	default:
		return nil
	}
	return []access{a}
}
