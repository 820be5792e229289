package render

import (
	"fmt"
	"io"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/calltree"
)

// maxNamed bounds the memory of which tracks have a name. To name one again is harmless.
const maxNamed = 1 << 16

// Timeline writes Chrome's trace-event JSON, which Perfetto opens.
type Timeline struct {
	p      *Printer
	events uint64
	named  map[track]bool
	// nests says, for each site, whether the calls that end there nest within their thread.
	nests []bool
}

type track struct{ pid, tid uint32 }

// NewTimeline returns a timeline for the hits or trees of some probes.
func NewTimeline(w io.Writer, probes []ir.Probe, counters []string) *Timeline {
	t := &Timeline{p: NewPrinter(w, Options{JSON: true, Counters: counters}), named: map[track]bool{}}
	for _, p := range probes {
		for _, s := range p.Sites {
			t.nests = append(t.nests, p.Return && s.Call != nil && s.Call.Owner == nil && s.Call.Stacks != ir.SwitchedStacks)
		}
	}
	t.p.raw(`{"displayTimeUnit":"ns","traceEvents":[`)
	return t
}

// begin starts an event, which the caller closes.
func (t *Timeline) begin(phase, name string, on track, ns uint64) {
	p := t.p
	if t.events++; t.events > 1 {
		p.raw(",")
	}
	p.raw("\n" + `{"ph":"` + phase + `","cat":"goprobe","name":`)
	p.word(name)
	p.number("pid", uint64(on.pid))
	p.number("tid", uint64(on.tid))
	t.microseconds("ts", ns)
}

func (t *Timeline) microseconds(key string, ns uint64) {
	t.p.out = fmt.Appendf(t.p.out, `,"%s":%d.%03d`, key, ns/1000, ns%1000)
}

func (t *Timeline) name(on track, name []byte) {
	if t.named[on] {
		return
	}
	if len(t.named) == maxNamed {
		clear(t.named)
	}
	t.named[on] = true
	t.begin("M", "thread_name", on, 0)
	t.p.raw(`,"args":{"name":`)
	t.p.text(name)
	t.p.raw("}}")
}

// Print buffers a hit: a slice if its entry was seen, and otherwise an instant.
func (t *Timeline) Print(h *hit.Hit, stack *ir.Stack) error {
	p, on := t.p, track{h.Record.Uint32(hit.PIDAt), h.Record.Uint32(hit.TIDAt)}
	t.name(on, comm(h.Record))
	start, end := uint64(0), h.Record.Uint64(hit.TimeAt)
	if h.Layout.Entry != nil && !h.Layout.Stage.IsTailCall() {
		start = h.Record.Uint64(hit.EntryTimeAt)
	}
	id := t.events
	overlaps := start != 0 && !t.nests[h.Record.Uint32(hit.SiteAt)]
	switch {
	case start == 0:
		t.begin("i", h.Layout.Event, on, end)
		p.raw(`,"s":"t"`)
	case overlaps:
		t.begin("b", h.Layout.Event, on, start)
		p.number("id", id)
	default:
		t.begin("X", h.Layout.Event, on, start)
		t.microseconds("dur", end-start)
	}
	p.reset(h)
	p.raw(`,"args":{"site":`)
	p.word(h.Layout.Site)
	if h.Layout.Counters != 0 {
		p.raw(`,"counters":{`)
		p.allCounters()
		p.raw("}")
	}
	p.jsonArgs()
	if stack != nil {
		p.jsonStack(stack)
	}
	if h.LostBefore > 0 {
		p.number("lost_before", h.LostBefore)
	}
	p.jsonPause(h.Paused)
	if p.raw("}}"); overlaps {
		t.begin("e", h.Layout.Event, on, end)
		p.number("id", id)
		p.raw("}")
	}
	return p.flushIfFull()
}

// PrintTree buffers a slice for each call.
func (t *Timeline) PrintTree(tree *calltree.Tree) error {
	on, name := track{uint32(tree.PID), uint32(tree.TID)}, comm(tree.Entry.Record)
	if tree.Stack != 0 { // slices on one track must nest, so it gets a number that no thread has
		const own = 1 << 30
		on.tid, name = own|uint32(tree.Stack>>4)%own, fmt.Appendf(nil, "stack %#x", tree.Stack)
	}
	t.name(on, name)
	t.call(tree, tree.Call, on)
	return t.p.flushIfFull()
}

func (t *Timeline) call(tree *calltree.Tree, c *calltree.Call, on track) {
	t.begin("X", c.Func.Name, on, c.Start)
	t.microseconds("dur", c.Duration())
	t.p.raw(`,"args":{"duration_ns":`)
	t.p.uint(c.Duration())
	if t.p.callDetails(c); c == tree.Call {
		t.p.treeMarks(tree)
	}
	t.p.raw("}}")
	for _, callee := range c.Calls {
		t.call(tree, callee, on)
	}
}

// Flush writes out the buffered events.
func (t *Timeline) Flush() error { return t.p.Flush() }

// End completes the JSON.
func (t *Timeline) End() error {
	t.p.raw("\n]}\n")
	return t.p.Flush()
}
