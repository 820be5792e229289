package compile

import (
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/arch"
)

// flow is the control-flow graph of a function, with its dominators.
type flow struct {
	// blocks are in order of address. A block runs up to the next one's start.
	blocks []block
}

type block struct {
	start      uint64
	next, from []int
	// dominator is the last block on every path here, or -1 if there is no path.
	dominator int
	// order is the block's place in a postorder walk from the entry.
	order int
}

// newFlow builds the graph of a function that is in one piece. stops reports
// whether a call of an address never returns.
func newFlow(f *arch.Func, starts []uint64, stops func(target uint64) bool) *flow {
	ends := map[uint64]arch.Branch{} // what cuts a block short, by address
	for _, exit := range f.Exits() {
		if exit.Kind == arch.Return {
			ends[exit.Addr] = arch.Branch{}
		}
	}
	for _, br := range f.Branches() {
		if !br.Call {
			ends[br.Addr] = br
		} else if !br.Indirect && stops(br.Target) {
			ends[br.Addr] = arch.Branch{}
		}
	}
	targets := map[uint64]bool{}
	for _, br := range ends {
		targets[br.Target] = true
	}
	g := &flow{}
	for i, addr := range starts {
		if _, after := ends[starts[max(i-1, 0)]]; i == 0 || after || targets[addr] {
			g.blocks = append(g.blocks, block{start: addr, dominator: -1})
		}
	}
	g.connect(starts, ends)
	g.findDominators()
	return g
}

func (g *flow) connect(starts []uint64, ends map[uint64]arch.Branch) {
	edge := func(from, to int) {
		g.blocks[from].next = append(g.blocks[from].next, to)
		g.blocks[to].from = append(g.blocks[to].from, from)
	}
	tables := map[int]bool{}
	for i := range g.blocks {
		br, cut := ends[g.last(i, starts)]
		if (!cut || br.Conditional) && i+1 < len(g.blocks) {
			edge(i, i+1)
		}
		if to := g.at(br.Target); to >= 0 && g.blocks[to].start == br.Target {
			edge(i, to)
		}
		tables[i] = br.Indirect
	}
	// A block that nothing leads to is a case of the jump table before it.
	table := -1
	for i := range g.blocks {
		if table >= 0 && len(g.blocks[i].from) == 0 {
			edge(table, i)
		}
		if tables[i] {
			table = i
		}
	}
}

// at returns the block that holds addr, or -1 if addr is before the function.
func (g *flow) at(addr uint64) int {
	return sort.Search(len(g.blocks), func(i int) bool { return g.blocks[i].start > addr }) - 1
}

// last returns the last of the instruction starts that is in a block.
func (g *flow) last(i int, starts []uint64) uint64 {
	end := len(starts)
	if i+1 < len(g.blocks) {
		end, _ = slices.BinarySearch(starts, g.blocks[i+1].start)
	}
	return starts[end-1]
}

// findDominators iterates to a fixed point in reverse postorder.
func (g *flow) findDominators() {
	var post []int
	seen := make([]bool, len(g.blocks))
	var walk func(int)
	walk = func(i int) {
		seen[i] = true
		for _, next := range g.blocks[i].next {
			if !seen[next] {
				walk(next)
			}
		}
		g.blocks[i].order, post = len(post), append(post, i)
	}
	walk(0)
	g.blocks[0].dominator = 0
	for changed := true; changed; {
		changed = false
		for _, i := range slices.Backward(post[:len(post)-1]) {
			d := g.common(g.blocks[i].from)
			changed = changed || d != g.blocks[i].dominator
			g.blocks[i].dominator = d
		}
	}
}

// common returns the last block that dominates all those given that can be
// reached, or -1 if none can.
func (g *flow) common(blocks []int) int {
	found := -1
	for _, b := range blocks {
		if g.blocks[b].dominator < 0 {
			continue
		}
		for found >= 0 && found != b {
			if g.blocks[b].order < g.blocks[found].order {
				b = g.blocks[b].dominator
			} else {
				found = g.blocks[found].dominator
			}
		}
		found = b
	}
	return found
}

// loops reports whether a block can be reached from itself through blocks that
// all pass a test, as it must itself.
func (g *flow) loops(head int, within func(block int) bool) bool {
	seen := map[int]bool{}
	for stack := []int{head}; len(stack) > 0; {
		b := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[b] || !within(b) {
			continue
		}
		if seen[b] = true; slices.Contains(g.blocks[b].next, head) {
			return true
		}
		stack = append(stack, g.blocks[b].next...)
	}
	return false
}
