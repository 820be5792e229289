package returns

import (
	"errors"
	"fmt"
	"slices"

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
