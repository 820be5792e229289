package bpfgen

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// The parts of a joined string have no cells. They append to the record until
// limitAt, and joinedAt has the status of the whole, from the first part that
// was not read in full. That part also lowers the limit, which silences the rest.

// join reads a string that is made of parts.
func (l *lowerer) join(c *hit.Cell, base slot, f failure) {
	v, start, limit := c.Value, l.take(), l.take() // before the type's frame, which takes all slots after it
	addr, frame := l.arguments(v, f)
	l.onMachine(func() {
		within := l.newLabel()
		l.add(step{form: form{op: opPeek, size: 8}, dst: start, at: cursorAt})
		l.add(step{form: form{op: opPeek, size: 8}, dst: limit, at: limitAt})
		if base != zeroSlot {
			l.goIf(limit, asm.JLT, operand{start, int64(c.Room)}, within)
		}
		l.poke(zeroSlot, limitAt, 8, operand{start, int64(c.Room)})
		l.place(within)
		l.poke(zeroSlot, joinedAt, 8, constant(hit.Read))
		l.poke(zeroSlot, joinStartAt, 8, operand{slot: start})
		done := l.newLabel()
		l.subtext(v, addr, frame, done)
		l.place(done)
		length := l.peek(zeroSlot, cursorAt, 8)
		l.add(step{form: form{op: opCompute, alu: ir.OpSub}, dst: length, a: length, b: operand{slot: start}})
		l.poke(base, c.Slot, 4, operand{slot: start})
		l.poke(base, c.Slot+4, 4, operand{slot: length})
		l.poke(base, c.Status, 1, operand{slot: l.peek(zeroSlot, joinedAt, 8)})
		l.poke(zeroSlot, limitAt, 8, operand{slot: limit})
	})
}

// subtext appends the parts of the type that v refers to, and may go to done.
func (l *lowerer) subtext(v *ir.Value, addr, frame slot, done label) {
	l.goIf(l.peek(zeroSlot, joinedAt, 8), asm.JNE, constant(hit.Read), done)
	l.call(v, addr, frame, done)
	l.goIf(frame+blockSlot, asm.JNE, constant(0), done)
	l.spoil(constant(hit.Truncated), done)
}

// spoil ends the text with a status, unless an earlier part has.
func (l *lowerer) spoil(status operand, done label) {
	l.goIf(l.peek(zeroSlot, joinedAt, 8), asm.JNE, constant(hit.Read), done)
	l.poke(zeroSlot, joinedAt, 8, status)
	l.poke(zeroSlot, limitAt, 8, constant(0))
	l.goTo(done)
}

// part appends one part.
func (l *lowerer) part(v *ir.Value) {
	defer func(free int) { l.free = free }(l.free)
	done, fault, cut, first := l.newLabel(), l.newLabel(), l.newLabel(), len(l.steps)
	f := failure{fault, func(status operand) { l.spoil(status, done) }}
	switch v.Kind {
	case ir.Label:
		l.literal(v.Text, cut)
	case ir.Signed, ir.Unsigned:
		l.decimal(l.number(ir.Bits(v.X, 0, 8*v.Size, v.Kind == ir.Signed), f), v.Kind == ir.Signed, cut)
	case ir.String, ir.CString:
		s := step{form: form{op: opCString}, at: partAt, status: partAt + 8, room: l.Plan.MaxString, target: fault}
		if v.Kind == ir.String {
			s.op, s.dst = opString, l.inSlot(l.number(v.Len, f))
		}
		s.b = l.number(v.X, f)
		l.add(s)
		l.goIf(l.peek(zeroSlot, s.status, 1), asm.JEq, constant(hit.Truncated), cut)
	case ir.Choice:
		selector := l.inSlot(l.number(ir.Bits(v.X, 0, 8*v.Size, false), f))
		l.choose(v, selector, fault, done, func(i int) { l.part(&v.Fields[i].Value) })
	case ir.Ref:
		addr, frame := l.arguments(v, f)
		l.subtext(v, addr, frame, done)
	case ir.Unavailable:
		l.refuse(v, done)
	default:
		l.parts(v, f, done, cut)
	}
	l.goTo(done)
	for _, end := range []struct {
		at     label
		status int64
	}{{fault, hit.Unread}, {cut, hit.Truncated}} {
		if slices.ContainsFunc(l.steps[first:], func(s step) bool { return s.target == end.at }) {
			l.place(end.at)
			l.spoil(constant(end.status), done)
		}
	}
	l.place(done)
}

// parts appends the members or elements of v.
func (l *lowerer) parts(v *ir.Value, f failure, done, cut label) {
	for i := range v.Fields {
		l.part(&v.Fields[i].Value)
	}
	if v.Elem == nil {
		return
	}
	loop := v.Iterator()
	l.turns(loop, l.start(loop, f), f, done, cut, func(item func(int) operand) {
		l.within(items(loop, item), func() { l.part(v.Elem) })
	})
}

// refuse replaces the text so far by the end of a cause.
func (l *lowerer) refuse(v *ir.Value, done label) {
	l.goIf(l.peek(zeroSlot, joinedAt, 8), asm.JNE, constant(hit.Read), done)
	l.poke(zeroSlot, cursorAt, 8, operand{slot: l.peek(zeroSlot, joinStartAt, 8)})
	l.parts(v, failure{}, done, done)
	l.poke(zeroSlot, joinedAt, 8, constant(int64(l.Plan.Tables.Status(hit.CauseOf(v)))))
	l.poke(zeroSlot, limitAt, 8, constant(0))
}

// literal appends a text a word at a time, each of which may spill past the limit.
func (l *lowerer) literal(text string, cut label) {
	for ; text != ""; text = text[min(len(text), 8):] {
		var word [8]byte
		size := copy(word[:], text)
		l.word(constant(int64(binary.LittleEndian.Uint64(word[:]))), size, cut)
	}
}

// word appends the low size bytes of a number, if they all fit.
func (l *lowerer) word(n operand, size int, cut label) {
	defer func(free int) { l.free = free }(l.free)
	cursor := l.peek(zeroSlot, cursorAt, 8)
	end := operand{cursor, int64(size)}
	l.goIf(l.peek(zeroSlot, limitAt, 8), asm.JLT, end, cut)
	l.poke(cursor, 0, 8, n)
	l.poke(zeroSlot, cursorAt, 8, end)
}

func (l *lowerer) decimal(number operand, signed bool, cut label) {
	n, power, digit := l.take(), l.take(), l.take()
	compute := func(dst, a slot, op ir.Op, b operand) {
		l.add(step{form: form{op: opCompute, alu: op}, dst: dst, a: a, b: b, target: cut})
	}
	positive, grow, digits := l.newLabel(), l.newLabel(), l.newLabel()
	l.move(n, number)
	if signed {
		l.goIf(n, asm.JSGE, constant(0), positive)
		l.literal("-", cut)
		compute(n, zeroSlot, ir.OpSub, operand{slot: n})
	}
	l.place(positive)
	l.move(power, constant(1))
	l.place(grow)
	compute(digit, n, ir.OpUDiv, operand{slot: power})
	l.goIf(digit, asm.JLT, constant(10), digits)
	compute(power, power, ir.OpMul, constant(10))
	l.goTo(grow)
	l.place(digits)
	compute(digit, n, ir.OpUDiv, operand{slot: power})
	compute(n, n, ir.OpMod, operand{slot: power})
	l.word(operand{digit, '0'}, 1, cut)
	compute(power, power, ir.OpUDiv, constant(10))
	l.goIf(power, asm.JNE, constant(0), digits)
}
