package returns

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Means is a way to catch returns. The zero value leaves the choice to the signs.
type Means string

// The means that a user may insist on.
const (
	Uretprobe    Means = "uretprobe"
	Instructions Means = "instructions"
)

// Set takes the name of a means, as a flag's value.
func (m *Means) Set(name string) error {
	if *m = Means(name); *m != Uretprobe && *m != Instructions {
		return fmt.Errorf("it must be %s or %s", Uretprobe, Instructions)
	}
	return nil
}

func (m *Means) String() string { return string(*m) }

// Type names the value in a flag's help.
func (*Means) Type() string { return "KIND" }

// Request asks for the returns of one event, which may have several bodies.
type Request struct {
	Funcs []Func
	// Language is the sign that the bodies' language gives, if any.
	Language Sign
	Means    Means
	// Tracefs is set for an event that cannot pair its sites, nor mix their kinds.
	Tracefs bool
}

// Choice is how a request is met.
type Choice struct {
	Means Means
	// Sign is the strongest that was found, and Why the reason for Means.
	Sign Sign
	Why  string
	// Bodies has one element for each function of the request.
	Bodies []Body
	// These describe tail calls: those that give no hit or are left to a
	// uretprobe on the function, those with a uretprobe of their own, and those
	// that may give a hit in place of a return.
	Uncovered, Hijacked, Unfollowed []string
}

// Body is the probes of one function. With a uretprobe it has no Points.
type Body struct {
	Points []Point
	Steps  []ir.Step
	Stacks ir.Stacks
	// Popped is how far the stack pointer is above the frame after the return.
	Popped int64
}

// Point is a site in the making.
type Point struct {
	ir.Place
	Elsewhere *ir.Binary
	Stage     ir.Stage
	Tail      *ir.Tail
	Uretprobe bool
	// Why describes a point that is not one of the function's own returns.
	Why string
}

// Choose decides how to catch the returns. It fails if only a uretprobe could,
// and none is allowed; the Choice then still says why.
func (h *Host) Choose(r Request) (Choice, error) {
	c := Choice{Sign: r.Language}
	var walks []*walk
	var failure error
	for _, fn := range r.Funcs {
		// A part also returns for the inlined copies that call it. Those count
		// in C++ and Rust, and where tracefs has no other way to the part.
		if r.Language.Strength < Strong && (!r.Tracefs || h.signs.Strength < Strong) {
			fn.Parts = nil
		}
		w := h.walk(fn)
		walks, failure = append(walks, w), errors.Join(failure, w.err)
		c.Sign = c.Sign.or(w.ownSign())
	}
	c.Sign = c.Sign.or(h.signs.Sign)
	for _, w := range walks {
		if c.Sign.Strength == None {
			c.Sign = w.callSign()
		}
	}
	c.Means, c.Why = choose(r, c.Sign, walks)
	if c.Means == Instructions && failure != nil {
		return c, failure
	}
	for _, w := range walks {
		b := builder{walk: w, choice: &c, mayHijack: c.Sign.Strength == Weak && r.Means == ""}
		b.Body = Body{Stacks: h.signs.stacks(), Popped: w.popped()}
		b.build(r.Tracefs)
		c.Bodies = append(c.Bodies, b.Body)
	}
	return c, nil
}

func choose(r Request, sign Sign, walks []*walk) (Means, string) {
	some := func(test func(*walk) bool) bool { return slices.ContainsFunc(walks, test) }
	leaves := some(func(w *walk) bool { return len(w.chains) > 0 })
	// tracefs has only the function's own return instructions to offer.
	partial := r.Tracefs && (leaves || some(func(w *walk) bool { return len(w.returns) == 0 }))
	switch {
	case r.Means != "":
		return r.Means, "--returns asks for it"
	case sign.Strength == None:
		return Uretprobe, "nothing shows that it could harm the program"
	case sign.Strength == Weak && (partial || some((*walk).isOpaque)):
		return Uretprobe, "nothing else covers every return"
	case partial && leaves && !some(func(w *walk) bool { return w.Go || !w.isSealed(w.Entry) }):
		return Uretprobe, "it covers the tail call, and nothing that the function calls can unwind or switch stacks"
	default:
		return Instructions, sign.Reason
	}
}

// isOpaque reports whether some way out is unknown, or cannot take a probe.
func (w *walk) isOpaque() bool {
	return w.err != nil || !canProbeAll(w.returns) || slices.ContainsFunc(w.chains, func(c *chain) bool { return !w.canProbe(c.jump.Addr) })
}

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

func (b *builder) resume() {
	for _, addr := range b.callers.resumes {
		b.add(b.File, addr, Point{Stage: ir.Resumed, Why: "the instruction after a call in " + b.Label(addr) + ", where a tail call returns"})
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
	if b.Text().ShadowStack { // which the kernel's emulation of a call would miss
		return
	}
	for _, addr := range b.findCallers().calls {
		b.Steps = append(b.Steps, ir.Step{Place: b.place(addr), Kind: ir.Calls, Frame: ir.Reg(b.Arch.SP)})
	}
}
