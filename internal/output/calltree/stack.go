package calltree

import (
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/ir"
)

// maxFrame is the largest frame that is believed, where stacks are apart. Beyond
// it, the callee may be on a neighbouring stack.
const maxFrame = 16 << 10

// apply changes a tree's open calls by what a hit shows of them.
func (b *Builder) apply(g *growing, m *moment) {
	if m.Kind.Begins() {
		b.enter(g, m)
		return
	}
	if m.IsApart() && !slices.ContainsFunc(g.calls, func(c open) bool { return c.frame == m.frame }) {
		return
	}
	if b.abandonBelow(g, m.frame); len(g.calls) == 0 || g.top().frame != m.frame {
		return
	}
	c := g.top()
	own := c.Func == m.fn
	switch m.Kind {
	case ir.MarkLoops:
		c.looping = own
	case ir.MarkLeaves:
		if own {
			c.left, c.jumping = true, true
			g.confirm()
		}
	case ir.MarkArrives:
		if own && !c.jumping {
			b.endFrame(g, m.frame, Abandoned)
		} else if own {
			c.jumping = false
		}
	case ir.MarkTailCall:
		b.giveUp(g, m)
	case ir.MarkPasses:
		b.endFrame(g, m.frame, Abandoned)
	default:
		// A return with no entry is that of a function which a tail call led to.
		if m.Kind == ir.MarkReturn && (own || c.left) || c.left && c.resume == m.resume {
			b.endFrame(g, m.frame, "")
		} else {
			b.endFrame(g, m.frame, Abandoned)
		}
	}
}

// giveUp ends the calls at a jump beyond which nothing will see them return.
func (b *Builder) giveUp(g *growing, m *moment) {
	if c := g.top(); c.left && c.Func == m.fn && !slices.ContainsFunc(g.chain(), open.isAwaited) {
		b.endFrame(g, m.frame, ir.LeftByTailCall)
	}
}

// chain returns the innermost call and those that led to it by tail calls, outermost first.
func (g *growing) chain() []open {
	frame := g.top().frame
	return g.calls[sort.Search(len(g.calls), func(i int) bool { return g.calls[i].frame <= frame }):]
}

// isAwaited reports whether a call's return is seen wherever its tail calls lead.
func (c open) isAwaited() bool {
	return c.Func.Hijacked || slices.Contains(c.Func.Resumes, c.resume-c.bias)
}

// enter begins a call, beneath the call that made it.
func (b *Builder) enter(g *growing, m *moment) {
	if len(g.calls) == maxDepth && m.frame < g.top().frame {
		b.omit(g) // its caller may be missing too, and must not be taken for an outer call
		return
	}
	caller, at := b.callerOf(m), -1
	if caller != nil {
		at = g.find(caller, m.frame)
	}
	if m.IsApart() && g.top().frame != m.frame && (at < 0 || g.calls[at].frame-m.frame > maxFrame) {
		return
	}
	if b.abandonBelow(g, m.frame); len(g.calls) > 0 && g.top().frame == m.frame {
		switch c := g.top(); {
		case c.looping && c.Func == m.fn:
			c.looping = false
			return
		case b.isTailCall(g, m):
			b.push(g, m, true)
			return
		}
		b.endFrame(g, m.frame, Abandoned)
	}
	switch {
	case len(g.calls) == 0:
	case caller == nil && !m.IsApart():
		b.push(g, m, false)
	case at >= 0: // otherwise its caller is outside the root, or was lost
		for g.top().frame < g.calls[at].frame {
			b.pop(g, Abandoned)
		}
		b.push(g, m, true)
	}
}

// isTailCall reports whether a call that begins at the innermost call's frame
// came from it, and not from its caller after it was abandoned.
func (b *Builder) isTailCall(g *growing, m *moment) bool {
	if c := g.top(); !c.left || c.resume != m.resume || m.Kind == ir.MarkCall {
		return false
	}
	chain := g.chain()
	if chain[0].isAwaited() { // a new call from the same place would begin as this one did
		chain = chain[:1]
	}
	return m.fn.Reenters || !slices.ContainsFunc(chain, func(c open) bool { return c.Func == m.fn })
}

func (b *Builder) push(g *growing, m *moment, direct bool) {
	if len(g.calls) == maxDepth {
		b.omit(g)
		return
	}
	if len(g.calls) > 0 && direct {
		g.confirm()
	}
	g.calls = append(g.calls, open{
		Call: &Call{Func: m.fn, Start: g.now, End: g.now}, frame: m.frame, resume: m.resume, bias: m.bias,
		left: m.fn.Hijacked || m.Kind == ir.MarkCall, direct: direct, probesBefore: g.probes,
	})
	b.weigh(g, 1)
}

// omit counts a call that has no room.
func (b *Builder) omit(g *growing) {
	g.Lost++
	b.Omitted++
}

func (b *Builder) abandonBelow(g *growing, frame int64) {
	for len(g.calls) > 0 && g.top().frame < frame {
		b.pop(g, Abandoned)
	}
}

// endFrame ends the innermost call, and those that led to it by tail calls.
func (b *Builder) endFrame(g *growing, frame int64, cause string) {
	for len(g.calls) > 0 && g.top().frame == frame {
		if cause != Abandoned {
			g.confirm()
		}
		b.pop(g, cause)
	}
}

// unwind ends all but the outermost calls.
func (b *Builder) unwind(g *growing, keep int, cause string) {
	for len(g.calls) > keep {
		b.pop(g, cause)
	}
}

// pop ends the innermost call. Callees that are not surely its own go to its caller.
func (b *Builder) pop(g *growing, cause string) {
	c := *g.top()
	g.calls = g.calls[:len(g.calls)-1]
	strays := c.Calls[c.sure:]
	c.Calls, c.Unfinished = c.Calls[:c.sure:c.sure], cause
	if len(g.calls) == 0 {
		b.fell(g, c.Call, strays)
		return
	}
	caller := g.top()
	full := g.weight > MaxCalls || b.weight > maxAllCalls
	switch {
	case b.isShort(c.Call):
		b.weigh(g, -totalWeight(c.Call))
	case full && len(c.Calls) == 0:
		b.weigh(g, -c.weight())
		b.omit(g)
	default:
		caller.Calls = append(caller.Calls, c.Call)
	}
	if c.direct {
		caller.End, caller.Probes, caller.sure = c.End, c.probesBefore+c.Probes-caller.probesBefore, len(caller.Calls)
	}
	caller.Calls = append(caller.Calls, strays...)
}

func (b *Builder) isShort(c *Call) bool {
	return c.Unfinished == "" && c.Duration() < uint64(b.MinTime)
}

// fell emits a tree whose root has ended. Root calls among the strays are trees too.
func (b *Builder) fell(g *growing, root *Call, strays []*Call) {
	if b.growing[g.owner] = slices.DeleteFunc(b.growing[g.owner], func(other *growing) bool { return other == g }); len(b.growing[g.owner]) == 0 {
		delete(b.growing, g.owner)
	}
	b.trees--
	b.weigh(g, -g.weight)
	g.Dropped = b.dropped
	var emit func(calls ...*Call)
	emit = func(calls ...*Call) {
		for _, c := range calls {
			if c.Entry == nil {
				emit(c.Calls...)
			} else if g.Call = c; !b.isShort(c) {
				b.Emit(&g.Tree)
			}
		}
	}
	emit(root)
	emit(strays...)
}
