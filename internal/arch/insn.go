package arch

import (
	"fmt"
	"iter"
)

// Code is instructions at a link-time address.
type Code struct {
	Addr  uint64
	Bytes []byte
}

func (c Code) contains(addr uint64) bool { return addr-c.Addr < uint64(len(c.Bytes)) }

// from returns the code from addr on, which is none if addr is outside c.
func (c Code) from(addr uint64) Code {
	if !c.contains(addr) {
		return Code{Addr: addr}
	}
	return Code{Addr: addr, Bytes: c.Bytes[addr-c.Addr:]}
}

// flow is where an instruction sends control.
type flow uint8

const (
	flowNext flow = iota
	flowBranch
	flowJump
	flowCall
	flowIndirectJump
	flowIndirectCall
	flowReturn
	flowTrap
	flowData // a constant among the instructions
)

func (f flow) isDirect() bool { return f == flowBranch || f == flowJump || f == flowCall }
func (f flow) isCall() bool   { return f == flowCall || f == flowIndirectCall }

// continues reports whether the next instruction may follow.
func (f flow) continues() bool { return f == flowNext || f == flowBranch || f.isCall() }

type span struct{ addr, size uint64 }

type insn struct {
	addr    uint64
	bytes   []byte
	flow    flow
	target  uint64 // of a direct branch, jump or call
	literal span   // the constant that it loads from among the instructions
}

func (in *insn) end() uint64 { return in.addr + uint64(len(in.bytes)) }

// indirect is what the code before an indirect jump shows of its target.
type indirect struct {
	local bool   // it is computed as only a switch's is
	slot  uint64 // it is read from this address
	table uint64 // it is read from an array of pointers at this address
}

// instructionSet is what differs between architectures. A method that takes
// several instructions is asked about the last.
type instructionSet interface {
	decode(code []byte, addr uint64) (insn, bool)
	// refusal says why an instruction cannot take a probe, given its neighbours.
	refusal(before []insn, in *insn, after []insn) refusal
	mnemonic(in *insn) string
	isNop(in *insn) bool
	// adjust returns the state of the stack after an instruction.
	adjust(in *insn, f frame) frame
	indirect(insns []insn) indirect
	// isLowerOrSame recognises the branch that ends Go's stack check.
	isLowerOrSame(in *insn) bool
}

// instructions yields those of code in order, and stops after an error.
func (a *Arch) instructions(code Code) iter.Seq2[insn, error] {
	return func(yield func(insn, error) bool) {
		literals := map[uint64]bool{}
		for rest := code; len(rest.Bytes) > 0; {
			in, ok := a.set.decode(rest.Bytes, rest.Addr)
			if !ok {
				yield(insn{}, fmt.Errorf("cannot decode the instruction at %#x (% x)", rest.Addr, rest.Bytes[:min(len(rest.Bytes), 6)]))
				return
			}
			if literals[in.addr] {
				in = insn{addr: in.addr, bytes: in.bytes, flow: flowData}
			}
			for offset := uint64(0); offset < in.literal.size; offset += 4 {
				literals[in.literal.addr+offset] = true
			}
			if !yield(in, nil) {
				return
			}
			rest = rest.from(in.end())
		}
	}
}

// IsNop reports whether code starts with an instruction that does nothing.
func (a *Arch) IsNop(code Code) bool {
	in, ok := a.set.decode(code.Bytes, code.Addr)
	return ok && a.set.isNop(&in)
}
