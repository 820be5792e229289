package bpfgen

import (
	"fmt"
	"math"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// lowerer turns expressions and cells into steps.
type lowerer struct {
	*emitter
	// layout is what a filter tests, and entry what a return recalls.
	layout *hit.Layout
	entry  *hit.Entry

	steps   []step
	last    label
	waiting []label
	// free is the first unused slot. Slots are given back in reverse order.
	free      int
	inMachine bool
	scope
}

// failure is what happens when a number is unreadable.
type failure struct {
	target label
	// blame, if set, takes a status byte that says why. A fault needs none.
	blame func(status operand)
}

func (l *lowerer) add(s step) {
	s.marks, l.waiting = l.waiting, nil
	l.steps = append(l.steps, s)
}

func (l *lowerer) newLabel() label {
	l.last++
	return l.last
}

func (l *lowerer) place(at label) { l.waiting = append(l.waiting, at) }
func (l *lowerer) goTo(to label)  { l.add(step{form: form{op: opJump}, target: to}) }

func (l *lowerer) goIf(a slot, test asm.JumpOp, b operand, to label) {
	l.add(step{form: form{op: opIf, test: test}, a: a, b: b, target: to})
}

func (l *lowerer) move(dst slot, from operand) {
	if from != (operand{slot: dst}) {
		l.add(step{form: form{op: opMove}, dst: dst, b: from})
	}
}

func (l *lowerer) take() slot {
	if l.free++; l.free > math.MaxUint8 {
		l.fail(fmt.Errorf("%w: a value is nested too deeply", ErrTooLarge))
	}
	return slot(l.free - 1)
}

// inSlot returns a slot that holds o.
func (l *lowerer) inSlot(o operand) slot {
	if o.n == 0 {
		return o.slot
	}
	dst := l.take()
	l.move(dst, o)
	return dst
}

func (l *lowerer) peek(base slot, at, size int) slot {
	dst := l.take()
	l.add(step{form: form{op: opPeek, size: size}, dst: dst, a: base, at: at})
	return dst
}

func (l *lowerer) poke(base slot, at, size int, value operand) {
	l.add(step{form: form{op: opPoke, size: size}, a: base, at: at, b: value})
}

func (l *lowerer) give(f failure, status operand) {
	if f.blame != nil && status != constant(hit.Unread) {
		f.blame(status)
	}
	l.goTo(f.target)
}

// number computes x.
func (l *lowerer) number(x *ir.Expr, f failure) operand {
	if shared, ok := l.recall(x, f); ok {
		return shared
	}
	switch base, offset := x.Split(); {
	case x.Op == ir.OpConst:
		return constant(x.N)
	case x.Op == ir.OpVar:
		return l.vars[x.N]
	case base != x:
		o := l.number(base, f)
		return operand{o.slot, o.n + offset}
	}
	dst := l.take()
	l.compute(dst, x, f)
	l.free = int(dst) + 1
	return operand{slot: dst}
}

var tests = map[ir.Op][2]asm.JumpOp{
	ir.OpEq: {asm.JNE, asm.JEq}, ir.OpLess: {asm.JSGE, asm.JSLT}, ir.OpBelow: {asm.JGE, asm.JLT},
}

// compute sets dst to x, which is more than a slot and a constant.
func (l *lowerer) compute(dst slot, x *ir.Expr, f failure) {
	switch x.Op {
	case ir.OpReg, ir.OpThreadPointer, ir.OpPID, ir.OpTID, ir.OpCPU:
		if x.IsVector() {
			l.requireVectors(dst, f)
		}
		l.add(step{form: form{op: opLeaf}, dst: dst, leaf: x})
	case ir.OpAddr:
		l.move(dst, operand{l.peek(zeroSlot, biasAt, 8), x.N})
	case ir.OpLoad:
		l.add(step{form: form{op: opLoad, size: int(x.N)}, dst: dst, b: l.number(x.X, f), target: f.target})
	case ir.OpFail:
		l.give(f, constant(int64(l.Plan.Tables.Status(x.Text))))
	case ir.OpFind:
		l.find(dst, x, f)
	case ir.OpEntry, ir.OpArg, ir.OpCut, ir.OpBytes:
		l.move(dst, l.kept(x, f))
	case ir.OpTry:
		doubt, done := l.newLabel(), l.newLabel()
		l.move(dst, l.number(x.X, failure{target: doubt}))
		l.goTo(done)
		l.place(doubt)
		l.poke(zeroSlot, doubtAt, 8, constant(1))
		l.move(dst, constant(0))
		l.place(done)
	case ir.OpIf:
		l.either(x.X, f, x.Y, x.Z, func(side *ir.Expr) { l.move(dst, l.number(side, f)) })
	case ir.OpEq, ir.OpLess, ir.OpBelow:
		done := l.newLabel()
		l.move(dst, constant(0))
		l.compare(x, false, done, f)
		l.move(dst, constant(1))
		l.place(done)
	default:
		a := l.inSlot(l.number(x.X, f))
		l.add(step{form: form{op: opCompute, alu: x.Op}, dst: dst, a: a, b: l.number(x.Y, f), target: f.target})
	}
}

// either lowers one of two expressions, as cond decides.
func (l *lowerer) either(cond *ir.Expr, f failure, yes, no *ir.Expr, lower func(*ir.Expr)) {
	other, done := l.newLabel(), l.newLabel()
	side := func(x *ir.Expr) {
		l.region(func() {
			l.bind(x)
			lower(x)
		})
	}
	l.branch(cond, false, other, f)
	side(yes)
	l.goTo(done)
	l.place(other)
	side(no)
	l.place(done)
}

// branch goes to a label if whether x holds is want.
func (l *lowerer) branch(x *ir.Expr, want bool, to label, f failure) {
	defer func(free int) { l.free = free }(l.free)
	_, isTest := tests[x.Op]
	switch {
	case x.Op == ir.OpConst:
		if x.N != 0 == want {
			l.goTo(to)
		}
	case l.isBound(x) || x.Op != ir.OpIf && !isTest:
		test := asm.JEq
		if want {
			test = asm.JNE
		}
		l.goIf(l.inSlot(l.number(x, f)), test, constant(0), to)
	case x.Op == ir.OpIf:
		l.either(x.X, f, x.Y, x.Z, func(side *ir.Expr) { l.branch(side, want, to, f) })
	default:
		l.compare(x, want, to, f)
	}
}

func (l *lowerer) compare(x *ir.Expr, want bool, to label, f failure) {
	if x.Op == ir.OpEq && x.Y.Op == ir.OpConst && x.Y.N == 0 {
		l.branch(x.X, !want, to, f)
		return
	}
	a := l.inSlot(l.number(x.X, f))
	l.goIf(a, tests[x.Op][ir.Truth(want).N], l.number(x.Y, f), to)
}

// kept reads back a value that is in the record.
func (l *lowerer) kept(x *ir.Expr, f failure) operand {
	c, base := l.cellOf(x, f)
	if c == nil || c.Status == 0 {
		l.goTo(f.target)
		return constant(0)
	}
	status := l.peek(base, c.Status, 1)
	l.unlessRead(status, f)
	switch {
	case x.Op == ir.OpCut:
		l.add(step{form: form{op: opCompute, alu: ir.OpShr}, dst: status, a: status, b: constant(hit.Truncated / 2)})
		return operand{slot: status}
	case x.Op == ir.OpBytes:
		return l.keptBytes(c, base, x, f)
	case c.Value.IsString():
		return operand{slot: l.peek(base, c.Slot+4, 4)}
	default:
		return operand{slot: l.peek(base, c.Slot, 8)}
	}
}

// unlessRead fails, with the cause that a status byte gives.
func (l *lowerer) unlessRead(status slot, f failure) {
	l.goIf(status, asm.JEq, constant(hit.Unread), f.target)
	if f.blame == nil {
		l.goIf(status, asm.JGE, constant(hit.FirstCause), f.target)
		return
	}
	read := l.newLabel()
	l.goIf(status, asm.JLT, constant(hit.FirstCause), read)
	l.give(f, operand{slot: status})
	l.place(read)
}

// cellOf returns the cell that x names, and where its block is.
func (l *lowerer) cellOf(x *ir.Expr, f failure) (*hit.Cell, slot) {
	if x.Op == ir.OpEntry && l.entry != nil {
		saved := l.entry.Saved[x.X.String()]
		return &saved, zeroSlot
	}
	if x.Op == ir.OpEntry || l.layout == nil {
		l.fail(fmt.Errorf("%s is wanted where there is none", x))
		return nil, zeroSlot
	}
	c, base := &l.layout.Args[x.Path[0]], zeroSlot
	for _, i := range x.Path[1:] {
		if c.Elem == nil {
			c = &c.Fields[i]
			continue
		}
		l.unlessRead(l.peek(base, c.Status, 1), f)
		link, block := c.Slot, l.take()
		for range i + 1 {
			l.add(step{form: form{op: opPeek, size: hit.LinkSize}, dst: block, a: base, at: link})
			l.goIf(block, asm.JEq, constant(0), f.target)
			base, link = block, 0
		}
		c = &c.Elem.Cell
	}
	return c, base
}

func (l *lowerer) keptBytes(c *hit.Cell, base slot, x *ir.Expr, f failure) operand {
	if len(x.Text) > c.Room && c.Room != c.Value.Bound && c.Kind != ir.Comm {
		l.fail(fmt.Errorf("%w: --where has a string of %d bytes, and only %d are read: raise --max-string", ErrTooLarge, len(x.Text), c.Room))
	}
	at := l.inSlot(l.number(x.X, f))
	length := l.peek(base, c.Slot+4, 4)
	l.goIf(at, asm.JGT, operand{slot: length}, f.target)
	l.goIf(length, asm.JLT, operand{at, x.N}, f.target)
	start := l.peek(base, c.Slot, 4)
	l.add(step{form: form{op: opCompute, alu: ir.OpAdd}, dst: start, a: start, b: operand{slot: at}})
	return operand{slot: l.peek(start, 0, int(x.N))}
}
