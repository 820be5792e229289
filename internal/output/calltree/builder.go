package calltree

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Bounds on memory. A call that finds no room counts as lost.
const (
	// MaxCalls is for one tree, and maxAllCalls for all that are growing.
	MaxCalls    = 100_000
	maxAllCalls = 500_000
	maxDepth    = 10_000
	// maxTrees is well within the kernel's table of roots, which ages them out unseen.
	maxTrees = 16_384
)

// Options say what a Builder keeps, and whom it tells.
type Options struct {
	// MinTime hides the calls that return sooner.
	MinTime time.Duration
	// Emulated and Stepped are what a trap costs on such an instruction.
	Emulated, Stepped time.Duration
	// Emit is given each tree when its root has ended.
	Emit func(*Tree)
	// Drop is told of the functions of one name, by index, whose hits are no longer wanted.
	Drop func(funcs []int)
}

// owner is a thread or goroutine or, where stacks are apart, a process.
type owner struct {
	pid uint32
	id  uint64
}

// Builder turns hits into trees.
type Builder struct {
	Options
	*ir.Tree
	// Omitted counts the calls that found no room.
	Omitted uint64

	// growing has one tree for each owner, unless stacks are apart.
	growing map[owner][]*growing
	trees   int
	weight  int
	code    []funcCode
	heat
}

type funcCode struct {
	ir.AddrRange
	fn int
}

// NewBuilder returns a builder for the hits of a tree's probe.
func NewBuilder(t *ir.Tree, o Options) *Builder {
	b := &Builder{Options: o, Tree: t, growing: map[owner][]*growing{}, heat: heat{funcs: make([]funcHeat, len(t.Funcs))}}
	for i, fn := range t.Funcs {
		for _, r := range fn.Code {
			b.code = append(b.code, funcCode{r, i})
		}
	}
	slices.SortFunc(b.code, func(x, y funcCode) int { return cmp.Compare(x.Start, y.Start) })
	return b
}

// moment is a hit of a marked site.
type moment struct {
	*ir.Mark
	fn               *ir.TreeFunc
	frame            int64
	resume, bias     uint64
	time, root, lost uint64
}

// Add takes the next hit.
func (b *Builder) Add(h *hit.Hit) {
	site := &b.Probe.Sites[h.Record.Uint32(hit.SiteAt)]
	ip := h.Mark(ir.FieldIP)
	m := moment{
		Mark: site.Mark, fn: &b.Funcs[site.Mark.Func], frame: int64(h.Mark(ir.FieldFrame)), resume: h.Mark(ir.FieldReturn), bias: ip - site.Addr,
		time: h.Record.Uint64(hit.TimeAt), root: h.Mark(ir.FieldRoot), lost: h.Record.Uint64(hit.LostAt),
	}
	switch m.Kind {
	case ir.MarkResumed:
		m.resume = ip
	case ir.MarkCall:
		m.resume = m.bias + m.Resumes[0]
	}
	cost := uint64(b.Emulated)
	if m.Stepped {
		cost = uint64(b.Stepped)
	}
	who := owner{h.Record.Uint32(hit.PIDAt), h.Mark(ir.FieldOwner)}
	g := b.treeAt(who, &m)
	if g != nil {
		g.advance(m.time, ip, cost)
		b.catchUp(g, &m)
	}
	switch {
	case m.Kind == ir.MarkRoot:
		if g = b.beginRoot(g, who, h, &m); g != nil {
			g.ip, g.cost = ip, cost
		}
	case g == nil || len(g.calls) == 0:
	case b.funcs[m.Func].dropped:
		if m.Kind.Ends() { // it may end a call that led to it by a tail call
			b.apply(g, &m)
		}
	default:
		b.apply(g, &m)
		if !m.fn.Root && b.isHot(&m) {
			b.drop(m.fn.Name)
		}
	}
}

// treeAt returns the owner's tree or, of several, the one whose root is just above.
func (b *Builder) treeAt(who owner, m *moment) (nearest *growing) {
	for _, g := range b.growing[who] {
		if frame := g.calls[0].frame; !m.IsApart() || frame >= m.frame && (nearest == nil || frame < nearest.calls[0].frame) {
			nearest = g
		}
	}
	return nearest
}

