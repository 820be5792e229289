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
// separate paths, and each copy must be probed.
type flowGraph struct {
	f              *Function
	owners         owners
	tried, decoded bool
	// exits is the jumps and returns by address, and jumps the direct ones by target.
	exits, jumps []exit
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
	var starts []uint64
	switch p := g.f.readPrologue(); {
	case len(rows) == 1 || !p.optimised || first.addr == g.f.Entry || !g.decode():
	case p.compiler == gcc:
		starts = g.markedStarts(owner, rows)
	default:
		// Rows only say that the line changed, so take those that the function
		// can reach without passing another of the line.
		var stops []uint64
		for _, r := range rows {
			stops = append(stops, r.addr)
		}
		slices.Sort(stops)
		starts = g.walk(g.f.Entry, stops)
	}
	if len(starts) == 0 {
		return []uint64{first.addr}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// markedStarts relies on gcc's marks: wherever a statement starts, and only
// there, is a row with its column. The steps of a macro share theirs.
func (g *flowGraph) markedStarts(owner *Function, rows []*row) []uint64 {
	leftmost := slices.MinFunc(rows, func(a, b *row) int { return cmp.Compare(a.column, b.column) })
	var starts []uint64
	for _, r := range rows {
		if r.column == leftmost.column && g.followsAnotherLine(owner, r) {
			starts = append(starts, r.addr)
		}
	}
	return starts
}

// followsAnotherLine reports whether, on some path to start, owner's last
// statement was on another line.
func (g *flowGraph) followsAnotherLine(owner *Function, start *row) bool {
	t := g.f.entry.unit.lineTable()
	seen := map[uint64]bool{}
	for pending := []row{*start}; len(pending) > 0; {
		end := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		low, sources, known := g.blockBefore(end.addr)
		if last := g.lastStatement(owner, t.rowsIn(Range{low, end.addr + 1}), &end); last != nil {
			if last.line != start.line || last.file != start.file {
				return true
			}
			continue
		}
		if !known {
			return true
		}
		for _, addr := range sources {
			if !seen[addr] {
				seen[addr], pending = true, append(pending, row{addr: addr, view: lastView})
			}
		}
	}
	return false
}

// lastStatement returns the last of rows before end that starts one of owner's statements.
func (g *flowGraph) lastStatement(owner *Function, rows []row, end *row) *row {
	t := g.f.entry.unit.lineTable()
	for i := len(rows) - 1; i >= 0; i-- {
		r := &rows[i]
		if r.is(rowStatement) && (r.addr < end.addr || r.view < end.view) && g.owners.of(t.position(r), r) == owner {
			return r
		}
	}
	return nil
}

// blockBefore returns the start of the straight code that leads to addr, and
// an address in each instruction that leads there. If those are not known, the
// code is entered from outside, through a table or by an exception.
func (g *flowGraph) blockBefore(addr uint64) (low uint64, sources []uint64, known bool) {
	r := slices.IndexFunc(g.f.Ranges, func(r Range) bool { return r.contains(addr) })
	if r < 0 {
		return addr, nil, false
	}
	low = g.f.Ranges[r].Low
	falls := false
	if i := g.exitFrom(addr) - 1; i >= 0 && g.exits[i].addr >= low {
		low, falls = g.exits[i].addr+1, g.exits[i].falls
	}
	j := sort.Search(len(g.jumps), func(j int) bool { return g.jumps[j].target > addr }) - 1
	if j >= 0 && g.jumps[j].target >= low {
		// Between a jump and the next target there may be only padding.
		padding := len(g.f.entry.unit.lineTable().rowsIn(Range{low, g.jumps[j].target})) == 0
		low, falls = g.jumps[j].target, falls || !padding || j > 0 && g.jumps[j-1].target >= low && g.jumps[j-1].target < g.jumps[j].target
		for ; j >= 0 && g.jumps[j].target == low; j-- {
			sources = append(sources, g.jumps[j].addr)
		}
	}
	if falls {
		sources = append(sources, low-1)
	}
	return low, sources, len(sources) > 0 && low != g.f.Entry
}

// exitFrom returns the index of the first exit at or after addr.
func (g *flowGraph) exitFrom(addr uint64) int {
	return sort.Search(len(g.exits), func(i int) bool { return g.exits[i].addr >= addr })
}

// Code returns the machine code of a function that is not inlined.
func (f *Function) Code() (*arch.Func, error) {
	if f.code != nil {
		return f.code, nil
	}
	var parts []arch.Code
	for _, r := range f.Ranges {
		parts = append(parts, arch.Code{Addr: r.Low, Bytes: f.d.bin.Data(r.Low, r.High-r.Low)})
	}
	var err error
	f.code, err = f.d.arch.Decode(parts...)
	return f.code, err
}

func (g *flowGraph) decode() bool {
	if g.tried {
		return g.decoded
	}
	g.tried = true
	code, err := g.f.Code()
	if err != nil {
		return false
	}
	for _, b := range code.Branches() {
		if !b.Call {
			g.exits = append(g.exits, exit{b.Addr, b.Target, b.Conditional, b.Indirect})
		}
	}
	g.jumps = slices.DeleteFunc(slices.Clone(g.exits), func(e exit) bool { return e.indirect })
	slices.SortFunc(g.jumps, func(a, b exit) int { return cmp.Compare(a.target, b.target) })
	for _, e := range code.Exits() {
		if e.Kind == arch.Return {
			g.exits = append(g.exits, exit{addr: e.Addr})
		}
	}
	slices.SortFunc(g.exits, func(a, b exit) int { return cmp.Compare(a.addr, b.addr) })
	g.decoded = true
	return true
}

// walk follows execution from start, and returns the stops, which are sorted,
// at which its paths first meet one.
func (g *flowGraph) walk(start uint64, stops []uint64) []uint64 {
	var met []uint64
	seen := map[uint64]bool{}
	tookTable := false
	for pending := []uint64{start}; len(pending) > 0; {
		from := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		r := slices.IndexFunc(g.f.Ranges, func(r Range) bool { return r.contains(from) })
		if r < 0 || seen[from] {
			continue
		}
		seen[from] = true
		e := exit{addr: g.f.Ranges[r].High - 1}
		if i := g.exitFrom(from); i < len(g.exits) && g.exits[i].addr <= e.addr {
			e = g.exits[i]
		}
		switch j, _ := slices.BinarySearch(stops, from); {
		case j < len(stops) && stops[j] <= e.addr:
			met = append(met, stops[j])
		case e.indirect && !tookTable:
			tookTable, pending = true, append(pending, g.tableTargets()...)
		case e.falls:
			pending = append(pending, e.target, e.addr+1)
		default:
			pending = append(pending, e.target)
		}
	}
	return met
}

// tableTargets returns where an indirect jump may go: the first row after a
// jump or a return, if no direct jump leads there.
func (g *flowGraph) tableTargets() []uint64 {
	var targets []uint64
	for _, e := range g.exits {
		if rows := g.f.entry.unit.lineTable().rowsIn(Range{e.addr + 1, e.addr + maxPadding}); !e.falls && len(rows) > 0 {
			if _, _, known := g.blockBefore(rows[0].addr); !known {
				targets = append(targets, rows[0].addr)
			}
		}
	}
	return targets
}

// maxPadding is more than a jump and the alignment after it.
const maxPadding = 128
