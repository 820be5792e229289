package debuginfo

import (
	"cmp"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/arch"
)

// flowGraph finds where lines start in one function, from its machine code.
//
// A line has many rows. Most follow one another: its statements, the parts of
// a "for", the steps of a macro. But an optimiser also copies a statement onto
// separate paths, and each copy must be probed. So a line starts at the rows
// that the function can reach without passing another row of that line.
type flowGraph struct {
	f       *Function
	decoded bool
	// exits is the jumps and returns, in order of address.
	exits []exit
	// targets is where direct jumps go, in order.
	targets []uint64
}

// exit is an instruction after which execution may not go on to the next.
type exit struct {
	addr, target    uint64
	falls, indirect bool
}

// lineStarts chooses among the rows of one line of owner.
func (g *flowGraph) lineStarts(owner *Function, rows []*row) []uint64 {
	first := rows[0]
	if owner.Entry <= first.addr && first.addr < owner.BodyStart() {
		return []uint64{owner.BodyStart()}
	}
	addrs := make([]uint64, len(rows))
	for i, r := range rows {
		addrs[i] = r.addr
	}
	slices.Sort(addrs)
	if addrs = slices.Compact(addrs); len(addrs) == 1 || !g.f.readPrologue().optimised || !g.decode() {
		return []uint64{first.addr}
	}
	if reached := g.reached(addrs); len(reached) > 0 {
		return g.withoutSuccessors(reached)
	}
	return []uint64{first.addr} // only an exception leads there
}

func (g *flowGraph) decode() bool {
	if g.decoded {
		return g.exits != nil
	}
	g.decoded = true
	var parts []arch.Code
	for _, r := range g.f.Ranges {
		parts = append(parts, arch.Code{Addr: r.Low, Bytes: g.f.d.bin.Data(r.Low, r.High-r.Low)})
	}
	code, err := g.f.d.arch.Decode(parts...)
	if err != nil {
		return false
	}
	for _, b := range code.Branches() {
		if !b.Call {
			g.exits = append(g.exits, exit{b.Addr, b.Target, b.Conditional, b.Indirect})
			g.targets = append(g.targets, b.Target)
		}
	}
	for _, e := range code.Exits() {
		if e.Kind == arch.Return {
			g.exits = append(g.exits, exit{addr: e.Addr})
		}
	}
	slices.SortFunc(g.exits, func(a, b exit) int { return cmp.Compare(a.addr, b.addr) })
	slices.Sort(g.targets)
	return g.exits != nil
}

// reached returns the stops, which are sorted, at which paths from the
// function's entry first meet one.
func (g *flowGraph) reached(stops []uint64) []uint64 {
	return g.walk([]uint64{g.f.Entry}, stops, false)
}

// withoutSuccessors drops a start that another runs into with no loop between
// them, as when the optimiser moved a part of the line above a branch. Keeping
// both would count one execution twice.
func (g *flowGraph) withoutSuccessors(starts []uint64) []uint64 {
	kept := slices.Clone(starts)
	for _, start := range starts {
		others := slices.DeleteFunc(slices.Clone(kept), func(a uint64) bool { return a == start })
		if len(others) < len(kept) && len(starts) <= maxCopies {
			after := g.walk([]uint64{start}, others, true)
			kept = slices.DeleteFunc(kept, func(a uint64) bool { return slices.Contains(after, a) })
		}
	}
	return kept
}

const maxCopies = 64

// walk follows execution from pending, and returns the stops that it meets
// first. With straight, it follows no branch.
func (g *flowGraph) walk(pending, stops []uint64, straight bool) []uint64 {
	var met []uint64
	seen := map[uint64]bool{}
	tookTable := false
	for len(pending) > 0 {
		from := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[from] {
			continue
		}
		seen[from] = true
		i := sort.Search(len(g.exits), func(i int) bool { return g.exits[i].addr >= from })
		r := slices.IndexFunc(g.f.Ranges, func(r Range) bool { return r.contains(from) })
		if r < 0 {
			continue
		}
		e := exit{addr: g.f.Ranges[r].High - 1}
		if i < len(g.exits) && g.exits[i].addr < e.addr {
			e = g.exits[i]
		}
		switch j, _ := slices.BinarySearch(stops, from); {
		case j < len(stops) && stops[j] <= e.addr:
			met = append(met, stops[j])
		case straight:
		case e.indirect && !tookTable:
			tookTable, pending = true, append(pending, g.tableTargets()...)
		case e.falls:
			pending = append(pending, e.target, e.addr+1)
		default:
			pending = append(pending, e.target)
		}
	}
	slices.Sort(met)
	return slices.Compact(met)
}

// tableTargets returns where an indirect jump may go: the code after a jump or
// return, if no direct jump leads to it before its first statement has run.
func (g *flowGraph) tableTargets() []uint64 {
	var targets []uint64
	t := g.f.entry.unit.lineTable()
	for _, e := range g.exits {
		if e.falls {
			continue
		}
		rows := t.rowsIn(Range{e.addr + 1, e.addr + maxPadding})
		i := slices.IndexFunc(rows, func(r row) bool { return r.is(rowStatement) })
		if j, _ := slices.BinarySearch(g.targets, e.addr+1); i >= 0 && (j == len(g.targets) || g.targets[j] > rows[i].addr) {
			targets = append(targets, rows[i].addr)
		}
	}
	return targets
}

// maxPadding is more than a jump and the alignment after it.
const maxPadding = 128
