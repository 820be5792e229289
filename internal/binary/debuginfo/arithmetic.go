package debuginfo

import (
	"debug/dwarf"
	"errors"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
	"github.com/goprobe/goprobe/internal/ir"
)

var errNotInteger = errors.New("it is computed in floating point or in more than 64 bits, which a probe cannot do")

// operand is a number on the stack. Only the low bytes of x count, so that
// most operations need no masking: signed and unsigned extend it on demand.
type operand struct {
	x *ir.Expr
	baseType
}

// baseType is the type of an operand. The zero value is DWARF's generic type:
// as wide as an address, and signed wherever that matters but for DW_OP_mod.
type baseType struct {
	size            int
	unsigned, float bool
}

func (e *evaluator) push(x *ir.Expr) { e.pushTyped(x, baseType{}) }

func (e *evaluator) pushTyped(x *ir.Expr, t baseType) {
	// Shared nodes are counted each time, as a back end meets them.
	nodes := 0
	x.Walk(func(*ir.Expr) bool { nodes++; return nodes <= maxExprNodes })
	if nodes > maxExprNodes || x.Depth() > maxExprDepth {
		x = e.or(nil, errTooComplex)
	}
	if x.Op == ir.OpConst && t.size == 0 {
		x = extend(x, e.unit.addrSize, true)
	}
	e.stack = append(e.stack, operand{x, t})
}

func (e *evaluator) pop() operand {
	last := len(e.stack) - 1
	if last < 0 {
		return operand{x: e.or(nil, errBadExpr)}
	}
	top := e.stack[last]
	e.stack = e.stack[:last]
	return top
}

func (e *evaluator) sizeOf(o operand) int {
	if o.size == 0 {
		return e.unit.addrSize
	}
	return o.size
}

func (e *evaluator) signed(o operand) *ir.Expr   { return extend(o.x, e.sizeOf(o), true) }
func (e *evaluator) unsigned(o operand) *ir.Expr { return extend(o.x, e.sizeOf(o), false) }

// natural extends o as its type asks.
func (e *evaluator) natural(o operand) *ir.Expr { return extend(o.x, e.sizeOf(o), !o.unsigned) }

// address is unsigned, but leaves alone the forms that cannot overflow.
func (e *evaluator) address(o operand) *ir.Expr {
	if base, _ := o.x.Split(); base.Op == ir.OpReg || base.Op == ir.OpAddr || base.Op == ir.OpLoad {
		return o.x
	}
	return e.unsigned(o)
}

func extend(x *ir.Expr, size int, signed bool) *ir.Expr {
	switch unused := ir.Const(int64(64 - 8*size)); {
	case size == 8 || !signed && x.Op == ir.OpLoad && x.N <= int64(size):
		return x
	case signed:
		return apply(ir.OpSar, apply(ir.OpShl, x, unused), unused)
	default:
		return apply(ir.OpAnd, x, ir.Const(1<<(8*size)-1))
	}
}

var folds = map[ir.Op]func(x, y int64) int64{
	ir.OpMul: func(x, y int64) int64 { return x * y },
	ir.OpAnd: func(x, y int64) int64 { return x & y },
	ir.OpOr:  func(x, y int64) int64 { return x | y },
	ir.OpXor: func(x, y int64) int64 { return x ^ y },
	ir.OpShl: func(x, y int64) int64 { return x << (y & 63) },
	ir.OpShr: func(x, y int64) int64 { return int64(uint64(x) >> (y & 63)) },
	ir.OpSar: func(x, y int64) int64 { return x >> (y & 63) },
}

// apply is ir.Apply with more folding, since tracefs can express a constant
// or a register but no operation on them.
func apply(op ir.Op, x, y *ir.Expr) *ir.Expr {
	if fold := folds[op]; fold != nil && y.Op == ir.OpConst {
		if x.Op == ir.OpConst {
			return ir.Const(fold(x.N, y.N))
		}
		if y.N == 0 && op != ir.OpMul && op != ir.OpAnd {
			return x
		}
	}
	return ir.Apply(op, x, y)
}

var wrappingOps = map[byte]ir.Op{
	opAnd: ir.OpAnd, opOr: ir.OpOr, opXor: ir.OpXor, opPlus: ir.OpAdd, opMinus: ir.OpSub, opMul: ir.OpMul,
}

func (e *evaluator) stepArithmetic(op byte, b *dwarfbuf.Buf) bool {
	if op < opAbs || op > opNe {
		return false
	}
	y := e.pop()
	e.computed = true
	if y.float {
		e.failWith(errNotInteger)
	}
	switch op {
	case opPlusUconst:
		e.pushTyped(ir.Offset(y.x, int64(b.ULEB())), y.baseType)
	case opNeg:
		e.pushTyped(apply(ir.OpSub, ir.Const(0), y.x), y.baseType)
	case opNot:
		e.pushTyped(apply(ir.OpXor, y.x, ir.Const(-1)), y.baseType)
	case opAbs:
		n := e.signed(e.checked(op, y, y))
		sign := apply(ir.OpSar, n, ir.Const(63))
		e.pushTyped(apply(ir.OpSub, apply(ir.OpXor, n, sign), sign), y.baseType)
	case opEq, opNe, opLt, opGe, opGt, opLe:
		e.push(e.compare(op, e.checked(op, e.pop(), y), y))
	default:
		x := e.checked(op, e.pop(), y)
		e.pushTyped(e.binary(op, x, y), x.baseType)
	}
	return true
}

