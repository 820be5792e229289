package compile

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// goHost is a Go function, studied to find where its inlined calls begin.
type goHost struct {
	*flow
	// starts has every instruction. work leaves out those that only shuffle
	// values, which carry the position of whatever they move.
	starts, work []uint64
}

// goCopyEntry returns where an inlined Go call is counted. Go records no entry
// for it, and its first instruction may be a stray reload in another branch, or
// the head of a loop.
func (b *Binary) goCopyEntry(h *body) uint64 {
	host := b.goHostOf(h)
	if host == nil {
		return h.entry
	}
	own := keep(host.work, h.holds)
	if len(own) == 0 {
		own = keep(host.starts, h.holds)
	}
	// The compiler leaves a no-op at the call, unless it can use any other
	// instruction of that line. Only the no-op is sure to run once per call.
	mark := h.goCopy.Mark
	if b.arch.IsNop(b.instructionAt(mark)) {
		return host.firstIn(host.at(mark), keep(own, func(addr uint64) bool { return addr > mark }), mark)
	}
	var blocks []int
	for _, addr := range own {
		blocks = append(blocks, host.at(addr))
	}
	head := host.common(blocks)
	if head < 0 {
		return h.entry
	}
	if host.loops(head, func(block int) bool { return host.belongsTo(block, h) }) {
		head = host.blocks[head].dominator
	}
	return host.firstIn(head, own, host.last(head, host.starts))
}

// firstIn returns the first of addrs that is in a block, or else otherwise.
func (host *goHost) firstIn(block int, addrs []uint64, otherwise uint64) uint64 {
	if i := slices.IndexFunc(addrs, func(addr uint64) bool { return host.at(addr) == block }); i >= 0 {
		return addrs[i]
	}
	return otherwise
}

// belongsTo reports whether all the work in a block is an inlined copy's.
func (host *goHost) belongsTo(block int, h *body) bool {
	i, _ := slices.BinarySearch(host.work, host.blocks[block].start)
	for ; i < len(host.work) && host.at(host.work[i]) == block; i++ {
		if !h.holds(host.work[i]) {
			return false
		}
	}
	return true
}

// goHostOf returns nil for code that cannot be decoded.
func (b *Binary) goHostOf(h *body) *goHost {
	entry := h.goFunc.Entry
	if host, ok := b.goHosts[entry]; ok {
		return host
	}
	var host *goHost
	code, _ := b.codeAt(entry)
	if f, err := b.decode(entry); err == nil {
		if starts, work := b.instructions(code); len(starts) > 0 {
			host = &goHost{newFlow(f, starts, b.isGoPanic), starts, work}
		}
	}
	b.goHosts[entry] = host
	return host
}

func (b *Binary) isGoPanic(addr uint64) bool {
	name, ok := strings.CutPrefix(b.label(addr), "runtime.")
	return ok && (strings.HasPrefix(name, "panic") || strings.HasPrefix(name, "goPanic") || name == "gopanic" || name == "throw" || name == "fatal")
}

func (b *Binary) instructions(code arch.Code) (starts, work []uint64) {
	for at := 0; at < len(code.Bytes); {
		size, shuffles := b.classify(code.Bytes[at:])
		if size == 0 {
			return nil, nil
		}
		if starts = append(starts, code.Addr+uint64(at)); !shuffles {
			work = append(work, code.Addr+uint64(at))
		}
		at += size
	}
	return starts, work
}

// classify returns the size of the instruction that code starts with, or 0 if
// it is none, and whether it only shuffles values.
func (b *Binary) classify(code []byte) (size int, shuffles bool) {
	if b.info.Arch == ir.ARM64 && len(code) >= 4 {
		return 4, shufflesARM64(binary.LittleEndian.Uint32(code))
	}
	inst, err := x86asm.Decode(code, 8*b.arch.PtrSize)
	if err != nil || b.info.Arch == ir.ARM64 {
		return 0, false
	}
	return inst.Len, shufflesX86(inst)
}

// shufflesX86 reports whether an instruction may be the register allocator's
// own: a spill, a reload, a copy, a constant or a jump.
func shufflesX86(inst x86asm.Inst) bool {
	switch inst.Op {
	case x86asm.NOP, x86asm.JMP:
		return true
	case x86asm.XOR, x86asm.XORPS:
		return inst.Args[0] == inst.Args[1]
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVSS, x86asm.MOVSD_XMM, x86asm.MOVUPS, x86asm.LEA, x86asm.XCHG:
		return !slices.ContainsFunc(inst.Args[:2], func(arg x86asm.Arg) bool {
			m, ok := arg.(x86asm.Mem)
			return ok && m.Base != x86asm.RSP && m.Base != x86asm.ESP && (inst.Op != x86asm.LEA || m.Base != x86asm.RIP)
		})
	default:
		return false
	}
}

func shufflesARM64(word uint32) bool {
	for _, form := range [...]struct{ mask, bits uint32 }{
		{0x0a0003e0, 0x080003e0}, // a load or store at sp
		{0x7fe0ffe0, 0x2a0003e0}, // mov of a register
		{0x1f800000, 0x12800000}, // movz, movn, movk
		{0x7f8003e0, 0x320003e0}, // mov of a bit pattern
		{0x7f8003e0, 0x110003e0}, // an address on the stack
		{0x9f000000, 0x90000000}, // adrp
		{0xfc000000, 0x14000000}, // b
		{0xffffffff, 0xd503201f}, // nop
		{0xffffffff, 0},          // padding
	} {
		if word&form.mask == form.bits {
			return true
		}
	}
	return false
}
