package golang

import (
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// buckets is the map of Go before 1.24: see hmap in the runtime. Each bucket starts
// a chain. While the map grows, entries move one chain at a time from an old array.
type buckets struct {
	*lang.Frame
	size int64
}

// The bits of hmap.flags.
const (
	hashWriting  = 4
	sameSizeGrow = 8
)

func (b buckets) writing(header *ir.Expr) *ir.Expr {
	return ir.Apply(ir.OpAnd, ir.Load(ir.Offset(header, b.WordSize()), 1), ir.Const(hashWriting))
}

// full tests each byte for 5 or more. Those below mark a slot as empty, or as moved.
func (buckets) full(control *ir.Expr) *ir.Expr {
	op, n := ir.Apply, ir.Const
	carried := ir.Offset(op(ir.OpAnd, control, n(^highBits)), 0x7b7b7b7b7b7b7b7b)
	return op(ir.OpOr, carried, control)
}

// groups walks the new array before the old, so an entry that moves meanwhile is
// missed, which the count shows, and not seen twice.
func (b buckets) groups(header *ir.Expr) groupWalk {
	op, n, word := ir.Apply, ir.Const, b.WordSize()
	done, state, current, old := ir.Var(3), ir.Var(4), ir.Var(5), ir.Var(6)
	field := func(offset int64, size int) *ir.Expr {
		return ir.If(header, ir.Load(ir.Offset(header, offset), size), n(0))
	}

	count := op(ir.OpShl, n(1), op(ir.OpShr, state, n(8)))
	oldCount := ir.If(op(ir.OpAnd, state, n(sameSizeGrow)), count, op(ir.OpShr, count, n(1)))
	chain := func(i *ir.Expr) *ir.Expr {
		in := func(array, i *ir.Expr) *ir.Expr {
			return ir.If(array, op(ir.OpAdd, array, op(ir.OpMul, i, n(b.size))), n(0))
		}
		past := op(ir.OpSub, i, count)
		return ir.If(op(ir.OpBelow, i, count), in(current, i), ir.If(op(ir.OpBelow, past, oldCount), in(old, past), n(0)))
	}
	nextDone := op(ir.OpAdd, done, op(ir.OpEq, varAhead, chain(done)))
	overflow := ir.If(groupIsNext, wordAt(b.Frame, varAhead, b.size-word), ir.Check(ir.Not(op(ir.OpAnd, state, n(hashWriting))), n(0), lang.Changing))
	return groupWalk{
		// The flags and the size come in one read, before the arrays, which can then only be larger.
		init: []*ir.Expr{n(0), field(word, 2), field(word+8, int(word)), field(2*word+8, int(word)), header},
		next: []*ir.Expr{ir.If(overflow, overflow, chain(nextDone)), nextDone},
	}
}