func (e *evaluator) binary(op byte, x, y operand) *ir.Expr {
	switch op {
	case opShl:
		return e.shift(ir.OpShl, x.x, y)
	case opShr:
		return e.shift(ir.OpShr, e.unsigned(x), y)
	case opShra:
		return e.shift(ir.OpSar, e.signed(x), y)
	case opDiv:
		if x.unsigned && x.size == 8 {
			return divideUnsigned(x.x, y.x)
		}
		return apply(ir.OpDiv, e.natural(x), e.natural(y))
	case opMod:
		if x.size == 0 || x.unsigned {
			return apply(ir.OpMod, e.unsigned(x), e.unsigned(y))
		}
		n, by := e.signed(x), e.signed(y)
		return apply(ir.OpSub, n, apply(ir.OpMul, apply(ir.OpDiv, n, by), by))
	default:
		return apply(wrappingOps[op], x.x, y.x)
	}
}

func (e *evaluator) shift(op ir.Op, x *ir.Expr, by operand) *ir.Expr {
	count := e.unsigned(by)
	if count.Op == ir.OpConst && uint64(count.N) > 63 {
		return e.or(nil, errTooComplex)
	}
	return apply(op, x, count)
}

// divideUnsigned builds on the signed division: halve, divide, double, correct.
func divideUnsigned(n, by *ir.Expr) *ir.Expr {
	one := ir.Const(1)
	small := apply(ir.OpXor, apply(ir.OpShr, by, ir.Const(63)), one)
	q := apply(ir.OpMul, apply(ir.OpShl, apply(ir.OpDiv, apply(ir.OpShr, n, one), by), one), small)
	rest := apply(ir.OpSub, n, apply(ir.OpMul, q, by))
	return apply(ir.OpAdd, q, apply(ir.OpXor, apply(ir.OpLess, flipSign(rest), flipSign(by)), one))
}

// flipSign makes a signed comparison order numbers as unsigned.
func flipSign(x *ir.Expr) *ir.Expr { return apply(ir.OpXor, x, ir.Const(-1<<63)) }

func (e *evaluator) compare(op byte, left, right operand) *ir.Expr {
	x, y := e.natural(left), e.natural(right)
	if left.unsigned && left.size == 8 {
		x, y = flipSign(x), flipSign(y)
	}
	var result *ir.Expr
	switch op {
	case opEq, opNe:
		result = apply(ir.OpEq, x, y)
	case opLt, opGe:
		result = apply(ir.OpLess, x, y)
	default:
		result = apply(ir.OpLess, y, x)
	}
	if op == opNe || op == opGe || op == opLe {
		return apply(ir.OpXor, result, ir.Const(1))
	}
	return result
}

// stepTyped runs op if it names a base type.
func (e *evaluator) stepTyped(op byte, b *dwarfbuf.Buf) bool {
	switch op {
	case opConstType:
		t := e.baseType(b)
		data := dwarfbuf.At(b.Bytes(b.Uint(1)), 0)
		e.pushTyped(ir.Const(int64(data.Uint(int(min(data.Len(), 8))))), t)
	case opRegvalType:
		x, t := e.register(b.ULEB()), e.baseType(b)
		if t.size > e.unit.addrSize { // gcc names one register of a pair, and not the other
			e.failWith(errOptimizedOut)
		}
		e.pushTyped(x, t)
	case opDerefType:
		e.pushTyped(e.load(int(b.Byte())), e.baseType(b))
	case opReinterpret:
		e.pushTyped(e.pop().x, e.baseType(b))
	case opConvert:
		from, to := e.pop(), e.baseType(b)
		e.computed = true
		if from.float || to.float {
			e.failWith(errNotInteger)
		}
		if e.sizeOf(operand{baseType: to}) <= e.sizeOf(from) {
			e.pushTyped(from.x, to)
		} else {
			e.pushTyped(extend(from.x, e.sizeOf(from), from.size != 0 && !from.unsigned), to)
		}
	default:
		return false
	}
	return true
}

func (e *evaluator) baseType(b *dwarfbuf.Buf) baseType {
	offset := b.ULEB()
	if offset == 0 {
		return baseType{}
	}
	t := e.unit.entryAt(e.unit.offset + offset)
	size, kind := t.attr(dwarf.AttrByteSize).n, baseKinds[t.attr(dwarf.AttrEncoding).n]
	if size == 0 || size > 8 || t.has(dwarf.AttrBitSize) {
		e.failWith(errNotInteger)
		return baseType{}
	}
	return baseType{size: int(size), unsigned: kind != Int && kind != Char, float: kind == Float || kind == Complex || kind == Invalid}
}
