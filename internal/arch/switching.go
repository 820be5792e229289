package arch

import (
	"encoding/binary"
	"iter"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// StackLoads yields addresses within instructions that may set the stack pointer
// to something other than the stack or frame pointer. It goes by bytes alone,
// so SwitchesStacks must confirm each.
func (t *Text) StackLoads() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range t.segments {
			for at := t.nextStackLoad(s.Bytes, 0); at < len(s.Bytes); at = t.nextStackLoad(s.Bytes, at+1) {
				if !yield(s.Addr + uint64(at)) {
					return
				}
			}
		}
	}
}

func (t *Text) nextStackLoad(b []byte, from int) int {
	if t.arch == arm64 {
		for at := (from + 3) &^ 3; at+4 <= len(b); at += 4 {
			if word(binary.LittleEndian.Uint32(b[at:])).loadsSP() {
				return at
			}
		}
		return len(b)
	}
	const sp, bp, xchg, store, load, lea = 4, 5, 0x87, 0x89, 0x8b, 0x8d
	for at := max(from, 1); at+1 < len(b); at++ {
		op := b[at]
		if op-xchg > lea-xchg || op&1 == 0 {
			continue
		}
		rex := byte(0)
		if t.arch == amd64 {
			if rex = b[at-1]; rex&0xf8 != 0x48 {
				continue
			}
		}
		modRM := b[at+1]
		reg, rm, direct := modRM>>3&7|rex&4<<1, modRM&7|rex&1<<3, modRM >= 0xc0
		toRM := (op == store || op == xchg) && direct && rm == sp && reg != bp
		toReg := op != store && reg == sp && (op != lea || rm != sp && rm != bp)
		if toRM || toReg {
			return at
		}
	}
	return len(b)
}

// loadsSP recognises a move to sp from any register but the frame pointer.
func (w word) loadsSP() bool {
	_, isSum := w.addend()
	return isSum && w.dest() == arm64SP && w.base() != arm64SP && w.base() != arm64FP
}

// SwitchesStacks reports whether the function takes its stack pointer from
// elsewhere. To put back its own, after alloca or an alignment, is no switch.
func (f *Func) SwitchesStacks() bool {
	x, isX86 := f.arch.set.(x86)
	if !isX86 {
		return f.arm64SwitchesStacks()
	}
	// own has the registers and slots that were last set from the stack pointer.
	own := map[x86asm.Arg]bool{}
	resizes, restores := false, false
	for i := range f.insns {
		inst := x.operands(&f.insns[i])
		dest, _ := general(inst.Args[0])
		source, _ := general(inst.Args[1])
		mem, isMem := inst.Args[1].(x86asm.Mem)
		base, _ := general(mem.Base)
		inFrame := base == "sp" || base == "bp"
		isOwn := source == "sp" || own[inst.Args[1]] || inst.Op == x86asm.LEA && (inFrame || own[mem.Base])
		switch {
		case inst.Op == x86asm.XCHG && (dest == "sp" || source == "sp"):
			return true
		case inst.Op == x86asm.AND || inst.Op == x86asm.SUB && source != "":
			resizes = resizes || dest == "sp" || own[inst.Args[0]]
		case inst.Op != x86asm.MOV && inst.Op != x86asm.LEA:
		case dest != "sp":
			own[inst.Args[0]] = isOwn
		case inst.Op == x86asm.MOV && isMem && !inFrame:
			return true
		case !isOwn && source != "bp":
			restores = true
		}
	}
	return restores && !resizes
}

func (f *Func) arm64SwitchesStacks() bool {
	resizes, restores := false, false
	own := map[int64]bool{arm64SP: true}
	for i := range f.insns {
		w := wordOf(&f.insns[i])
		_, isSum := w.addend()
		switch {
		case w.loadsSP():
			restores = restores || !own[w.base()]
		case w.is(0xff000000, 0xcb000000), w.is(0xff800000, 0x92000000): // sub a register, and
			resizes = resizes || own[w.base()]
		case isSum:
			own[w.dest()] = own[w.base()] || w.base() == arm64FP
		case w.is(0x0a400000, 0x08400000) && w.dest() != arm64SP: // a load
			own[w.dest()] = false
			if w.is(0x38000000, 0x28000000) && w.field(10, 5) != arm64SP { // of a pair
				own[w.field(10, 5)] = false
			}
		case w.is(0xffe0ffe0, 0xaa0003e0) && w.dest() != arm64SP: // mov
			own[w.dest()] = own[w.field(16, 5)] && w.field(16, 5) != arm64SP
		}
	}
	return restores && !resizes
}

// ReadsReturnAddress reports whether the function copies its return address, as
// __builtin_return_address does.
func (f *Func) ReadsReturnAddress() bool {
	x, isX86 := f.arch.set.(x86)
	if !isX86 {
		const xpaclri = 0xd50320ff
		return slices.ContainsFunc(f.insns, func(in insn) bool {
			w := wordOf(&in)
			return w == xpaclri || w.is(0xffffffe0, 0xaa1e03e0) // mov from x30
		})
	}
	framePointer := depth{}
	for i := range f.insns {
		inst, at := x.operands(&f.insns[i]), f.depths()[i]
		dest, _ := general(inst.Args[0])
		source, _ := general(inst.Args[1])
		mem, _ := inst.Args[1].(x86asm.Mem)
		base, _ := general(mem.Base)
		slot := depth{bytes: int64(int32(mem.Disp)), kind: depthExact}
		switch {
		case inst.Op != x86asm.MOV || mem.Index != 0:
		case dest == "bp" && source == "sp":
			framePointer = at
		case base == "sp" && at == slot, base == "bp" && framePointer == slot && slot.bytes == int64(f.arch.PtrSize):
			return true
		}
	}
	return false
}

// Mentions yields the addresses that instructions may compute, other than to
// branch there. It goes by bytes, and yields too many rather than too few. got
// is what 386 code adds its offsets to.
func (t *Text) Mentions(got uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range t.segments {
			if t.arch == arm64 {
				arm64Mentions(s, yield)
				continue
			}
			for at := 2; at+4 <= len(s.Bytes); at++ {
				n := binary.LittleEndian.Uint32(s.Bytes[at:])
				addr := uint64(n)
				if isLea := s.Bytes[at-2] == 0x8d; isLea && t.arch == amd64 && s.Bytes[at-1]&0xc7 == 5 {
					addr = s.Addr + uint64(at+4) + uint64(int32(n))
				} else if isLea && t.arch == i386 {
					addr = uint64(uint32(got) + n)
				}
				if !yield(addr) {
					return
				}
			}
		}
	}
}

// arm64Mentions pairs each add with the last few pages that adrp gave its register.
func arm64Mentions(s Code, yield func(uint64) bool) {
	var pages [32][4]uint64
	for at := 0; at+4 <= len(s.Bytes); at += 4 {
		w, addr := word(binary.LittleEndian.Uint32(s.Bytes[at:])), s.Addr+uint64(at)
		relative := uint64(w.signed(5, 19)<<2 | w.field(29, 2))
		switch offset, isSum := w.addend(); {
		case w.is(0x9f000000, 0x90000000):
			last := &pages[w.dest()]
			*last = [4]uint64{addr&^0xfff + relative<<12, last[0], last[1], last[2]}
		case w.is(0x9f000000, 0x10000000) && !yield(addr+relative):
			return
		case isSum:
			for _, page := range pages[w.base()] {
				if !yield(page + uint64(offset)) {
					return
				}
			}
		}
	}
}
