package arch

import "errors"

// Code is instructions at a link-time address.
type Code struct {
	Addr  uint64
	Bytes []byte
}

// Func is a decoded function.
type Func struct{}

// CheckProbe reports why no probe may go at addr: it is inside an instruction,
// the code before it cannot be decoded, or the kernel refuses or mishandles the
// instruction there. The code must start on an instruction, as a function does.
func (a *Arch) CheckProbe(code Code, addr uint64) error { return nil }

// Decode decodes a whole function. The first part starts at its entry; any
// others are parts that the compiler split off, such as f.cold. It fails on
// bytes that are not an instruction.
func (a *Arch) Decode(parts ...Code) (*Func, error) { return nil, errors.ErrUnsupported }

// ExitKind is a way to leave a function.
type ExitKind int

const (
	// Return is a return instruction.
	Return ExitKind = iota
	// TailCall is a jump to Exit.Target, outside the function.
	TailCall
	// IndirectTailCall is a jump through a register or memory that leaves the
	// function, or that cannot be shown to stay in it as a jump table does.
	IndirectTailCall
	// SelfCall is a jump back to the function's first instruction, so that a
	// probe there fires again. The retry after Go's stack check is not one.
	SelfCall
)

// Exit is an instruction that leaves a function.
type Exit struct {
	Addr uint64
	Kind ExitKind
	// Target is where a TailCall goes. For an IndirectTailCall through a fixed
	// address, such as a GOT slot, it is that address.
	Target uint64
	// Conditional is set if the instruction may also fall through.
	Conditional bool
	// InFrame is set on a jump made while the function's frame is still on the
	// stack. That is no call: it goes to a split-off part, which Decode should
	// have been given.
	InFrame bool
}

// Exits returns the ways out of the function, in address order.
func (f *Func) Exits() []Exit { return nil }

// GoEntry returns the first address of a Go function that runs exactly once per
// call: the end of its stack check, or its entry if it has none. The arguments
// and the stack pointer are still as they were at entry. Only the prologue and
// the code that it branches to are decoded.
func (a *Arch) GoEntry(code Code) uint64 { return code.Addr }
