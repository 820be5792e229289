package arch

// Bounds on the instructions of Go's stack check, and of the code that grows
// the stack, which saves and reloads every argument register.
const (
	maxCheckLength  = 12
	maxGrowthLength = 160
)

// GoEntry returns the first address of a Go function that runs exactly once per
// call: the end of its stack check, or its entry if it has none. The arguments
// and the stack pointer are still as they were at entry. Only the prologue and
// the code that it branches to are decoded.
func (a *Arch) GoEntry(code Code) uint64 { return a.goStackCheck(code).end }

type stackCheck struct {
	end   uint64
	retry uint64 // the jump back to the check, once the stack has grown
}

// goStackCheck goes by shape, since a stripped file may not name morestack.
// Before the stack pointer changes, the check branches on "lower or same" to a
// block that makes one call and jumps back.
func (a *Arch) goStackCheck(code Code) stackCheck {
	start := frame{sp: depth{kind: depthExact}}
	count := 0
	for in, err := range a.instructions(code) {
		count++
		if err != nil || count > maxCheckLength || !in.flow.continues() || a.set.adjust(&in, start).sp != start.sp {
			break
		}
		if !a.set.isLowerOrSame(&in) {
			continue
		}
		if jump, ok := a.growthJump(code.from(in.target)); ok && jump.target >= code.Addr && jump.target < in.addr {
			return stackCheck{end: in.end(), retry: jump.addr}
		}
		break
	}
	return stackCheck{end: code.Addr}
}

// growthJump returns the jump that ends a straight block with one call.
func (a *Arch) growthJump(block Code) (insn, bool) {
	calls, count := 0, 0
	for in, err := range a.instructions(block) {
		count++
		switch {
		case err != nil || count > maxGrowthLength:
			return insn{}, false
		case in.flow.isCall():
			calls++
		case in.flow != flowNext:
			return in, in.flow == flowJump && calls == 1
		}
	}
	return insn{}, false
}