// catchUp ends the calls that a loss, or the kernel's news of the root, puts in doubt.
func (b *Builder) catchUp(g *growing, m *moment) {
	missed := m.lost - min(m.lost, g.lost) // another thread may have read the total earlier
	g.lost, g.Lost = g.lost+missed, g.Lost+missed
	switch {
	case missed > 0 && (m.root != g.root || m.IsApart()):
		b.unwind(g, 0, Lost)
	case missed > 0: // a return could be that of a later call at the same frame
		b.unwind(g, 1, Lost)
		g.top().left = true
	case m.root != g.root && m.Kind != ir.MarkRoot:
		b.unwind(g, 0, Abandoned)
	}
}

// beginRoot gives the values to the call that has just begun, or starts a tree.
func (b *Builder) beginRoot(g *growing, who owner, h *hit.Hit, m *moment) *growing {
	if g == nil || len(g.calls) == 0 || g.top().Func != m.fn || g.top().frame != m.frame {
		if g != nil && g.Lost > 0 && len(g.calls) > 0 && m.root == g.root && !m.IsApart() {
			return nil // it is beneath a call that is missing
		}
		if g != nil && !m.IsApart() {
			b.unwind(g, 0, Abandoned)
		}
		g = b.plant(who, h, m)
	}
	if c := g.top(); c.Entry == nil {
		c.Entry = &hit.Hit{Layout: h.Layout, Record: slices.Clone(h.Record), Time: h.Time}
		b.weigh(g, c.weight()-1)
	}
	g.root = m.root
	return g
}

func (b *Builder) plant(who owner, h *hit.Hit, m *moment) *growing {
	if b.trees == maxTrees {
		for _, g := range b.oldestFirst()[:maxTrees/8] {
			b.unwind(g, 0, Lost)
		}
	}
	g := &growing{Tree: Tree{PID: int(who.pid), TID: int(h.Record.Uint32(hit.TIDAt))}, owner: who, lost: m.lost, now: m.time}
	if m.IsApart() {
		g.Stack = uint64(m.frame)
	} else if m.Owner != nil {
		g.Stack = who.id
	}
	b.push(g, m, true)
	b.growing[who] = append(b.growing[who], g)
	b.trees++
	b.roots++
	return g
}

// callerOf returns the function whose code a call returns to, if its calls are shown.
func (b *Builder) callerOf(m *moment) *ir.TreeFunc {
	addr := m.resume - m.bias - 1
	i := sort.Search(len(b.code), func(i int) bool { return b.code[i].End > addr })
	if i == len(b.code) || b.code[i].Start > addr || b.funcs[b.code[i].fn].dropped {
		return nil
	}
	return &b.Funcs[b.code[i].fn]
}

func (b *Builder) weigh(g *growing, n int) { g.weight, b.weight = g.weight+n, b.weight+n }

func (b *Builder) oldestFirst() []*growing {
	all := slices.Concat(slices.Collect(maps.Values(b.growing))...)
	slices.SortFunc(all, func(x, y *growing) int { return cmp.Compare(x.calls[0].Start, y.calls[0].Start) })
	return all
}

// Finish emits the trees whose roots have not ended by now. lost is the
// stream's total, and hasEnded says whether a tree's thread is gone.
func (b *Builder) Finish(now, lost uint64, hasEnded func(*Tree) bool) {
	for _, g := range b.oldestFirst() {
		cause := Running
		switch {
		case lost > g.lost:
			g.Lost, cause = g.Lost+lost-g.lost, Lost
		case hasEnded(&g.Tree):
			cause = Abandoned
		default:
			g.advance(now, 0, 0)
		}
		b.cut(g, cause)
	}
}

// Pause emits the trees that were growing when the probes came out, as any later
// return could be that of another call. lost is the stream's total.
func (b *Builder) Pause(lost uint64) {
	for _, g := range b.oldestFirst() {
		g.Lost += lost - min(lost, g.lost)
		b.cut(g, Paused)
	}
}

func (b *Builder) cut(g *growing, cause string) {
	for len(g.calls) > 0 {
		g.confirm()
		b.pop(g, cause)
	}
}
