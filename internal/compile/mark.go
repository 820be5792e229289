package compile

import (
	"errors"
	"slices"

	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
)

// add marks the entry and the returns of a function, where a return probe has them.
func (t *Tree) add(c *compilation, h *body, root bool) error {
	if t.seen[h.entry] {
		return nil
	}
	t.seen[h.entry] = true
	if h.hasGoroutine() != t.inGo {
		return errors.New("one tree cannot hold both compiled Go and other code")
	}
	found := &target{title: h.name.path + h.name.suffix, mayBeEndless: true}
	if err := c.addReturns(found, []*body{h}, nil); err != nil {
		return err
	}
	if err := c.vet(found); err != nil {
		return err
	}
	sites := make([]ir.Site, len(found.sites))
	for i := range sites {
		sites[i] = found.sites[i].Site
	}
	if root {
		args, notes, err := c.values.ArgsFor(c.Run, c.written, []fetch.Site{*found.sites[0].at.Start})
		if err != nil {
			return err
		}
		c.doubtThreadLocals(&target{sites: found.sites[:1]}, args)
		c.spareVectors(args)
		sites[0].Args, t.stacks = withAtEntry(args[0], true), sites[0].Call.Stacks
		if t.Probe.Notes = append(t.Probe.Notes, notes...); sites[0].Stage != ir.Start {
			t.Probe.Notes = append(t.Probe.Notes, found.notes...)
		}
	} else if len(found.notes) > 0 && sites[0].Stage != ir.Start {
		t.doubtful = append(t.doubtful, found.title)
	}
	c.advance(found, sites)
	t.Funcs, t.bodies = append(t.Funcs, ir.TreeFunc{Name: found.title, Root: root, Code: c.callingCode(h)}), append(t.bodies, h)
	t.markBody(sites)
	return nil
}

func withAtEntry(args []ir.Arg, atEntry bool) []ir.Arg {
	args = slices.Clone(args)
	for i := range args {
		args[i].AtEntry = atEntry
	}
	return args
}

// callingCode returns the parts of a function that hold its calls.
func (b *Binary) callingCode(h *body) []ir.AddrRange {
	var parts []ir.AddrRange
	for _, branch := range b.branches(h) {
		if !branch.Call || len(parts) > 0 && branch.Addr < parts[len(parts)-1].End {
			continue
		}
		if code, ok := b.codeAt(branch.Addr); ok {
			parts = append(parts, ir.AddrRange{Start: code.Addr, End: code.Addr + uint64(len(code.Bytes))})
		}
	}
	return parts
}

var (
	stepMarks  = map[ir.StepKind]ir.MarkKind{ir.Leaves: ir.MarkLeaves, ir.Loops: ir.MarkLoops, ir.Arrives: ir.MarkArrives, ir.Passes: ir.MarkPasses}
	stageMarks = map[ir.Stage]ir.MarkKind{"": ir.MarkReturn, ir.Followed: ir.MarkFollowed, ir.Resumed: ir.MarkResumed, ir.TailCall: ir.MarkTailCall}
)

// markBody turns the return sites of the latest function into marks.
func (t *Tree) markBody(sites []ir.Site) {
	index, call := len(t.Funcs)-1, sites[0].Call
	fn := &t.Funcs[index]
	mark := func(s ir.Site, m ir.Mark) {
		m.Func, m.Owner = index, call.Owner
		t.mark(s, m)
	}
	isGuarded := func(s ir.Site) bool { return s.Uretprobe && s.Stage == "" && s.Place == call.Entry }
	entry := ir.Mark{Kind: ir.MarkEnter, Frame: call.EntryFrame, Guarded: slices.ContainsFunc(sites, isGuarded)}
	mark(ir.Site{Place: call.Entry}, entry)
	if fn.Root {
		entry.Kind = ir.MarkRoot
		mark(ir.Site{Place: call.Entry, Args: withAtEntry(sites[0].Args, false)}, entry)
	}
	for _, step := range call.Steps {
		mark(ir.Site{Place: step.Place}, ir.Mark{Kind: stepMarks[step.Kind], Frame: step.Frame, Taken: step.Taken})
	}
	for _, s := range sites {
		fn.Hijacked = fn.Hijacked || s.Uretprobe && s.Stage == ""
		fn.Reenters = fn.Reenters || s.Stage == ir.Reentry || s.Uretprobe
		kind, ok := stageMarks[s.Stage]
		if !ok || s.Tail != nil && s.Tail.Uretprobe { // one that is nested too deep counts as lost
			continue
		}
		if kind == ir.MarkReturn && !s.Uretprobe {
			t.returns[index] = append(t.returns[index], ir.Site{Place: s.Place, Call: s.Call})
			continue
		}
		m := ir.Mark{Kind: kind, Frame: s.Call.ReturnFrame, Guarded: isGuarded(s)}
		if s.Tail != nil {
			m.Taken = s.Tail.Taken
		}
		mark(ir.Site{Place: s.Place, Uretprobe: s.Uretprobe, Elsewhere: s.Elsewhere}, m)
	}
}

// markReturns marks the return instructions, or the cheaper jumps before them.
// It comes last, as a return must not overtake another mark.
func (t *Tree) markReturns() {
	marked := map[uint64]bool{}
	for _, s := range t.Probe.Sites {
		marked[s.Addr] = marked[s.Addr] || s.Mark.Kind != ir.MarkFollowed
	}
	for index := range t.Funcs {
		sites := t.returns[index]
		if !t.compilation.Exact {
			sites = t.compilation.anticipate(sites, func(addr uint64) bool { return marked[addr] })
		}
		for _, s := range sites {
			t.mark(ir.Site{Place: s.Place}, ir.Mark{Kind: ir.MarkReturn, Func: index, Frame: s.Call.ReturnFrame, Owner: s.Call.Owner, Taken: s.When})
		}
	}
}

// markCall times a function of another file from its caller, so that nobody else
// who calls it pays.
func (t *Tree) markCall(n name, callee returns.Callee) {
	index, known := t.imported[n.linked]
	if !known {
		index = len(t.Funcs)
		t.imported[n.linked], t.Funcs, t.bodies = index, append(t.Funcs, ir.TreeFunc{Name: n.path}), append(t.bodies, nil)
	}
	c := t.compilation
	mark := func(kind ir.MarkKind, addr uint64, resumes ...uint64) {
		t.mark(ir.Site{Place: c.place(addr)}, ir.Mark{Kind: kind, Func: index, Frame: ir.Reg(c.arch.SP), Resumes: resumes})
	}
	mark(ir.MarkCall, callee.Call, callee.Resume)
	mark(ir.MarkResumed, callee.Resume)
	for _, addr := range callee.Joins {
		mark(ir.MarkPasses, addr)
	}
}

func (t *Tree) mark(s ir.Site, m ir.Mark) {
	c := t.compilation
	m.Stacks, m.Stepped = t.stacks, !s.Uretprobe && (s.Elsewhere != nil || c.arch.Steps(c.instructionAt(s.Addr)))
	fn := &t.Funcs[m.Func]
	if s.Func = fn.Name; m.Kind == ir.MarkResumed && !s.Uretprobe {
		fn.Resumes = append(fn.Resumes, s.Addr)
	}
	t.Probe.Sites = append(t.Probe.Sites, s.Marked(m))
}
