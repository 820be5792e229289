package bpfgen

import (
	"fmt"
	"math"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// jumps holds each comparison's unsigned and signed form.
var jumps = map[ir.Test][2]asm.JumpOp{
	ir.Equal: {asm.JEq, asm.JEq}, ir.NotEqual: {asm.JNE, asm.JNE},
	ir.Less: {asm.JLT, asm.JSLT}, ir.LessEqual: {asm.JLE, asm.JSLE},
	ir.Greater: {asm.JGT, asm.JSGT}, ir.GreaterEqual: {asm.JGE, asm.JSGE},
}

// mentions reports whether a filter reads an argument.
func mentions(c *ir.Cond, arg int) bool {
	names := func(o ir.Operand) bool { return len(o.Path) > 0 && o.Path[0] == arg }
	return c != nil && (names(c.Left) || names(c.Right) || mentions(c.A, arg) || mentions(c.B, arg))
}

// filter tests values that are already in the record, so what is printed is
// what was tested.
func (e *emitter) filter(l *hit.Layout, c *ir.Cond) {
	accept, reject := e.label("accept"), e.label("reject")
	countDoubt := func(label, next string) {
		e.mark(label)
		e.emit(load(asm.R1, rRecord, doubtAt), asm.JEq.Imm(asm.R1, 0, next))
		e.increment(rControl, unreadableAt)
		e.jump(next)
	}
	kept := e.label("kept")
	e.clear(rRecord, doubtAt, 8)
	e.cond(l, c, accept, reject)
	countDoubt(reject, releaseLabel)
	countDoubt(accept, kept)
	e.mark(kept)
}

// cond jumps to yes or no. A nil condition never holds.
func (e *emitter) cond(l *hit.Layout, c *ir.Cond, yes, no string) {
	switch {
	case c == nil:
		e.jump(no)
	case c.Test == ir.Not:
		e.cond(l, c.A, no, yes)
	case c.Test == ir.And:
		second := e.label("and")
		e.cond(l, c.A, second, no)
		e.mark(second)
		e.cond(l, c.B, yes, no)
	case c.Test == ir.Or:
		second := e.label("or")
		e.cond(l, c.A, yes, second)
		e.mark(second)
		e.cond(l, c.B, yes, no)
	default:
		e.comparison(l, c, yes, no)
	}
}

func (e *emitter) comparison(l *hit.Layout, c *ir.Cond, yes, no string) {
	doubt := e.label("unreadable")
	for _, side := range []ir.Operand{c.Left, c.Right} {
		if side.Path == nil {
			continue
		}
		if cell := l.Find(side.Path); cell.Status == 0 {
			e.jump(doubt)
		} else {
			e.unlessRead(cell.Status, doubt)
		}
	}
	switch left := l.Find(c.Left.Path); {
	case e.dead:
	case left.Value.IsString():
		e.compareText(left, c, yes, no)
	case left.Kind == ir.Float:
		e.compareFloats(l, c, yes, no)
	default:
		e.compareIntegers(l, c, yes, no)
	}
	e.mark(doubt)
	e.emit(asm.Mov.Imm(asm.R1, 1), store(rRecord, doubtAt, asm.R1))
	e.jump(no)
}

// integer loads an operand and reports whether it is signed.
func (e *emitter) integer(dst asm.Register, l *hit.Layout, o ir.Operand) bool {
	if o.Path == nil {
		e.constant(dst, int64(o.Int))
		return o.Negative
	}
	cell := l.Find(o.Path)
	e.emit(load(dst, rRecord, cell.Slot))
	if o.Mask == nil {
		return cell.Kind == ir.Signed
	}
	e.constant(asm.R3, int64(*o.Mask))
	e.emit(asm.And.Reg(dst, asm.R3))
	return false
}

func (e *emitter) compareIntegers(l *hit.Layout, c *ir.Cond, yes, no string) {
	leftSigned, rightSigned := e.integer(asm.R1, l, c.Left), e.integer(asm.R2, l, c.Right)
	outcome := func(holdsFor ...ir.Test) string {
		for _, test := range holdsFor {
			if c.Test == test {
				return yes
			}
		}
		return no
	}
	form := 0
	switch {
	case leftSigned && rightSigned:
		form = 1
	case leftSigned:
		e.emit(asm.JSLT.Imm(asm.R1, 0, outcome(ir.NotEqual, ir.Less, ir.LessEqual)))
	case rightSigned:
		e.emit(asm.JSLT.Imm(asm.R2, 0, outcome(ir.NotEqual, ir.Greater, ir.GreaterEqual)))
	}
	e.emit(jumps[c.Test][form].Reg(asm.R1, asm.R2, yes))
	e.jump(no)
}

func (e *emitter) compareFloats(l *hit.Layout, c *ir.Cond, yes, no string) {
	size, unordered := l.Find(c.Left.Path).Size, no
	if c.Test == ir.NotEqual {
		unordered = yes
	}
	e.float(asm.R1, l, c.Left, size, unordered)
	e.float(asm.R2, l, c.Right, size, unordered)
	e.emit(jumps[c.Test][1].Reg(asm.R1, asm.R2, yes))
	e.jump(no)
}

// float loads an operand as a signed integer with the same order: BPF has no
// floating point.
func (e *emitter) float(dst asm.Register, l *hit.Layout, o ir.Operand, size int, nan string) {
	bits := func(f float64) int64 {
		if size == 4 {
			return int64(math.Float32bits(float32(f)))
		}
		return int64(math.Float64bits(f))
	}
	if o.Path == nil {
		e.constant(dst, bits(o.Float))
	} else {
		e.emit(load(dst, rRecord, l.Find(o.Path).Slot))
	}
	spare := int32(64 - 8*size)
	e.emit(
		asm.Mov.Reg(asm.R3, dst), asm.LSh.Imm(asm.R3, spare), asm.ArSh.Imm(asm.R3, 63), // the sign, as 0 or -1
		asm.LSh.Imm(dst, spare+1), asm.RSh.Imm(dst, spare+1),
	)
	e.constant(asm.R4, bits(math.Inf(1)))
	e.emit(asm.JGT.Reg(dst, asm.R4, nan), asm.Xor.Reg(dst, asm.R3), asm.Sub.Reg(dst, asm.R3))
}

func (e *emitter) compareText(cell *hit.Cell, c *ir.Cond, same, different string) {
	want := c.Right.Text
	if c.Test == ir.NotEqual {
		same, different = different, same
	}
	if len(want) > cell.Room {
		if cell.Room == e.Plan.MaxString && cell.Room != cell.Value.Bound {
			e.fail(fmt.Errorf("%w: --where has a string of %d bytes, and only %d are read: raise --max-string", ErrTooLarge, len(want), cell.Room))
		}
		e.jump(different)
		return
	}
	e.emit(load32(asm.R1, rRecord, cell.Slot+4))
	if c.Test == ir.HasPrefix {
		e.emit(asm.JLT.Imm(asm.R1, int32(len(want)), different))
	} else {
		e.emit(
			asm.JNE.Imm(asm.R1, int32(len(want)), different),
			asm.LoadMem(asm.R1, rRecord, int16(cell.Status), asm.Byte), asm.JEq.Imm(asm.R1, hit.Truncated, different),
		)
	}
	e.emit(
		load32(asm.R1, rRecord, cell.Slot), asm.JGT.Imm(asm.R1, int32(e.Plan.Size-len(want)), different),
		asm.Mov.Reg(asm.R2, rRecord), asm.Add.Reg(asm.R2, asm.R1),
	)
	for i := range len(want) {
		e.emit(asm.LoadMem(asm.R1, asm.R2, int16(i), asm.Byte), asm.JNE.Imm(asm.R1, int32(want[i]), different))
	}
	e.jump(same)
}
