package golang

import (
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// swiss is the map of Go from 1.24: see Map and table in internal/runtime/maps. A
// small one is a single group. Any other has a directory, in which each table of
// groups has a run of entries.
type swiss struct {
	*lang.Frame
	size int64
}

func (s swiss) writing(header *ir.Expr) *ir.Expr {
	return ir.Load(ir.Offset(header, 8+3*s.WordSize()+2), 1)
}

func (swiss) full(control *ir.Expr) *ir.Expr {
	return ir.Apply(ir.OpXor, control, ir.Const(-1))
}

func (s swiss) groups(header *ir.Expr) groupWalk {
	op, n, word := ir.Apply, ir.Const, s.WordSize()
	// left is the groups after varAhead. That is one more than a table's address when it is to be entered.
	left, entry, directory, entries, h := ir.Var(3), ir.Var(4), ir.Var(5), ir.Var(6), ir.Var(7)
	table := ir.Offset(varAhead, -noGroup)
	directoryOf := func(header *ir.Expr) *ir.Expr { return wordAt(s.Frame, header, 8+word) }
	step := func(nextGroup, enterTable, fetchTable, enterSmall, end *ir.Expr) *ir.Expr {
		small := ir.If(ir.And(ir.Not(entry), directory), enterSmall, end)
		return ir.If(left, nextGroup, ir.If(ir.And(between, table), enterTable, ir.If(op(ir.OpBelow, entry, entries), fetchTable, small)))
	}
	// The directory and its length belong together if no write was under way between
	// the reads of the two, and the directory is still the same.
	same := func(x *ir.Expr) *ir.Expr { return ir.Check(op(ir.OpEq, directoryOf(h), directory), x, lang.Changing) }
	length := ir.Check(ir.Not(s.writing(header)), wordAt(s.Frame, header, 8+2*word), lang.Changing)

	const maxGroups = 1024 / groupSlots
	lastGroup := wordAt(s.Frame, table, 8+2*word)
	lastGroup = ir.Check(op(ir.OpBelow, lastGroup, n(maxGroups)), lastGroup, lang.Changing)
	run := op(ir.OpShr, entries, ir.Load(ir.Offset(table, 6), 1))
	run = ir.Check(run, run, lang.Changing)
	fetched := wordAt(s.Frame, op(ir.OpAdd, directory, op(ir.OpMul, entry, n(word))), 0)
	fetched = ir.Check(fetched, fetched, lang.Changing)
	return groupWalk{
		init: []*ir.Expr{n(0), n(0), ir.If(header, directoryOf(header), n(0)), ir.If(header, length, n(0)), header},
		next: []*ir.Expr{
			step(ir.Offset(varAhead, s.size), wordAt(s.Frame, table, 8+word), same(ir.Offset(fetched, noGroup)), same(directory), n(0)),
			ir.If(left, ir.Offset(left, -1), ir.If(ir.And(between, table), lastGroup, n(0))),
			step(entry, op(ir.OpAdd, entry, run), entry, n(1), entry),
		},
	}
}
