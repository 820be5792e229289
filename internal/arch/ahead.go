package arch

import (
	"fmt"
	"slices"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// maxJumpsPerCall bounds the probed jumps that one call can pass. Each costs a
// trap, though a cheap one, even when it does not lead to the return.
const maxJumpsPerCall = 3

// approach is a jump from which straight code leads to a return instruction.
type approach struct {
	// jump and start are indexes of instructions. The code begins at start.
	jump, start int
	// when is zero if the jump goes elsewhere, and nil if it cannot.
	when *ir.Expr
}

// Anticipator moves the probes on one function's return instructions, which the
// kernel single-steps, back to the jumps that lead to them.
type Anticipator struct {
	text *Text
	f    *Func
	// probed reports any other probe, whose hit a return must not overtake.
	probed  func(addr uint64) bool
	private func() bool
	// reach holds, for each jump that has a probe, the instructions after it.
	reach map[int][]bool
}

// Anticipator prepares to move the returns of f.
func (t *Text) Anticipator(f *Func, probed func(addr uint64) bool) *Anticipator {
	return &Anticipator{text: t, f: f, probed: probed, private: sync.OnceValue(f.keepsStackPrivate), reach: map[int][]bool{}}
}

// Move returns the sites that give the same hits as one on a return instruction.
// If none is cheaper, that is the site itself, with the reason in its Placement.
func (a *Anticipator) Move(site ir.Site) []ir.Site {
	ret, ok := a.f.index(site.Addr)
	if a.text.arch != amd64 || !ok || a.f.insns[ret].flow != flowReturn {
		return []ir.Site{site}
	}
	moved, refusal := a.move(site, ret)
	if refusal != "" {
		addPlacement(&site, "the return's probe stays: "+refusal)
		return []ir.Site{site}
	}
	return moved
}

func (a *Anticipator) move(site ir.Site, ret int) (moved []ir.Site, refusal string) {
	f := a.f
	approaches, refusal := a.approaches(ret)
	if refusal != "" {
		return nil, refusal
	}
	// No goroutine shares its stack.
	private := site.Call.Owner != nil || a.private()
	for _, way := range approaches {
		jump := &f.insns[way.jump]
		c := forecast{"ip": ir.Offset(ir.Reg("ip"), int64(site.Addr-jump.addr))}
		for i := way.start; i < ret; i++ {
			if refusal := a.text.foresee(c, &f.insns[i], private); refusal != "" {
				return nil, f.describe(i) + " " + refusal
			}
		}
		if _, known := c.stack("sp"); !known {
			return nil, "the stack pointer is not known before"
		}
		ahead, refusal := c.rewrite(site)
		if refusal != "" {
			return nil, refusal
		}
		ahead.Place, ahead.When = forward(site.Place, jump.addr-site.Addr), way.when
		addPlacement(&ahead, fmt.Sprintf("%s is seen from %s, which the kernel emulates", f.describe(ret), f.describe(way.jump)))
		moved = append(moved, ahead)
	}
	return moved, a.admit(approaches)
}

// approaches returns every way into the straight code before a return.
func (a *Anticipator) approaches(ret int) (ways []approach, refusal string) {
	f, first := a.f, ret
	follows := func(i int) bool { return i > 0 && f.insns[i-1].end() == f.insns[i].addr }
	for follows(first) && f.insns[first-1].flow == flowNext && ret-first < maxSkipped {
		first--
	}
	from, to := f.insns[first].addr, f.insns[ret].addr
	switch {
	case f.entry >= from && f.entry <= to || !follows(first):
		return nil, "no jump comes before it"
	case f.insns[first-1].flow == flowBranch:
		ways = append(ways, approach{first - 1, first, not(x86{long: true}.condition(&f.insns[first-1]))})
	case f.insns[first-1].flow.continues() || f.insns[first-1].flow == flowTrap:
		return nil, "it follows " + f.describe(first-1)
	}
	for i := range f.insns {
		in := &f.insns[i]
		if in.flow == flowIndirectJump && f.mayLandIn(i, first, ret) {
			return nil, f.describe(i) + " is indirect, and might go there"
		} else if !in.flow.isDirect() || in.target < from || in.target > to {
			continue
		}
		start, whole := f.index(in.target)
		if !whole {
			return nil, f.describe(i) + " goes into an instruction"
		}
		way := approach{jump: i, start: start}
		if in.flow == flowBranch {
			way.when = x86{long: true}.condition(in)
		}
		ways = append(ways, way)
	}
	return ways, a.vet(ways, first, ret)
}

// vet checks that the ways are all there are, and that each takes a probe.
func (a *Anticipator) vet(ways []approach, first, ret int) (refusal string) {
	f, reached := a.f, ret+1
	for _, way := range ways {
		in := &f.insns[way.jump]
		if !emulated(in) || in.flow.isCall() || a.text.refusal(f, way.jump).why != "" {
			return f.describe(way.jump) + " takes no cheap probe"
		} else if a.probed(in.addr) {
			return f.describe(way.jump) + " has another probe"
		}
		reached = min(reached, way.start)
	}
	for i := first; i <= ret; i++ {
		in := &f.insns[i]
		if i < reached && (x86{long: true}).operands(in).Op != x86asm.NOP || a.text.entersFromOutside(f, in.addr) {
			return fmt.Sprintf("other code may enter at %+#x", int64(in.addr-f.entry))
		} else if a.probed(in.addr) {
			return f.describe(i) + " has another probe"
		}
	}
	return ""
}

// admit takes on the jumps, unless a call could pass too many.
func (a *Anticipator) admit(ways []approach) (refusal string) {
	var added []int
	for _, way := range ways {
		if a.reach[way.jump] == nil {
			a.reach[way.jump], added = a.f.reachable(way.jump), append(added, way.jump)
			if a.reach[way.jump][way.jump] {
				refusal = a.f.describe(way.jump) + " is in a loop"
			}
		}
	}
	for jump := range a.reach {
		if refusal == "" && a.passes(jump, maxJumpsPerCall) {
			refusal = "a call would pass too many probed jumps"
		}
	}
	for _, jump := range added {
		if refusal != "" {
			delete(a.reach, jump)
		}
	}
	return refusal
}

// passes reports whether n more probed jumps can follow one.
func (a *Anticipator) passes(jump, n int) bool {
	for next := range a.reach {
		if n > 0 && a.reach[jump][next] && a.passes(next, n-1) {
			return true
		}
	}
	return n == 0
}

// reachable marks the instructions that can run after one, in the same call.
func (f *Func) reachable(from int) []bool {
	reached := make([]bool, len(f.insns))
	// Go's panics seem to fall through to the stack check's retry.
	retry := f.arch.goStackCheck(f.parts[0]).retry
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		visit := func(addr uint64) {
			if i, inside := f.index(addr); inside && !reached[i] {
				reached[i], queue = true, append(queue, i)
			}
		}
		in := &f.insns[queue[0]]
		if in.flow == flowIndirectJump && f.indirect(queue[0]).local {
			return slices.Repeat([]bool{true}, len(f.insns))
		}
		if in.flow.isDirect() && in.flow != flowCall && in.addr != retry {
			visit(in.target)
		}
		if in.flow.continues() {
			visit(in.end())
		}
	}
	return reached
}
