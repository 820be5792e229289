package debuginfo

import (
	"debug/dwarf"
	"errors"

	"github.com/goprobe/goprobe/internal/ir"
)

var errNoWidth = errors.New(ir.OptimizedOut + ": the compiler's formula for it leaves out the size or the sign of a number")

// checked returns x, and gives up the formula unless x op y can be believed.
func (e *evaluator) checked(op byte, x, y operand) operand {
	if e.dependsOnWidth(op, x, y) {
		e.failWith(errNoWidth)
	}
	return x
}

// dependsOnWidth reports whether the result of x op y rests on what the compiler
// did not say. DWARF's generic type is signed and as wide as an address, but
// compilers give it to narrower and to unsigned numbers too, as they lie in a
// register. That does no harm to a sum, but a negative int divides as a large one.
func (e *evaluator) dependsOnWidth(op byte, x, y operand) bool {
	if x.size != 0 || x.x.Op == ir.OpConst && y.x.Op == ir.OpConst {
		return false
	}
	switch byLLVM := e.unit.compiler() == llvm; op {
	case opDiv, opAbs, opShra:
		extended := x.x.Op == ir.OpSar && shiftsBack(x.x.X, x.x.Y) || op == opShra && shiftsBack(x.x, y.x)
		return byLLVM || !extended
	case opMod, opLt, opLe, opGt, opGe:
		return byLLVM // gcc extends the operands of these first
	default:
		return false
	}
}

// shiftsBack reports whether shifting x right by count undoes its shift to the left,
// which is how gcc extends a sign.
func shiftsBack(x, count *ir.Expr) bool {
	return x.Op == ir.OpShl && x.Y.Op == ir.OpConst && count.Op == ir.OpConst && x.Y.N == count.N
}

// result pops the value of a formula. When LLVM spills an operand, it may leave
// out the load, and so compute on the slot's address instead of what it holds.
func (e *evaluator) result() *ir.Expr {
	x := e.pop().x
	if !e.computed || e.scope == nil || e.unit.compiler() != llvm {
		return x
	}
	a := e.unit.obj.d.arch
	base := e.scope.Func.Outermost().entry.attr(dwarf.AttrFrameBase).data
	fp, _ := a.DWARFNumber(a.FP)
	hasFP := len(base) == 1 && uint64(base[0]) == opReg0+fp
	x.Walk(func(x *ir.Expr) bool {
		if x.Op == ir.OpReg && (x.Reg == a.SP || x.Reg == a.FP && hasFP) {
			e.failWith(errOptimizedOut)
		}
		return x.Op != ir.OpLoad
	})
	return x
}
