package arch

import (
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// forecast says what registers will hold at a return instruction, in terms of
// the thread at a jump before it. One that is missing is unchanged, and one
// that is nil is unknown.
type forecast map[string]*ir.Expr

var forecastOps = map[x86asm.Op]ir.Op{
	x86asm.ADD: ir.OpAdd, x86asm.SUB: ir.OpSub, x86asm.AND: ir.OpAnd, x86asm.OR: ir.OpOr, x86asm.XOR: ir.OpXor,
}

func (c forecast) get(reg string) *ir.Expr {
	if x, changed := c[reg]; changed {
		return x
	}
	return ir.Reg(reg)
}

func (c forecast) stack(reg string) (int64, bool) {
	x := c.get(reg)
	if x == nil {
		return 0, false
	}
	base, offset := x.Split()
	return offset, base.Reg == "sp"
}

// foresee adds an instruction, or says why the return is not sure to follow it.
// Only a private stack is sure to hold still until the program reads it.
func (t *Text) foresee(c forecast, in *insn, private bool) (refusal string) {
	inst := x86{long: true}.operands(in)
	slot := func(offset int64, size int) *ir.Expr {
		if !private {
			return nil
		}
		return ir.Load(ir.Offset(ir.Reg("sp"), offset), size)
	}
	dest, size := general(inst.Args[0])
	if inst.Op == x86asm.NOP || isEndbr(in.bytes) {
		return ""
	} else if top, known := c.stack("sp"); inst.Op == x86asm.POP && known && size == 8 && dest != "sp" {
		c[dest], c["sp"] = slot(top, 8), ir.Offset(c.get("sp"), 8)
		return ""
	}
	a, refusal := t.passable(in, &inst, c.stack)
	if refusal != "" {
		return refusal
	} else if a.stores {
		return touchesMemory
	}
	if c["flags"] = nil; dest == "" || isComparison(inst.Op) {
		return ""
	}
	var source *ir.Expr
	sourceSize := inst.MemBytes
	switch arg := inst.Args[1].(type) {
	case x86asm.Imm:
		source = ir.Const(int64(arg))
	case x86asm.Reg:
		if name, n := general(arg); name != "" && !isHighByte(arg) {
			source, sourceSize = c.get(name), n
		}
	case x86asm.Mem:
		if inst.Op == x86asm.LEA {
			source = c.address(in, arg)
		} else if a.onStack {
			source = slot(a.offset, sourceSize)
		}
	}
	c[dest] = written(c.get(dest), result(&inst, c.get(dest), source, sourceSize), size)
	if isHighByte(inst.Args[0]) {
		c[dest] = nil
	}
	return ""
}

func isHighByte(arg x86asm.Arg) bool {
	r, _ := arg.(x86asm.Reg)
	return r >= x86asm.AH && r <= x86asm.BH
}

func (c forecast) address(in *insn, m x86asm.Mem) *ir.Expr {
	offset := int64(int32(m.Disp))
	if m.Base == x86asm.RIP {
		return ir.Addr(in.end() + uint64(offset))
	}
	base, size := general(m.Base)
	if size != 8 || m.Index != 0 || c.get(base) == nil {
		return nil
	}
	return ir.Offset(c.get(base), offset)
}

// result returns what an instruction computes, right in as many low bytes as
// its first operand has, or nil.
func result(inst *x86asm.Inst, dest, source *ir.Expr, sourceSize int) *ir.Expr {
	op, binary := forecastOps[inst.Op]
	switch {
	case inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1]:
		return ir.Const(0)
	case source == nil:
		return nil
	case inst.Op == x86asm.MOV, inst.Op == x86asm.LEA:
		return source
	case inst.Op == x86asm.MOVZX, inst.Op == x86asm.MOVSX, inst.Op == x86asm.MOVSXD:
		return ir.Bits(source, 0, 8*sourceSize, inst.Op != x86asm.MOVZX)
	case binary && dest != nil:
		return ir.Apply(op, dest, source)
	default:
		return nil
	}
}

// written returns a register after a write of size bytes. One of 4 clears the rest.
func written(old, x *ir.Expr, size int) *ir.Expr {
	if x == nil || size == 8 {
		return x
	}
	mask := int64(1)<<(8*size) - 1
	switch x = ir.Apply(ir.OpAnd, x, ir.Const(mask)); {
	case size == 4:
		return x
	case old == nil:
		return nil
	default:
		return ir.Apply(ir.OpOr, ir.Apply(ir.OpAnd, old, ir.Const(^mask)), x)
	}
}

// rewrite returns a return site as it reads from the jump, but for its place.
func (c forecast) rewrite(site ir.Site) (_ ir.Site, refusal string) {
	var expr func(*ir.Expr) *ir.Expr
	done := map[*ir.Expr]*ir.Expr{}
	expr = func(x *ir.Expr) *ir.Expr {
		switch {
		case x.Op == ir.OpEntry:
			return x
		case x.Op != ir.OpReg:
			if done[x] == nil {
				done[x] = x.Map(expr)
			}
			return done[x]
		case x.UsesVectors() || c.get(x.Reg) == nil:
			refusal = fmt.Sprintf("%%%s is read, and is not known before", x.Reg)
			return x
		default:
			return c.get(x.Reg)
		}
	}
	site.Args = slices.Clone(site.Args)
	for i, arg := range site.Args {
		if !arg.AtEntry {
			site.Args[i].Value = arg.Value.MapExprs(expr)
		}
	}
	call := *site.Call
	call.ReturnFrame = expr(call.ReturnFrame)
	if site.Call = &call; call.Owner != nil && expr(call.Owner).String() != call.Owner.String() {
		refusal = "the goroutine's register is set late"
	}
	return site, refusal
}

// keepsStackPrivate reports whether f hands out no address of its stack.
func (f *Func) keepsStackPrivate() bool {
	return !slices.ContainsFunc(f.insns, func(in insn) bool {
		inst := x86{long: true}.operands(&in)
		m, isMem := inst.Args[1].(x86asm.Mem)
		return inst.Args[1] == x86asm.RSP || inst.Op == x86asm.PUSH && inst.Args[0] == x86asm.RSP ||
			inst.Op == x86asm.LEA && isMem && m.Base == x86asm.RSP
	})
}
