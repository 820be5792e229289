package arch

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
	// Unwound is set on a jump at which the stack pointer is known to be back
	// at its value on entry.
	Unwound bool
}

// lookBack is how many instructions are searched for an indirect jump's target.
const lookBack = 16

// Exits returns the ways out of the function, in address order.
func (f *Func) Exits() []Exit {
	var exits []Exit
	retry := f.arch.goStackCheck(f.parts[0]).retry
	for i, in := range f.insns {
		direct := in.flow == flowJump || in.flow == flowBranch
		exit := Exit{Addr: in.addr, Target: in.target, Conditional: in.flow == flowBranch}
		switch {
		case in.flow == flowReturn:
			exit.Kind = Return
		case direct && in.target == f.entry && in.addr != retry:
			exit.Kind = SelfCall
		case direct && !f.contains(in.target):
			exit.Kind, exit.InFrame = TailCall, f.depths()[i].inFrame()
		case in.flow == flowIndirectJump:
			jump := f.indirect(i)
			if jump.local {
				continue
			}
			exit.Kind, exit.Target = IndirectTailCall, jump.slot
		default:
			continue
		}
		exit.Unwound = exit.Kind != Return && f.depths()[i] == depth{kind: depthExact}
		exits = append(exits, exit)
	}
	return exits
}

// indirect describes the indirect jump at index i.
func (f *Func) indirect(i int) indirect {
	jump := f.arch.set.indirect(f.insns[max(0, i-lookBack) : i+1])
	if jump.table != 0 && f.Pointer != nil {
		first, ok := f.Pointer(jump.table)
		jump.local = ok && first != f.entry && f.contains(first)
	}
	jump.local = jump.local || jump.slot == 0 && f.depths()[i].inFrame()
	return jump
}
