package debuginfo

import (
	"debug/dwarf"
	"errors"

	"github.com/goprobe/goprobe/internal/dwarfbuf"
	"github.com/goprobe/goprobe/internal/probe"
)

var errNotInteger = errors.New("it is computed in floating point or in more than 64 bits, which a probe cannot do")

// operand is a number on the stack. Only the low bytes of x count, so that
// most operations need no masking: signed and unsigned extend it on demand.
type operand struct {
	x *probe.Expr
	baseType
}

// baseType is the type of an operand. The zero value is DWARF's generic type:
// as wide as an address, and signed wherever that matters but for DW_OP_mod.
type baseType struct {
	size            int
	unsigned, float bool
}

func (e *evaluator) push(x *probe.Expr) { e.pushTyped(x, baseType{}) }

func (e *evaluator) pushTyped(x *probe.Expr, t baseType) {
	// Shared nodes are counted each time, as a back end meets them.
	nodes := 0
	x.Walk(func(*probe.Expr) bool { nodes++; return nodes <= maxExprNodes })
	if nodes > maxExprNodes || x.Depth() > maxExprDepth {
		x = e.or(nil, errTooComplex)
	}
	if x.Op == probe.OpConst && t.size == 0 {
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

func (e *evaluator) signed(o operand) *probe.Expr   { return extend(o.x, e.sizeOf(o), true) }
func (e *evaluator) unsigned(o operand) *probe.Expr { return extend(o.x, e.sizeOf(o), false) }

// natural extends o as its type asks.
func (e *evaluator) natural(o operand) *probe.Expr { return extend(o.x, e.sizeOf(o), !o.unsigned) }

// address is unsigned, but leaves alone the forms that cannot overflow.
func (e *evaluator) address(o operand) *probe.Expr {
	if base, _ := o.x.Split(); base.Op == probe.OpReg || base.Op == probe.OpAddr || base.Op == probe.OpLoad {
		return o.x
	}
	return e.unsigned(o)
}

func extend(x *probe.Expr, size int, signed bool) *probe.Expr {
	switch unused := probe.Const(int64(64 - 8*size)); {
	case size == 8 || !signed && x.Op == probe.OpLoad && x.N <= int64(size):
		return x
	case signed:
		return apply(probe.OpSar, apply(probe.OpShl, x, unused), unused)
	default:
		return apply(probe.OpAnd, x, probe.Const(1<<(8*size)-1))
	}
}

var folds = map[probe.Op]func(x, y int64) int64{
	probe.OpMul: func(x, y int64) int64 { return x * y },
	probe.OpAnd: func(x, y int64) int64 { return x & y },
	probe.OpOr:  func(x, y int64) int64 { return x | y },
	probe.OpXor: func(x, y int64) int64 { return x ^ y },
	probe.OpShl: func(x, y int64) int64 { return x << (y & 63) },
	probe.OpShr: func(x, y int64) int64 { return int64(uint64(x) >> (y & 63)) },
	probe.OpSar: func(x, y int64) int64 { return x >> (y & 63) },
}

// apply is probe.Apply with more folding, since tracefs can express a constant
// or a register but no operation on them.
func apply(op probe.Op, x, y *probe.Expr) *probe.Expr {
	if fold := folds[op]; fold != nil && y.Op == probe.OpConst {
		if x.Op == probe.OpConst {
			return probe.Const(fold(x.N, y.N))
		}
		if y.N == 0 && op != probe.OpMul && op != probe.OpAnd {
			return x
		}
	}
	return probe.Apply(op, x, y)
}

var wrappingOps = map[byte]probe.Op{
	opAnd: probe.OpAnd, opOr: probe.OpOr, opXor: probe.OpXor, opPlus: probe.OpAdd, opMinus: probe.OpSub, opMul: probe.OpMul,
}

func (e *evaluator) stepArithmetic(op byte, b *dwarfbuf.Buf) bool {
	if op < opAbs || op > opNe {
		return false
	}
	y := e.pop()
	if y.float {
		e.failWith(errNotInteger)
	}
	switch op {
	case opPlusUconst:
		e.pushTyped(probe.Offset(y.x, int64(b.ULEB())), y.baseType)
	case opNeg:
		e.pushTyped(apply(probe.OpSub, probe.Const(0), y.x), y.baseType)
	case opNot:
		e.pushTyped(apply(probe.OpXor, y.x, probe.Const(-1)), y.baseType)
	case opAbs:
		n := e.signed(y)
		sign := apply(probe.OpSar, n, probe.Const(63))
		e.pushTyped(apply(probe.OpSub, apply(probe.OpXor, n, sign), sign), y.baseType)
	case opEq, opNe, opLt, opGe, opGt, opLe:
		e.push(e.compare(op, e.pop(), y))
	default:
		x := e.pop()
		e.pushTyped(e.binary(op, x, y), x.baseType)
	}
	return true
}

func (e *evaluator) binary(op byte, x, y operand) *probe.Expr {
	switch op {
	case opShl:
		return e.shift(probe.OpShl, x.x, y)
	case opShr:
		return e.shift(probe.OpShr, e.unsigned(x), y)
	case opShra:
		return e.shift(probe.OpSar, e.signed(x), y)
	case opDiv:
		if x.unsigned && x.size == 8 {
			return divideUnsigned(x.x, y.x)
		}
		return apply(probe.OpDiv, e.natural(x), e.natural(y))
	case opMod:
		if x.size == 0 || x.unsigned {
			return apply(probe.OpMod, e.unsigned(x), e.unsigned(y))
		}
		n, by := e.signed(x), e.signed(y)
		return apply(probe.OpSub, n, apply(probe.OpMul, apply(probe.OpDiv, n, by), by))
	default:
		return apply(wrappingOps[op], x.x, y.x)
	}
}

func (e *evaluator) shift(op probe.Op, x *probe.Expr, by operand) *probe.Expr {
	count := e.unsigned(by)
	if count.Op == probe.OpConst && uint64(count.N) > 63 {
		return e.or(nil, errTooComplex)
	}
	return apply(op, x, count)
}

// divideUnsigned builds on the signed division: halve, divide, double, correct.
func divideUnsigned(n, by *probe.Expr) *probe.Expr {
	one := probe.Const(1)
	small := apply(probe.OpXor, apply(probe.OpShr, by, probe.Const(63)), one)
	q := apply(probe.OpMul, apply(probe.OpShl, apply(probe.OpDiv, apply(probe.OpShr, n, one), by), one), small)
	rest := apply(probe.OpSub, n, apply(probe.OpMul, q, by))
	return apply(probe.OpAdd, q, apply(probe.OpXor, apply(probe.OpLess, flipSign(rest), flipSign(by)), one))
}

// flipSign makes a signed comparison order numbers as unsigned.
func flipSign(x *probe.Expr) *probe.Expr { return apply(probe.OpXor, x, probe.Const(-1<<63)) }

func (e *evaluator) compare(op byte, left, right operand) *probe.Expr {
	x, y := e.natural(left), e.natural(right)
	if left.unsigned && left.size == 8 {
		x, y = flipSign(x), flipSign(y)
	}
	var result *probe.Expr
	switch op {
	case opEq, opNe:
		result = apply(probe.OpEq, x, y)
	case opLt, opGe:
		result = apply(probe.OpLess, x, y)
	default:
		result = apply(probe.OpLess, y, x)
	}
	if op == opNe || op == opGe || op == opLe {
		return apply(probe.OpXor, result, probe.Const(1))
	}
	return result
}

// stepTyped runs op if it names a base type.
func (e *evaluator) stepTyped(op byte, b *dwarfbuf.Buf) bool {
	switch op {
	case opConstType:
		t := e.baseType(b)
		data := dwarfbuf.At(b.Bytes(b.Uint(1)), 0)
		e.pushTyped(probe.Const(int64(data.Uint(int(min(data.Len(), 8))))), t)
	case opRegvalType:
		e.pushTyped(e.register(b.ULEB()), e.baseType(b))
	case opDerefType:
		e.pushTyped(e.load(int(b.Byte())), e.baseType(b))
	case opReinterpret:
		e.pushTyped(e.pop().x, e.baseType(b))
	case opConvert:
		from, to := e.pop(), e.baseType(b)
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
