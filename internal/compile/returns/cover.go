package returns

import (
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// builder makes the Body of one function.
type builder struct {
	*walk
	Body
	choice    *Choice
	mayHijack bool
	callers   *callers
}

func (b *builder) build(tracefs bool) {
	if b.choice.Means == Instructions {
		for _, e := range b.returns {
			b.add(b.File, e.Addr, Point{})
		}
	}
	paired := b.choice.Means == Instructions && !tracefs
	for _, c := range b.chains {
		if paired && b.canProbe(c.jump.Addr) {
			b.step(ir.Leaves, c.jump)
			b.cover(c)
		} else {
			b.choice.Uncovered = append(b.choice.Uncovered, c.jump.String())
		}
	}
	for _, e := range b.loops {
		if b.choice.Means == Instructions && b.canProbe(e.Addr) {
			b.step(ir.Loops, e)
		}
	}
}

func (f *File) place(addr uint64) ir.Place {
	offset, _ := f.ELF.Offset(addr)
	return ir.Place{Offset: offset, Addr: addr}
}

func (b *builder) add(in *File, addr uint64, p Point) {
	if p.Place = in.place(addr); in != b.File {
		p.Elsewhere = &in.Info
	}
	if !slices.ContainsFunc(b.Points, func(q Point) bool { return q.Place == p.Place && q.Elsewhere == p.Elsewhere && q.Stage == p.Stage }) {
		b.Points = append(b.Points, p)
	}
}

func (b *builder) step(kind ir.StepKind, e exit) {
	frame := b.EntryFrame()
	if e.InFrame && b.hasFrameAt(e.Addr) {
		frame = b.Frame(e.Addr)
	}
	b.Steps = append(b.Steps, ir.Step{Place: b.place(e.Addr), Kind: kind, Frame: frame, Taken: e.fn.Taken(e.Exit)})
}

// cover sees to the calls that leave by one tail call, in the cheapest way that
// sees them all return. Probes in another file are last among those, as all of
// its callers would pay for them.
func (b *builder) cover(c *chain) {
	closed, switched := len(c.ends) == 0, b.Stacks == ir.SwitchedStacks
	mayHijack := b.mayHijack && c.jump.isUnwound()
	switch {
	case c.reenters && mayHijack:
		b.hijack(c.jump)
		return
	case closed && !c.strays && !switched:
		b.followReturns(c)
		b.watchArrival(c)
	case b.findCallers().complete:
		// Should a caller have been overlooked, its call still gives a hit.
		b.resume()
		b.giveUp(c.jump)
	case closed:
		b.followReturns(c)
		if switched { // it may come back through another function's switch
			b.resume()
		}
	case mayHijack:
		b.hijack(c.jump)
		return
	default:
		b.followReturns(c)
		b.resume()
		for _, e := range c.ends {
			b.giveUp(e)
			b.choice.Unfollowed = append(b.choice.Unfollowed, e.String())
		}
		if len(b.callers.calls) > 0 { // a pointer may lead back to the function
			b.reenter()
		}
	}
	if c.reenters {
		b.reenter()
		b.choice.Unfollowed = append(b.choice.Unfollowed, c.jump.String()+", which leads back to it")
	}
}

func (b *builder) findCallers() *callers {
	if b.callers == nil {
		b.callers = &callers{}
		if !b.Go {
			*b.callers = b.callersOf(b.Entry)
		}
	}
	return b.callers
}

func (b *builder) followReturns(c *chain) {
	for _, e := range c.returns {
		why := fmt.Sprintf("a return instruction of %s, which the tail call at %#x leads to", e.file.Label(e.Addr), c.jump.Addr)
		b.add(e.file, e.Addr, Point{Stage: ir.Followed, Why: why})
	}
}

// watchArrival probes the start of a tail call's target, if one call through a
// pointer could reach both functions. A call of the target would then have the
// frame and the return address of an abandoned call of this function.
func (b *builder) watchArrival(c *chain) {
	target := b.destinationOf(c.jump.Exit).addr
	code, _ := b.Around(target)
	comesAgain := func(c *chain) bool { return len(c.ends) > 0 || slices.Contains(c.links, function{b.File, target}) }
	isWatched := func(s ir.Step) bool { return s.Addr == target && s.Kind == ir.Arrives }
	if b.Go || code.Addr != target || slices.ContainsFunc(b.chains, comesAgain) || slices.ContainsFunc(b.Steps, isWatched) {
		return
	}
	if b.mentioned().has(b.Entry) && b.mentioned().has(target) && b.canProbe(target) && !b.hasFrameAt(target) {
		b.Steps = append(b.Steps, ir.Step{Place: b.place(target), Kind: ir.Arrives, Frame: b.EntryFrame()})
	}
}

func (b *builder) resume() {
	for _, addr := range b.callers.resumes {
		b.add(b.File, addr, Point{Stage: ir.Resumed, Why: "the instruction after a call in " + b.Label(addr) + ", where a tail call returns"})
	}
	b.passes(b.callers.joins)
}

// passes probes instructions of the callers, at which no call can be waiting.
func (b *builder) passes(addrs []uint64) {
	for _, addr := range addrs {
		if !slices.ContainsFunc(b.Steps, func(s ir.Step) bool { return s.Addr == addr && s.Kind == ir.Passes }) {
			b.Steps = append(b.Steps, ir.Step{Place: b.place(addr), Kind: ir.Passes, Frame: ir.Reg(b.Arch.SP)})
		}
	}
}

func (b *builder) giveUp(e exit) {
	tail := &ir.Tail{Taken: e.fn.Taken(e.Exit), Resumes: b.callers.resumes}
	b.add(e.file, e.Addr, Point{Stage: ir.TailCall, Tail: tail, Why: "the tail call " + e.file.describe(e.Exit) + ", for calls that no other site sees return"})
}

func (b *builder) hijack(e exit) {
	what := "the tail call " + b.describe(e.Exit)
	b.add(b.File, e.Addr, Point{Stage: ir.Resumed, Uretprobe: true, Why: "a uretprobe on " + what + ", which nothing else can follow"})
	tail := &ir.Tail{Taken: e.fn.Taken(e.Exit), Uretprobe: true}
	b.add(b.File, e.Addr, Point{Stage: ir.TailCall, Tail: tail, Why: what + ", for calls nested too deep for a uretprobe"})
	b.choice.Hijacked = append(b.choice.Hijacked, e.String())
}

// reenter catches a call whose tail calls begin another at the same frame. The
// direct calls are probed so that an abandoned call is not taken for one.
func (b *builder) reenter() {
	if slices.ContainsFunc(b.Points, func(p Point) bool { return p.Stage == ir.Reentry }) {
		return
	}
	entry := b.Entry
	if code, _ := b.Around(entry); b.Go {
		entry = b.Arch.GoEntry(arch.Code{Addr: entry, Bytes: code.Bytes})
	}
	b.add(b.File, entry, Point{Stage: ir.Reentry, Why: "the entry, for a call whose tail calls lead back to it"})
	if !b.Text().ShadowStack { // which the kernel's emulation of a call would miss
		b.passes(b.findCallers().calls)
	}
}
