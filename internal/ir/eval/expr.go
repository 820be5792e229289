package eval

import (
	"encoding/binary"
	"math"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// failure is why a number is unreadable, as a status byte.
type failure struct{ status byte }

var fault = &failure{hit.Unread}

func (r *Reader) fail(cause string) *failure { return &failure{r.layout.Tables.Status(cause)} }

// read reports whether all of p could be read.
func (r *Reader) read(p []byte, addr uint64) bool {
	if addr > math.MaxInt64 {
		return len(p) == 0
	}
	n, _ := r.thread.Memory.ReadAt(p, int64(addr)) // a short read says all that matters
	return n == len(p)
}

func (r *Reader) number(x *ir.Expr, vars []uint64) (uint64, *failure) {
	switch x.Op {
	case ir.OpConst:
		return uint64(x.N), nil
	case ir.OpVar:
		return vars[x.N], nil
	case ir.OpAddr:
		return r.thread.Bias + uint64(x.N), nil
	case ir.OpReg:
		return r.leaf(x.Reg)
	case ir.OpThreadPointer, ir.OpPID, ir.OpTID, ir.OpCPU:
		return r.leaf(string(x.Op))
	case ir.OpFail:
		return 0, r.fail(x.Text)
	case ir.OpFind:
		return r.find(x, vars)
	case ir.OpEntry, ir.OpArg, ir.OpCut, ir.OpBytes:
		return r.kept(x, vars)
	}
	a, failed := r.number(x.X, vars)
	switch {
	case x.Op == ir.OpTry && failed != nil:
		r.doubt = true
		return 0, nil
	case x.Op == ir.OpTry || failed != nil:
		return a, failed
	case x.Op == ir.OpIf && a == 0:
		return r.number(x.Z, vars)
	case x.Op == ir.OpLoad:
		var word [8]byte
		if !r.read(word[:x.N], a) {
			return 0, fault
		}
		return binary.LittleEndian.Uint64(word[:]), nil
	}
	b, failed := r.number(x.Y, vars)
	if x.Op == ir.OpIf || failed != nil {
		return b, failed
	}
	if n, ok := x.Op.Compute(a, b); ok {
		return n, nil
	}
	return 0, fault
}

func (r *Reader) numbers(exprs []*ir.Expr, vars []uint64) ([]uint64, *failure) {
	out := make([]uint64, len(exprs))
	for i, x := range exprs {
		var failed *failure
		if out[i], failed = r.number(x, vars); failed != nil {
			return nil, failed
		}
	}
	return out, nil
}

func (r *Reader) leaf(name string) (uint64, *failure) {
	if n, ok := r.thread.Leaves[name]; ok {
		return n, nil
	}
	return 0, fault
}

// turns calls yield with the variables of each turn that yields, until that
// returns false. It reports whether the loop came to its own end.
func (r *Reader) turns(loop *ir.Loop, outer []uint64, yield func(vars []uint64) bool) (ended bool, _ *failure) {
	vars, failed := r.numbers(loop.Init, outer)
	holds := func(x *ir.Expr) bool {
		var n uint64
		n, failed = r.number(x, vars)
		return failed == nil && n != 0
	}
	for turn := 0; failed == nil; turn++ {
		if !holds(loop.While) {
			return failed == nil, failed
		}
		if turn == loop.Turns || (loop.Yield == nil || holds(loop.Yield)) && !yield(vars) || failed != nil {
			break
		}
		var next []uint64
		next, failed = r.numbers(loop.Next, vars)
		copy(vars, next)
	}
	return false, failed
}

func (r *Reader) find(x *ir.Expr, outer []uint64) (uint64, *failure) {
	var found []uint64
	ended, failed := r.turns(x.Loop, outer, func(vars []uint64) bool {
		found = vars
		return false
	})
	switch {
	case failed != nil:
		return 0, failed
	case found != nil:
		return r.number(x.Loop.Items[x.N], found)
	case ended:
		return 0, r.fail(x.Text)
	default:
		return 0, r.fail(ir.TooManyTurns)
	}
}

// kept reads back a value that is in the record.
func (r *Reader) kept(x *ir.Expr, vars []uint64) (uint64, *failure) {
	c, base, failed := r.cellOf(x)
	if failed != nil {
		return 0, failed
	}
	switch {
	case x.Op == ir.OpCut:
		return uint64(ir.Truth(r.record[base+c.Status] == hit.Truncated).N), nil
	case !c.Value.IsString():
		return r.record.Uint64(base + c.Slot), nil
	}
	text := r.record.Span(base + c.Slot)
	if x.Op == ir.OpArg {
		return uint64(len(text)), nil
	}
	at, failed := r.number(x.X, vars)
	if failed != nil {
		return 0, failed
	}
	if at > uint64(len(text)) || at+uint64(x.N) > uint64(len(text)) {
		return 0, fault
	}
	var word [8]byte
	copy(word[:x.N], text[at:])
	return binary.LittleEndian.Uint64(word[:]), nil
}

// cellOf returns the cell that x names and where its block is, if it was read.
func (r *Reader) cellOf(x *ir.Expr) (c *hit.Cell, base int, _ *failure) {
	if x.Op == ir.OpEntry {
		saved := r.layout.Entry.Saved[x.X.String()]
		return &saved, 0, r.unread(&saved, 0)
	}
	c = &r.layout.Args[x.Path[0]]
	for _, i := range x.Path[1:] {
		if c.Elem == nil {
			c = &c.Fields[i]
			continue
		}
		if failed := r.unread(c, base); failed != nil {
			return nil, 0, failed
		}
		for base += c.Slot; i >= 0; i-- {
			if base = int(r.record.Uint32(base)); base == 0 {
				return nil, 0, fault
			}
		}
		c = &c.Elem.Cell
	}
	return c, base, r.unread(c, base)
}

func (r *Reader) unread(c *hit.Cell, base int) *failure {
	if c.Status == 0 {
		return fault
	}
	if status := r.record[base+c.Status]; status == hit.Unread || status >= hit.FirstCause {
		return &failure{status}
	}
	return nil
}
