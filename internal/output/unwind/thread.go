package unwind

import (
	"encoding/binary"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/ir"
)

// Why a step fails.
const (
	cutCapture  = "the captured part of the stack ends here"
	cutRegister = "the unwind table needs a register that was not saved"
	cutTable    = "the unwind table cannot be followed"
)

// arm64AddressMask drops the authentication code from a signed return address.
const arm64AddressMask = 1<<48 - 1

// slot is a register's value, or why that is not known.
type slot struct {
	value uint64
	cut   string
}

// thread is the state of one frame, with registers by DWARF number.
type thread struct {
	arch *arch.Arch
	pc   uint64
	// interrupted means that pc is about to run. Otherwise it follows a call.
	interrupted bool
	regs        [cfi.NumRegs]slot
	sp          uint64 // the register's number
	stack       []byte
	stackAddr   uint64
}

func newThread(a *arch.Arch, s *Sample) thread {
	t := thread{arch: a, interrupted: !s.AfterReturn, stack: s.Stack}
	for number := range t.regs {
		if offset, ok := a.DWARFOffset(number); ok {
			t.regs[number].value = t.truncate(binary.NativeEndian.Uint64(s.Regs[offset:]))
		} else {
			t.regs[number].cut = cutRegister
		}
	}
	ip, _ := a.DWARFNumber(a.IP)
	t.sp, _ = a.DWARFNumber(a.SP)
	t.stackAddr = t.regs[t.sp].value
	t.setPC(t.regs[ip].value)
	return t
}

func (t *thread) truncate(n uint64) uint64 { return n & (1<<(8*t.arch.PtrSize) - 1) }

func (t *thread) setPC(pc uint64) {
	if t.arch.Name == ir.ARM64 {
		pc &= arm64AddressMask
	}
	t.pc = pc
}

// instruction returns an address in the frame's current instruction. A return
// address may already be on another line, or past a function that never returns.
func (t *thread) instruction() uint64 {
	if t.interrupted {
		return t.pc
	}
	return t.pc - 1
}

func (t *thread) load(addr uint64) slot {
	offset, size := t.truncate(addr)-t.stackAddr, uint64(t.arch.PtrSize)
	switch {
	case offset > uint64(len(t.stack)) || uint64(len(t.stack))-offset < size:
		return slot{cut: cutCapture}
	case size == 4:
		return slot{value: uint64(binary.LittleEndian.Uint32(t.stack[offset:]))}
	default:
		return slot{value: binary.LittleEndian.Uint64(t.stack[offset:])}
	}
}

func (t *thread) register(number int) slot {
	if number < 0 || number >= len(t.regs) {
		return slot{cut: cutRegister}
	}
	return t.regs[number]
}

// step moves to the caller, or says why it cannot. A pc of 0 ends the stack.
func (t *thread) step(p *place) (cut string) {
	row := p.row
	cfa := t.register(row.CFA.Reg)
	cfa.value = t.truncate(cfa.value + uint64(row.CFA.Offset))
	if row.CFA.Expr != nil {
		cfa = t.evaluate(row.CFA.Expr)
	}
	if cfa.cut != "" {
		return cfa.cut
	}
	sp := t.regs[t.sp].value
	caller := t.regs
	caller[t.sp] = cfa
	for number := range row.Regs {
		if rule := &row.Regs[number]; rule.Kind != cfi.Same {
			caller[number] = t.recover(rule, number, cfa.value)
		}
	}
	pc := caller[row.ReturnReg]
	switch {
	case pc.cut != "":
		return pc.cut
	case caller[t.sp].cut != "":
		return caller[t.sp].cut
	case !row.Signal && (caller[t.sp].value < sp || caller[t.sp].value == sp && !t.interrupted):
		return cutTable // only a leaf can have no frame
	}
	t.regs, t.interrupted = caller, row.Signal
	t.setPC(pc.value)
	if p.injected && t.arch.Link != "" {
		// Go fakes such a call by pushing the link register.
		t.regs[row.ReturnReg] = t.load(t.regs[t.sp].value)
		t.regs[t.sp].value += 16
	}
	return ""
}

func (t *thread) recover(rule *cfi.Rule, number int, cfa uint64) slot {
	switch rule.Kind {
	case cfi.AtOffset:
		addr := t.truncate(cfa + uint64(rule.Offset))
		if addr < t.regs[t.sp].value {
			// Compilers leave the rule in force after an epilogue has popped it.
			return t.regs[number]
		}
		return t.load(addr)
	case cfi.IsOffset:
		return slot{value: t.truncate(cfa + uint64(rule.Offset))}
	case cfi.InRegister:
		return t.register(rule.Reg)
	case cfi.IsExpr:
		return t.evaluate(rule.Expr, cfa)
	case cfi.AtExpr:
		addr := t.evaluate(rule.Expr, cfa)
		if addr.cut != "" {
			return addr
		}
		return t.load(addr.value)
	default:
		return slot{cut: cutRegister}
	}
}
