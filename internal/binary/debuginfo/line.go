package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// Line is a place where a probe on a source line goes.
type Line struct {
	Position
	Addr uint64
	// Func is the function or inlined copy that the line belongs to.
	Func *Function
	// Call is set if the line has no row, and is known only as this copy's call.
	Call *Function
}

// PositionAt returns the source line of addr, or the zero Position.
func (d *Data) PositionAt(addr uint64) (Position, error) {
	var p Position
	if u := d.unitAt(addr); u != nil {
		p = u.positionAt(addr)
	}
	return checked(d, p)
}

func (u *unit) positionAt(addr uint64) Position {
	t := u.lineTable()
	if r := t.rowAt(addr); r != nil {
		return t.position(r)
	}
	return Position{}
}

// SourceFiles returns the sorted paths of all files in the line tables.
func (d *Data) SourceFiles() ([]string, error) {
	paths := map[string]bool{}
	for _, u := range d.main.info {
		t := u.lineTable()
		for i := range t.files {
			paths[t.path(uint64(i))] = true
		}
	}
	delete(paths, "")
	return checked(d, slices.Sorted(maps.Keys(paths)))
}

// Lines returns where each of f's own lines starts, ordered by line.
func (f *Function) Lines() ([]Line, error) {
	lines := f.Outermost().lines(func(*row) bool { return true })
	lines = slices.DeleteFunc(lines, func(l Line) bool { return l.Func != f })
	return checked(f.d, sortLines(lines))
}

// FileLines returns where the lines first to last of a file start, in every
// body that has them, ordered by file, line and address. The file is a whole
// path or its last components.
func (d *Data) FileLines(file string, first, last int) ([]Line, error) {
	var lines []Line
	done := map[*Function]bool{nil: true}
	for _, u := range d.main.info {
		// Other units share a compilation unit's table.
		if u.isType() || u.root().tag() == dwarf.TagPartialUnit {
			continue
		}
		t := u.lineTable()
		files := t.filesNamed(file)
		if len(files) == 0 {
			continue
		}
		wanted := func(r *row) bool { return first <= int(r.line) && int(r.line) <= last && files[r.file] }
		add := func(r *row) {
			if !wanted(r) || !r.is(rowStatement) {
				return
			}
			if f := d.outermostAt(r.addr); !done[f] && f.entry.unit.home() == u {
				done[f] = true
				lines = append(lines, f.lines(wanted)...)
			}
		}
		rows := t.allRows()
		for i := range rows {
			add(&rows[i])
		}
		for r := range u.full().callRows(wanted) {
			add(r)
		}
	}
	return checked(d, sortLines(lines))
}

func sortLines(lines []Line) []Line {
	slices.SortStableFunc(lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Addr, b.Addr))
	})
	return lines
}

func (t *lineTable) filesNamed(name string) map[uint32]bool {
	name = path.Clean(name)
	base := []byte(path.Base(name))
	// A path that climbs out of the build directory was cleaned by joining.
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	files := map[uint32]bool{}
	for i := range t.files {
		if !bytes.HasSuffix(t.files[i].name.bytes(), base) {
			continue
		}
		if p := t.path(uint64(i)); p == name || strings.HasSuffix(p, "/"+name) {
			files[uint32(i)] = true
		}
	}
	return files
}

// lines returns the starts of the wanted lines in f, which is not inlined, and
// in the copies inside it.
func (f *Function) lines(wanted func(*row) bool) []Line {
	type key struct {
		Position
		owner *Function
	}
	t, owners := f.entry.unit.lineTable(), f.owners()
	var order []key
	starts := map[key][]*row{}
	for _, r := range f.Ranges {
		rows := t.rowsIn(r)
		for i := range rows {
			if row := &rows[i]; row.is(rowStatement) && row.line != 0 && wanted(row) {
				k := key{t.position(row), owners.of(t.position(row), row)}
				if starts[k] == nil {
					order = append(order, k)
				}
				starts[k] = append(starts[k], row)
			}
		}
	}
	calls := map[callAt]*Function{}
	for _, c := range f.rowlessCalls(wanted, func(c *Function) bool { return starts[key{c.CallSite(), c.Caller}] != nil }) {
		k := key{c.CallSite(), c.Caller}
		if starts[k] == nil {
			order = append(order, k)
		}
		starts[k], calls[callAt{k.owner, k.Position, c.Entry}] = append(starts[k], callRow(c.entry, c.Entry)), c
	}
	var lines []Line
	flow := flowGraph{f: f, owners: owners}
	for _, k := range order {
		for _, addr := range flow.lineStarts(k.owner, starts[k]) {
			lines = append(lines, Line{k.Position, addr, k.owner, calls[callAt{k.owner, k.Position, addr}]})
		}
	}
	return lines
}

// owners tells which of the bodies in one frame a row of the line table is
// from. The ranges alone do not: a statement that left no instruction, or the
// call of an inlined function, has its row at another body's instruction.
type owners struct {
	outermost *Function
	byFile    map[string][]*Function
}

func (f *Function) owners() owners {
	o := owners{f, map[string][]*Function{}}
	var add func(*Function)
	add = func(f *Function) {
		o.byFile[f.Decl().File] = append(o.byFile[f.Decl().File], f)
		for _, c := range f.inlinedCopies() {
			add(c)
		}
	}
	add(f)
	return o
}

func (o owners) of(p Position, r *row) *Function {
	innermost := o.outermost.innermostAt(r.addr)
	// The source function is the last one to be defined before the line, but
	// for a closure, whose parent's lines go on after it.
	var best *Function
	bestRank := [3]uint64{}
	for _, f := range o.byFile[p.File] {
		started, inside := f.startedBy(r), f.Contains(r.addr)
		if f.Decl().Line > p.Line || f.Inlined() && f.IsClosure() && (!started || !inside) {
			continue
		}
		// Of its copies, take the one that is entered here, or else holds the
		// address, or else was entered last before it.
		rank := [3]uint64{uint64(f.Decl().Line)}
		switch {
		case started && f.Entry == r.addr:
			rank[1], rank[2] = 3, uint64(f.entryView())
		case started && inside:
			rank[1] = 2
		case started && f.Entry <= r.addr:
			rank[1], rank[2] = 1, f.Entry
		}
		if slices.Compare(rank[:], bestRank[:]) >= 0 {
			best, bestRank = f, rank
		}
	}
	best = cmp.Or(best, innermost)
	for best.SplitPart() && best.Caller.entry.origin() == best.entry.origin() && p.Line == best.Decl().Line {
		best = best.Caller
	}
	return best
}

// startedBy is false for the rows at f's entry that come before it is entered.
func (f *Function) startedBy(r *row) bool { return f.Entry != r.addr || r.view >= f.entryView() }

func (f *Function) entryView() uint32 {
	return uint32(min(f.entry.attr(attrGNUEntryView).n, math.MaxUint32))
}

// lineAt returns f's own line at addr, which inside an inlined copy is the call.
func (f *Function) lineAt(addr uint64) Position {
	for _, c := range f.inlinedCopies() {
		if c.Contains(addr) {
			return c.CallSite()
		}
	}
	return f.entry.unit.positionAt(addr)
}
