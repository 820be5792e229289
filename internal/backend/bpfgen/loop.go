package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// start gives a loop's variables their first values.
func (l *lowerer) start(loop *ir.Loop, f failure) []operand {
	var vars []operand
	for _, x := range loop.Init {
		dst := l.take()
		l.move(dst, l.number(x, f))
		l.free, vars = int(dst)+1, append(vars, operand{slot: dst})
	}
	return vars
}

// turns runs a loop, which ends at the label for how it ended. yield is given
// the means to read each item.
func (l *lowerer) turns(loop *ir.Loop, vars []operand, f failure, ended, bounded label, yield func(item func(int) operand)) {
	l.within(vars, func() {
		top, next, left := l.newLabel(), l.newLabel(), l.take()
		l.count(loop.Inner()...)
		l.move(left, constant(int64(loop.Turns)))
		l.place(top)
		l.bind(loop.While)
		l.branch(loop.While, false, ended, f)
		l.goIf(left, asm.JEq, constant(0), bounded)
		l.move(left, operand{left, -1})
		if loop.Yield != nil {
			l.bind(loop.Yield)
			l.branch(loop.Yield, false, next, f)
		}
		l.region(func() {
			yield(func(i int) operand {
				l.bind(loop.Items[i])
				return l.number(loop.Items[i], f)
			})
		})
		l.place(next)
		l.bind(loop.Next...)
		values := make([]operand, len(loop.Next))
		for i, x := range loop.Next {
			// A variable that is set before this one is no longer what x meant.
			if values[i] = l.number(x, f); values[i].slot >= vars[0].slot && values[i].slot < vars[i].slot {
				held := l.take()
				l.move(held, values[i])
				values[i] = operand{slot: held}
			}
		}
		for i, value := range values {
			l.move(vars[i].slot, value)
		}
		l.goTo(top)
	})
}

func items(loop *ir.Loop, item func(int) operand) []operand {
	var all []operand
	for i := range loop.Items {
		all = append(all, item(i))
	}
	return all
}

// find sets dst to the item of a loop's first element.
func (l *lowerer) find(dst slot, x *ir.Expr, f failure) {
	vars := l.start(x.Loop, f)
	search := func(dst slot, f failure) {
		missing, bounded, found := l.newLabel(), l.newLabel(), l.newLabel()
		l.turns(x.Loop, vars, f, missing, bounded, func(item func(int) operand) {
			l.move(dst, item(int(x.N)))
			l.goTo(found)
		})
		l.place(missing)
		l.give(f, constant(int64(l.Plan.Tables.Status(x.Text))))
		l.place(bounded)
		l.give(f, constant(int64(l.Plan.Tables.Status(ir.TooManyTurns))))
		l.place(found)
	}
	if l.inMachine {
		search(dst, f)
		return
	}
	// No jump leads out of the machine, so a failure waits in a slot.
	var result binding
	l.onMachine(func() { result = l.attempt(dst, search) })
	l.check(result, f)
}

// list reads a list's elements into a chain of blocks.
func (l *lowerer) list(c *hit.Cell, base slot, f failure) {
	loop := c.Value.Iterator()
	vars := l.start(loop, f)
	l.onMachine(func() {
		whole, broken, cut, done := l.newLabel(), l.newLabel(), l.newLabel(), l.newLabel()
		link, block, room := l.take(), l.take(), l.take()
		l.poke(base, c.Slot, 8, constant(0))
		l.move(link, operand{base, int64(c.Slot)})
		l.move(room, constant(int64(c.Value.Bound)))
		l.turns(loop, vars, failure{broken, f.blame}, whole, cut, func(item func(int) operand) {
			l.goIf(room, asm.JEq, constant(0), cut)
			items := items(loop, item)
			l.newBlock(block, c.Elem, cut)
			l.fill(block, c.Elem, items)
			if loop.Valid != nil {
				l.add(step{form: form{op: opForget}})
				l.within(items, func() { l.branch(loop.Valid, false, cut, failure{broken, f.blame}) })
			}
			l.poke(link, 0, hit.LinkSize, operand{slot: block})
			l.move(link, operand{slot: block})
			l.move(room, operand{room, -1})
		})
		l.place(whole)
		l.poke(base, c.Status, 1, constant(hit.Read))
		l.goTo(done)
		// The elements before a break show, as a cut list, if they can be trusted.
		l.place(broken)
		if loop.Whole {
			l.goTo(done)
		} else {
			l.goIf(room, asm.JEq, constant(int64(c.Value.Bound)), done)
		}
		l.place(cut)
		l.poke(base, c.Status, 1, constant(hit.Truncated))
		l.place(done)
	})
}

// onMachine has the machine run what lower adds, which must end at its own end.
func (l *lowerer) onMachine(lower func()) {
	if l.inMachine {
		lower()
		return
	}
	outer, waiting := l.steps, l.waiting
	l.steps, l.waiting, l.inMachine = nil, nil, true
	lower()
	l.add(step{form: form{op: opStop}})
	start := l.routines().add(l.steps, compiledSteps)
	l.steps, l.waiting, l.inMachine = outer, waiting, false
	l.add(step{form: form{op: opRun}, b: constant(int64(start))})
}
