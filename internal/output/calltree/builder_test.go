package calltree

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

const funcs, funcSize = 4, 0x100

// program feeds a builder the hits of made-up calls. Function 0 is the root.
type program struct {
	*Builder
	layout    hit.Layout
	now, lost uint64
	// loses says whether to lose a hit.
	loses func() bool
	trees []Tree
}

var kinds = []ir.MarkKind{ir.MarkEnter, ir.MarkRoot, ir.MarkReturn}

func newProgram() *program {
	p, tree := &program{loses: func() bool { return false }}, &ir.Tree{}
	for fn := range funcs {
		start := uint64(fn+1) * funcSize
		tree.Funcs = append(tree.Funcs, ir.TreeFunc{Name: string(rune('a' + fn)), Root: fn == 0, Code: []ir.AddrRange{{Start: start, End: start + funcSize}}})
		for _, kind := range kinds {
			tree.Probe.Sites = append(tree.Probe.Sites, ir.Site{Mark: &ir.Mark{Kind: kind, Func: fn}})
		}
	}
	for field := range int(ir.MarkFields) {
		p.layout.Args = append(p.layout.Args, hit.Cell{Slot: hit.HeaderSize + 8*field})
	}
	p.Builder = NewBuilder(tree, Options{Emit: func(t *Tree) { p.trees = append(p.trees, *t) }, Drop: func([]int) {}})
	return p
}

// hit gives a hit of kinds[kind], for a call at some depth that the function caller made.
func (p *program) hit(kind, fn, caller, depth int, root uint64) {
	if p.now += 1e6; p.loses() {
		p.lost++
		return
	}
	record := make(hit.Record, hit.HeaderSize+8*ir.MarkFields)
	for at, n := range map[int]uint64{
		hit.TimeAt: p.now, hit.LostAt: p.lost, hit.SiteAt: uint64(fn*len(kinds) + kind), p.layout.MarkSlot(ir.FieldRoot): root,
		p.layout.MarkSlot(ir.FieldFrame): uint64(-depth), p.layout.MarkSlot(ir.FieldReturn): uint64(caller+1)*funcSize + 8,
	} {
		binary.NativeEndian.PutUint64(record[at:], n)
	}
	p.Add(&hit.Hit{Layout: &p.layout, Record: record})
}

func TestLostHitsNeverMakeAWrongCall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := newProgram()
	p.loses = func() bool { return random.IntN(40) == 0 }
	type truth struct {
		fn, callees int
		end         uint64
	}
	byStart := map[uint64]truth{}
	var call func(fn, caller, depth int, root uint64)
	call = func(fn, caller, depth int, root uint64) {
		if depth == 0 {
			p.hit(1, fn, caller, depth, root)
		} else {
			p.hit(0, fn, caller, depth, root)
		}
		start, callees := p.now, random.IntN(4-depth)
		for range callees {
			call(1+random.IntN(funcs-1), fn, depth+1, root)
		}
		p.hit(2, fn, caller, depth, root)
		byStart[start] = truth{fn, callees, p.now}
	}
	for root := range uint64(2000) {
		call(0, -1, 0, root+1)
	}
	p.Finish(p.now, p.lost, func(*Tree) bool { return true })
	marked := 0
	for _, tree := range p.trees {
		var check func(c *Call, until uint64)
		check = func(c *Call, until uint64) {
			want := byStart[c.Start]
			if c.Func != &p.Funcs[want.fn] || c.End > want.end || want.end > until || c.Unfinished == "" && c.End != want.end ||
				tree.Lost == 0 && (c.Unfinished != "" || len(c.Calls) != want.callees) {
				t.Fatalf("got %+v in a tree that lost %d; want %+v, ending by %d", c, tree.Lost, want, until)
			}
			for _, callee := range c.Calls {
				check(callee, want.end)
			}
		}
		check(tree.Call, p.now)
		marked += int(min(tree.Lost, 1))
	}
	if marked == 0 || marked == len(p.trees) || p.weight != 0 {
		t.Errorf("%d of %d trees are marked, and a weight of %d is left", marked, len(p.trees), p.weight)
	}
}

func TestARootThatNeverReturnsIsBounded(t *testing.T) {
	const calls = MaxCalls + 5000
	p := newProgram()
	p.hit(1, 0, -1, 0, 1)
	for range calls {
		p.hit(0, 1, 0, 1, 1)
		p.hit(2, 1, 0, 1, 1)
	}
	p.Finish(p.now, 0, func(*Tree) bool { return false })
	tree := p.trees[0]
	if len(tree.Calls) > MaxCalls || len(tree.Calls)+int(tree.Lost) != calls || tree.Unfinished != Running {
		t.Errorf("the tree has %d calls and lost %d of %d, and is %q", len(tree.Calls), tree.Lost, calls, tree.Unfinished)
	}
}

func TestRecursionPastTheDepthLosesOnlyWhatIsDeeper(t *testing.T) {
	const depth = maxDepth + 5
	p := newProgram()
	fn := func(depth int) int { return min(depth, 1+depth%2) } // two that call each other
	p.hit(1, 0, -1, 0, 1)
	for d := 1; d < depth; d++ {
		p.hit(0, fn(d), fn(d-1), d, 1)
	}
	for d := depth - 1; d >= 0; d-- {
		p.hit(2, fn(d), 0, d, 1)
	}
	tree, shown := p.trees[0], 1
	for c := tree.Call; len(c.Calls) > 0; shown++ {
		if len(c.Calls) > 1 || c.Calls[0].Unfinished != "" {
			t.Fatalf("at depth %d there are %d calls, and the first is %q", shown, len(c.Calls), c.Calls[0].Unfinished)
		}
		c = c.Calls[0]
	}
	if shown != maxDepth || tree.Lost != depth-maxDepth {
		t.Errorf("of %d calls, %d are shown and %d lost", depth, shown, tree.Lost)
	}
}
