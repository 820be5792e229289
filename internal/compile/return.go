package compile

import (
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
)

// addReturns gives t the returns of out-of-line bodies, by the means that
// package returns chooses. parts are the function's split-off tails.
func (c *compilation) addReturns(t *target, heads, parts []*body) error {
	if slices.ContainsFunc(heads, c.isNeverCalled) {
		return c.spec.Errorf(c.spec.Point.Span, "%s is not entered by a call, so it never returns", t.title).
			Hint("probe the return of a function, or an instruction here without %%return")
	}
	request := returns.Request{Means: c.Returns, Tracefs: c.Tracefs}
	for _, h := range heads {
		fn := returns.Func{Entry: h.entry, Go: h.name.language == debuginfo.Go}
		for _, part := range parts {
			fn.Parts = append(fn.Parts, part.entry)
		}
		request.Funcs = append(request.Funcs, fn)
		if harm := uretprobeHarm[h.name.language]; harm != "" {
			request.Language = returns.Sign{Strength: returns.Strong, Reason: harm}
		}
	}
	choice, err := c.host(c.Process).Choose(request)
	if err != nil {
		return c.spec.Errorf(c.spec.Point.Span, "cannot find the return instructions of %s: %v", t.title, err).
			Hint("a uretprobe is no way out: %s", choice.Why)
	}
	for i, h := range heads {
		c.addExits(t, h, &choice, &choice.Bodies[i])
	}
	if len(t.sites) == 0 {
		return c.addEndless(t, heads, &choice, request.Language.Strength == returns.None && !c.Tracefs || t.mayBeEndless)
	}
	c.noteChoice(t, &choice)
	return nil
}

var uretprobeHarm = map[debuginfo.Language]string{
	debuginfo.Go:        "a uretprobe crashes a Go program when its stack grows",
	debuginfo.CPlusPlus: "a uretprobe aborts the program when an exception passes through",
	debuginfo.Rust:      "a uretprobe aborts the program when a panic passes through",
}

func (c *compilation) addExits(t *target, h *body, choice *returns.Choice, plan *returns.Body) {
	start, call := c.callOf(h)
	call.Stacks, call.Steps = plan.Stacks, plan.Steps
	resumed := *call
	resumed.ReturnFrame = ir.Offset(ir.Reg(c.arch.SP), -plan.Popped)
	if call.Owner != nil { // its frames are distances, measured at the return address
		resumed.ReturnFrame = ir.Offset(call.ReturnFrame, c.arch.EntryCFA)
		for i := range call.Steps {
			call.Steps[i].Frame = call.ReturnFrame
		}
	}
	if choice.Means == returns.Uretprobe {
		s := c.newSite(h, fetch.Uretprobe, c.firstProbeable(h), "a uretprobe, which fires in the caller, because "+choice.Why)
		s.Uretprobe, s.at.Start, s.Call = true, &start, &resumed
		t.sites = append(t.sites, s)
	}
	// Sites that have every value come first, as others are derived from them.
	for _, p := range slices.SortedStableFunc(slices.Values(plan.Points), func(p, q returns.Point) int {
		return int(ir.Truth(p.Stage.IsTailCall()).N - ir.Truth(q.Stage.IsTailCall()).N)
	}) {
		s := c.newSite(h, fetch.Return, p.Addr, "a return instruction, because "+choice.Why)
		if p.Stage != "" {
			// Values are the function's own, wherever they are read.
			s = c.newSite(h, fetch.Return, h.entry, fmt.Sprintf("%s; the function has no uretprobe, because %s", p.Why, choice.Why))
			s.Place, s.Elsewhere, s.Stage, s.Tail, s.Uretprobe = p.Place, p.Elsewhere, p.Stage, p.Tail, p.Uretprobe
		} else if h.goFunc != nil {
			s.setPosition(c.positionAt(p.Addr))
		}
		if s.at.Start, s.Call = &start, call; p.Stage == ir.Resumed {
			s.at.Kind, s.Call = fetch.Uretprobe, &resumed
		}
		t.sites = append(t.sites, s)
	}
}

