package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// arg reads an argument into the record.
func (l *lowerer) arg(c *hit.Cell) {
	if c.Arena.Start == 0 {
		l.cell(c, zeroSlot)
		return
	}
	l.region(func() {
		cursor, limit := l.peek(zeroSlot, cursorAt, 8), l.peek(zeroSlot, limitAt, 8)
		l.appendTo(constant(int64(c.Arena.Start)), constant(int64(c.Arena.Limit)))
		l.cell(c, zeroSlot)
		l.appendTo(operand{slot: cursor}, operand{slot: limit})
	})
}

func (l *lowerer) appendTo(cursor, limit operand) {
	l.poke(zeroSlot, cursorAt, 8, cursor)
	l.poke(zeroSlot, limitAt, 8, limit)
}

// cell reads a value whose block is at base. Its status is set last, so that a
// machine which runs out of steps leaves nothing half read in view.
func (l *lowerer) cell(c *hit.Cell, base slot) {
	v := c.Value
	if c.Status == 0 {
		for i := range c.Fields {
			l.cell(&c.Fields[i], base)
		}
		return
	}
	l.bind(v.Exprs()...)
	done, free := l.newLabel(), l.free
	f := failure{done, func(status operand) { l.poke(base, c.Status, 1, status) }}
	s := step{a: base, at: c.Slot, status: c.Status, room: c.Room, target: done}
	keep := func(n operand, size int) {
		s.form, s.b = form{op: opKeep, size: size, signed: v.Kind == ir.Signed}, n
		l.add(s)
	}
	switch {
	case v.IsScalar():
		keep(l.number(v.X, f), v.Size)
	case v.Kind == ir.Latency || v.Kind == ir.Delta:
		dst := l.take()
		l.add(step{form: form{op: opMeasure}, dst: dst, measure: v, target: done})
		keep(operand{slot: dst}, 8)
	case v.Kind == ir.Comm:
		s.op = opComm
		l.add(s)
	case v.Kind == ir.CString:
		s.op, s.exact, s.b = opCString, v.Bound == c.Room, l.number(v.X, f)
		l.add(s)
	case v.Kind == ir.String:
		s.op, s.dst = opString, l.inSlot(l.number(v.Len, f))
		s.b = l.number(v.X, f)
		l.add(s)
	case v.Kind == ir.Choice:
		keep(l.number(v.X, f), v.Size)
		l.choose(v, l.peek(base, c.Slot, 8), done, done, func(i int) { l.cell(&c.Fields[i], base) })
	case v.Kind == ir.Join:
		l.join(c, base, f)
	case v.Kind == ir.Ref:
		l.ref(c, base, f)
	case v.Elem != nil:
		l.list(c, base, f)
	default: // a list of Fields with a length
		length := l.inSlot(l.number(v.Len, f))
		keep(operand{slot: length}, 8)
		l.region(func() {
			for i := range c.Fields {
				l.goIf(length, asm.JLE, constant(int64(i)), done)
				l.cell(&c.Fields[i], base)
			}
		})
	}
	l.place(done)
	l.free = free
}

// choose reads the case that the selector means and goes to done. With no such
// case, it goes to otherwise.
func (l *lowerer) choose(c *ir.Value, selector slot, otherwise, done label, read func(i int)) {
	cases, byMatch := make([]label, len(c.Fields)), map[uint64]label{}
	var matches []uint64
	for i := range c.Fields {
		cases[i] = l.newLabel()
		for _, match := range c.Fields[i].Match {
			if byMatch[match] == 0 {
				byMatch[match], matches = cases[i], append(matches, match)
			}
		}
		if len(c.Fields[i].Match) == 0 {
			otherwise = cases[i]
			break
		}
	}
	slices.Sort(matches)
	var search func(among []uint64)
	search = func(among []uint64) {
		if half := len(among) / 2; half > 1 {
			upper := l.newLabel()
			l.goIf(selector, asm.JGE, constant(int64(among[half])), upper)
			search(among[:half])
			l.place(upper)
			search(among[half:])
			return
		}
		for _, match := range among {
			l.goIf(selector, asm.JEq, constant(int64(match)), byMatch[match])
		}
		l.goTo(otherwise)
	}
	search(matches)
	for i := range c.Fields {
		l.place(cases[i])
		l.region(func() { read(i) })
		l.goTo(done)
	}
}

// newBlock appends a cleared block, or goes to full.
func (l *lowerer) newBlock(dst slot, b *hit.Block, full label) {
	l.add(step{form: form{op: opBlock}, dst: dst, room: b.Size, target: full})
	for _, extent := range b.Zero {
		l.poke(dst, extent.At, 8, constant(0))
	}
}

// fill reads a block's value, which has these variables.
func (l *lowerer) fill(block slot, b *hit.Block, vars []operand) {
	l.within(vars, func() {
		l.countCell(&b.Cell)
		l.cell(&b.Cell, block)
	})
}

// arguments computes the address that v refers to, and starts a frame for its type.
func (l *lowerer) arguments(v *ir.Value, f failure) (addr, frame slot) {
	length := constant(0)
	if v.Len != nil {
		length = l.number(v.Len, f)
	}
	addr, frame = l.inSlot(l.number(v.X, f)), l.take()
	l.free += int(lengthSlot) - 1
	l.move(l.take(), length)
	return addr, frame
}

// call runs the routine of v's type, or goes to a label if v is to stay an address.
func (l *lowerer) call(v *ir.Value, addr, frame slot, plain label) {
	l.goIf(addr, asm.JEq, constant(0), plain)
	s := step{form: form{op: opCall, counted: v.Kind == ir.Ref && !v.Free}, dst: frame, a: addr, target: plain}
	s.b, s.room = constant(int64(l.Plan.TypeIndex(v.Type))), min(v.Bound, ir.MaxNesting+1)
	l.add(s)
}

// ref reads the object that a pointer leads to.
func (l *lowerer) ref(c *hit.Cell, base slot, f failure) {
	addr, frame := l.arguments(c.Value, f)
	l.onMachine(func() {
		plain, cut, done := l.newLabel(), l.newLabel(), l.newLabel()
		end := func(content slot, status int64) {
			l.poke(base, c.Slot, 8, operand{slot: content})
			l.poke(base, c.Status, 1, constant(status))
			l.goTo(done)
		}
		l.call(c.Value, addr, frame, plain)
		l.goIf(frame+blockSlot, asm.JEq, constant(0), cut)
		end(frame+blockSlot, hit.Followed)
		l.place(cut)
		end(addr, hit.Truncated)
		l.place(plain)
		end(addr, hit.Read)
		l.place(done)
	})
}

// object is the routine that opCall runs for a type.
func (l *lowerer) object(b *hit.Block) {
	full, vars := l.newLabel(), []operand{{slot: addressSlot}, {slot: lengthSlot}}
	if b.Parts != nil {
		l.move(blockSlot, constant(1))
		l.within(vars, func() { l.part(b.Parts) })
	} else {
		l.newBlock(blockSlot, b, full)
		l.fill(blockSlot, b, vars)
	}
	l.place(full)
	l.add(step{form: form{op: opReturn}})
}
