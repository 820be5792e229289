package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"iter"
	"slices"
)

// LLVM gives no row to a line whose only statement is a call that it inlined.
// The copy names the line, and stands in for the row.

// callAt tells the copies on one line of one function apart.
type callAt struct {
	caller *Function
	Position
	addr uint64
}

// callRow returns the row that the call of an inlined copy would have had.
func callRow(inlined entry, addr uint64) *row {
	return &row{
		addr: addr, flags: rowStatement,
		file: uint32(inlined.attr(dwarf.AttrCallFile).n), line: uint32(inlined.attr(dwarf.AttrCallLine).n),
	}
}

// callRows yields the wanted rows that stand for the unit's inlined calls.
func (u *unit) callRows(wanted func(*row) bool) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		if u.compiler() != llvm {
			return
		}
		for e := range u.entries(func(a *abbrev) bool { return a.tag == dwarf.TagInlinedSubroutine && a.hasCode() }) {
			if wanted(callRow(e, 0)) && !yield(callRow(e, e.entryAddress())) {
				return
			}
		}
	}
}

// rowlessCalls returns, by address, the copies in f whose call is on a wanted
// line that has no row.
func (f *Function) rowlessCalls(wanted func(*row) bool, hasRow func(*Function) bool) []*Function {
	if f.entry.unit.compiler() != llvm {
		return nil
	}
	var found []*Function
	for pending := slices.Clone(f.inlinedCopies()); len(pending) > 0; pending = pending[1:] {
		c := pending[0]
		pending = append(pending, c.inlinedCopies()...)
		if r := callRow(c.entry, c.Entry); r.line != 0 && wanted(r) && !hasRow(c) {
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(a, b *Function) int { return cmp.Compare(a.Entry, b.Entry) })
	return found
}