// addEndless deals with a function that has no way out to probe. If that is
// tolerated, its calls can still be counted as they begin.
func (c *compilation) addEndless(t *target, heads []*body, choice *returns.Choice, tolerated bool) error {
	switch {
	case len(choice.Uncovered) > 0:
		return c.spec.Errorf(c.spec.Point.Span, "%s has no return instruction: it ends in a tail call %s", t.title, some(choice.Uncovered)).
			Hint("a uretprobe is no way out: %s", choice.Why).
			Hint("use goprobe trace or stat, which follow tail calls; or probe the return of what it calls, or build with -fno-optimize-sibling-calls")
	case !tolerated:
		return c.spec.Errorf(c.spec.Point.Span, "%s has no return instruction: it never returns", t.title)
	}
	for _, h := range heads {
		start, call := c.callOf(h)
		call.Stacks = choice.Bodies[0].Stacks
		s := c.newSite(h, fetch.Return, start.Addr, "no hit, as the function never returns; it has no uretprobe, because "+choice.Why)
		s.Stage, s.at.Start, s.Call = ir.Start, &start, call
		t.sites = append(t.sites, s)
	}
	t.notef("%s never returns, so it gives no hit", t.title)
	return nil
}

// noteChoice tells of the risks that are left, and of the returns that are not seen.
func (c *compilation) noteChoice(t *target, choice *returns.Choice) {
	const instead = "--returns instructions does without"
	switch sign := choice.Sign; {
	case choice.Means == returns.Instructions && len(choice.Uncovered) > 0:
		t.notef("%s%%return does not cover calls that end in a tail call: %s", t.title, some(choice.Uncovered))
	case choice.Means == returns.Instructions || sign.Strength == returns.None:
	case c.Returns != "":
		t.notef("%s gets the uretprobe that was asked for, but %s", t.title, sign.Reason)
	case sign.Strength == returns.Weak:
		t.notef("only a uretprobe covers every return of %s here, but %s; %s", t.title, sign.Reason, instead)
	}
	if len(choice.Hijacked) > 0 {
		t.notef("%s has a uretprobe on its tail call %s, though %s; %s", t.title, some(choice.Hijacked), choice.Sign.Reason, instead)
	}
	if len(choice.Unfollowed) > 0 {
		t.notef("%s cannot always be followed past its tail call %s; the hit is then at the jump, and has only the values from entry",
			t.title, some(choice.Unfollowed))
	}
}

// hasGoroutine is false for Go's assembly, which may use g's register for anything.
func (b *body) hasGoroutine() bool {
	return b.name.language == debuginfo.Go && (b.goFunc == nil || !b.goFunc.IsAssembly())
}

// callOf pairs the entry of a body with its return instructions.
func (c *compilation) callOf(h *body) (fetch.Site, *ir.Call) {
	start := c.entrySite(h)
	frame := c.exits().EntryFrame()
	call := &ir.Call{EntryFrame: frame, ReturnFrame: frame}
	if start.at.Kind == fetch.Body {
		if call.EntryFrame = c.frameAt(start.Addr); call.EntryFrame == nil {
			start, call.EntryFrame = c.newSite(h, fetch.Entry, h.entry, ""), frame
		}
	}
	if h.hasGoroutine() {
		// The stack may move during the call. Its top moves with it.
		var top *ir.Expr
		call.Owner, top = c.values.Goroutine(start.at)
		call.EntryFrame = ir.Apply(ir.OpSub, top, ir.Reg(c.arch.SP))
		call.ReturnFrame = call.EntryFrame
	}
	call.Entry = start.Place
	return start.at, call
}

// frameAt returns the canonical frame address at an instruction, or nil.
func (b *Binary) frameAt(addr uint64) *ir.Expr {
	row, err := b.frames().Row(addr)
	if err != nil || row.CFA.Expr != nil {
		return nil
	}
	register, ok := b.arch.DWARFRegister(uint64(row.CFA.Reg))
	if !ok {
		return nil
	}
	return ir.Offset(ir.Reg(register), row.CFA.Offset)
}

// isNeverCalled reports whether a body starts with no return address in its
// usual place, where a uretprobe would overwrite something else: the program's
// entry, a signal trampoline, a label, or a part that was split off.
func (b *Binary) isNeverCalled(h *body) bool {
	if h.entry == b.elf.ELF.Entry {
		return true
	}
	if h.name.language == debuginfo.Go {
		return false
	}
	row, err := b.frames().Row(h.entry)
	if err != nil {
		return false
	}
	frame := b.frameAt(h.entry)
	return row.Signal || frame == nil || frame.String() != b.exits().EntryFrame().String()
}
