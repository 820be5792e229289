package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
	"github.com/goprobe/goprobe/internal/ir"
)

// Limits on one expression. The depth leaves room for a path from the variable.
const (
	maxSteps     = 2000
	maxExprNodes = 400
	maxExprDepth = ir.MaxExprDepth - 12
	maxPieceBits = 1 << 40
)

var (
	errOptimizedOut = errors.New(ir.OptimizedOut)
	errBadExpr      = errors.New("its DWARF expression is damaged")
	errTooComplex   = errors.New("its DWARF expression is too complex")
	errEntryValue   = errors.New(ir.OptimizedOut + ": only its value at the function's entry is known, and no register holds that any more")
)

// evaluator runs a DWARF expression on ir.Expr trees instead of numbers
// (DWARF 5, sections 2.5 and 2.6).
type evaluator struct {
	unit  *unit
	scope *Scope // nil outside a function
	// single is set for an expression that claims a whole function.
	single bool
	// nested is set inside a frame base or an entry value, which cannot have either.
	nested bool
	// depth counts the implicit pointers that led here.
	depth int
	// param is set for a parameter's location, and frameBase for a frame base,
	// which may count from the canonical frame address.
	param, frameBase bool

	code  []byte
	stack []operand
	steps int
	// computed is set once the current piece has done arithmetic or a conversion.
	computed bool
	// fault is the first reason why the current piece cannot be read. The
	// evaluator goes on, to find the pieces after it.
	fault error
}

// location evaluates a whole location description.
func (e *evaluator) location(code []byte) Location {
	e.code = code
	var pieces []Piece
	for b := dwarfbuf.At(code, 0); ; {
		l := e.simple(&b)
		if b.Len() == 0 && pieces == nil || b.Bad() {
			return l
		}
		var offset, size uint64
		if b.Byte() == opPiece {
			size = 8 * min(b.ULEB(), maxPieceBits)
		} else {
			size, offset = b.ULEB(), b.ULEB()
		}
		if b.Bad() || size > maxPieceBits || offset > maxPieceBits {
			return unavailable(errBadExpr.Error())
		}
		if pieces = append(pieces, l.slice(int64(offset), int64(size))...); b.Len() == 0 {
			break
		}
		e.stack, e.fault, e.computed = nil, nil, false
	}
	if len(pieces) > 0 && !slices.ContainsFunc(pieces, func(p Piece) bool { return p.Kind != Unavailable }) {
		return unavailable(pieces[0].Cause)
	}
	return Location{Kind: Pieces, Pieces: pieces}
}

// number evaluates an expression for a register's contents or an address.
func (e *evaluator) number(code []byte) (*ir.Expr, error) {
	switch l := e.location(code); {
	case l.X != nil:
		return l.X, nil
	case e.fault != nil:
		return nil, e.fault
	default:
		return nil, errBadExpr
	}
}

func (e *evaluator) failWith(err error) {
	if e.fault == nil {
		e.fault = err
	}
}

// simple evaluates up to the next piece operation, or the end.
func (e *evaluator) simple(b *dwarfbuf.Buf) Location {
	var l *Location
	for b.Len() > 0 && e.code[b.Pos()] != opPiece && e.code[b.Pos()] != opBitPiece {
		op := b.Byte()
		if standard, ok := standardOps[op]; ok {
			op = standard
		}
		switch e.steps++; {
		case e.steps > maxSteps:
			e.failWith(errTooComplex)
			b.Fail()
		case op == opGNUUninit:
			e.failWith(errors.New(NotDeclared))
		case l != nil:
			e.failWith(errBadExpr)
			b.Fail()
		case op == opBra:
			l = e.branch(b)
		default:
			l = e.step(op, b)
		}
	}
	if l == nil && len(e.stack) == 0 {
		e.failWith(errOptimizedOut)
	} else if l == nil {
		l = &Location{Kind: Memory, X: e.address(e.pop())}
	}
	if b.Bad() {
		e.failWith(errBadExpr)
	}
	if e.fault != nil {
		return unavailable(e.fault.Error())
	}
	return *l
}

// step runs one operation. It returns a location if that ends the description.
func (e *evaluator) step(op byte, b *dwarfbuf.Buf) *Location {
	switch {
	case op >= opReg0 && op < opBreg0:
		return &Location{Kind: Value, X: e.register(uint64(op - opReg0))}
	case op == opRegx:
		return &Location{Kind: Value, X: e.register(b.ULEB())}
	case op == opStackValue:
		return &Location{Kind: Value, X: e.result()}
	case op == opImplicitValue:
		return new(bytesLocation(b.Block()))
	case op == opImplicitPointer:
		return new(e.implicitPointer(b))
	case op == opFormTLSAddress:
		return new(e.threadLocal())
	case op == opSkip:
		e.jump(b, b.Int(2))
	case !e.stepConstant(op, b) && !e.stepFrame(op, b) && !e.stepStack(op, b) && !e.stepTyped(op, b) && !e.stepArithmetic(op, b):
		e.failWith(fmt.Errorf("its place uses DWARF operation %#x, which is not supported", op))
		b.Fail()
	}
	return nil
}

// stepConstant runs op if it pushes a number that is known now.
func (e *evaluator) stepConstant(op byte, b *dwarfbuf.Buf) bool {
	var n int64
	switch {
	case op == opAddr:
		e.push(ir.Addr(b.Uint(e.unit.addrSize)))
		return true
	case op == opAddrx:
		e.push(ir.Addr(e.unit.address(b.ULEB())))
		return true
	case op >= opLit0 && op < opReg0:
		n = int64(op - opLit0)
	case op >= opConst1u && op <= opConst8s && op%2 == 0:
		n = int64(b.Uint(1 << ((op - opConst1u) / 2)))
	case op >= opConst1u && op <= opConst8s:
		n = b.Int(1 << ((op - opConst1u) / 2))
	case op == opConstu:
		n = int64(b.ULEB())
	case op == opConsts:
		n = b.SLEB()
	case op == opConstx:
		n = int64(e.unit.address(b.ULEB()))
	default:
		return false
	}
	e.push(ir.Const(n))
	return true
}

// stepFrame runs op if it reads the thread's registers or memory.
func (e *evaluator) stepFrame(op byte, b *dwarfbuf.Buf) bool {
	switch {
	case op >= opBreg0 && op < opRegx:
		e.push(ir.Offset(e.baseRegister(uint64(op-opBreg0)), b.SLEB()))
	case op == opBregx:
		e.push(ir.Offset(e.baseRegister(b.ULEB()), b.SLEB()))
	case op == opFbreg:
		e.push(ir.Offset(e.fromScope((*Scope).frameBase), b.SLEB()))
	case op == opCallFrameCFA && e.frameBase:
		e.push(e.or(e.scope.cfa()))
	case op == opCallFrameCFA:
		e.push(e.fromScope((*Scope).cfa))
	case op == opDeref:
		e.push(e.load(e.unit.addrSize))
	case op == opDerefSize:
		e.push(e.load(int(b.Byte())))
	case op == opEntryValue:
		code := b.Block()
		e.push(e.fromScope(func(s *Scope) (*ir.Expr, error) {
			if !s.atEntry() {
				return nil, errEntryValue
			}
			return (&evaluator{unit: e.unit, scope: s, nested: true}).number(code)
		}))
	case op == opGNUParameterRef: // only the caller knows it
		b.Skip(4)
		e.push(e.or(nil, errOptimizedOut))
	default:
		return false
	}
	return true
}

// or returns x, or a stand-in if there is an error.
func (e *evaluator) or(x *ir.Expr, err error) *ir.Expr {
	if err != nil {
		e.failWith(err)
		return ir.Const(0)
	}
	return x
}

func (e *evaluator) fromScope(get func(*Scope) (*ir.Expr, error)) *ir.Expr {
	switch {
	case e.scope == nil:
		return e.or(nil, errNoScope)
	case e.nested:
		return e.or(nil, errTooComplex)
	default:
		return e.or(get(e.scope))
	}
}

func (e *evaluator) register(number uint64) *ir.Expr {
	if e.scope == nil {
		return e.or(nil, errNoScope)
	}
	return e.or(e.unit.obj.d.register(number))
}

// baseRegister is register for the base of an address.
func (e *evaluator) baseRegister(number uint64) *ir.Expr {
	x, a := e.register(number), e.unit.obj.d.arch
	switch {
	case !e.single || e.fault != nil:
		return x
	case x.Reg == a.SP || x.Reg == a.FP:
		return e.or(e.scope.bodyRegister(x.Reg))
	case e.param && e.scope.heldArguments(x.Reg):
		return e.or(e.scope.cfa())
	default:
		return x
	}
}

func (e *evaluator) load(size int) *ir.Expr {
	addr := e.address(e.pop())
	if size != 1 && size != 2 && size != 4 && size != 8 {
		return e.or(nil, errTooComplex)
	}
	return ir.Load(addr, size)
}

func (e *evaluator) stepStack(op byte, b *dwarfbuf.Buf) bool {
	switch op {
	case opNop:
	case opDrop:
		e.pop()
	case opDup:
		e.pick(0)
	case opOver:
		e.pick(1)
	case opPick:
		e.pick(int(b.Byte()))
	case opSwap:
		first, second := e.pop(), e.pop()
		e.stack = append(e.stack, first, second)
	case opRot:
		first, second, third := e.pop(), e.pop(), e.pop()
		e.stack = append(e.stack, first, third, second)
	default:
		return false
	}
	return true
}

func (e *evaluator) pick(i int) {
	if i >= len(e.stack) {
		e.push(e.or(nil, errBadExpr))
		return
	}
	e.stack = append(e.stack, e.stack[len(e.stack)-1-i])
}

func (e *evaluator) jump(b *dwarfbuf.Buf, distance int64) {
	if !b.Bad() {
		*b = dwarfbuf.At(e.code, b.Pos()+uint64(distance))
	}
}

// branch runs DW_OP_bra. If the condition is not known now, it runs both ways
// to their end, and selects between the results.
func (e *evaluator) branch(b *dwarfbuf.Buf) *Location {
	distance, condition := b.Int(2), e.unsigned(e.pop())
	if condition.Op == ir.OpConst {
		if condition.N != 0 {
			e.jump(b, distance)
		}
		return nil
	}
	other, stack := *b, slices.Clone(e.stack)
	e.jump(&other, distance)
	ifZero := e.simple(b)
	e.stack = stack
	otherwise := e.simple(&other)
	if ifZero.X == nil || otherwise.Kind != ifZero.Kind || other.Pos() != b.Pos() {
		e.failWith(errTooComplex)
		return &Location{}
	}
	// All ones unless the condition is zero.
	mask := apply(ir.OpSub, apply(ir.OpEq, condition, ir.Const(0)), ir.Const(1))
	e.push(apply(ir.OpXor, ifZero.X, apply(ir.OpAnd, apply(ir.OpXor, ifZero.X, otherwise.X), mask)))
	return &Location{Kind: ifZero.Kind, X: e.pop().x}
}

func (e *evaluator) threadLocal() Location {
	offset := e.pop().x
	if offset.Op != ir.OpConst && offset.Op != ir.OpAddr {
		e.failWith(errTooComplex)
	}
	l := Location{Kind: ThreadLocal, Offset: uint64(offset.N)}
	// In split DWARF, gcc gives the variable's address in the block's template.
	for _, p := range e.unit.obj.d.bin.ELF.Progs {
		if p.Type == elf.PT_TLS && e.unit.isSplit() && e.unit.compiler() == gcc && l.Offset-p.Vaddr < p.Memsz {
			l.Offset -= p.Vaddr
		}
	}
	return l
}

// implicitPointer describes a pointer to an object that has no address.
func (e *evaluator) implicitPointer(b *dwarfbuf.Buf) Location {
	ref := value{unit: e.unit, form: formRefAddr, n: b.Uint(e.unit.sizeOf(formRefAddr))}
	offset := b.SLEB()
	l := unavailable(ir.OptimizedOut)
	if b.Bad() || e.depth > 2 || e.scope == nil || offset < 0 || offset > maxConstant || e.unit.isSplit() {
		return l
	}
	// gcc names the object in the same copy, or else names a constant.
	target := ref.entry().locate(e.scope, e.scope.Func.Outermost(), e.depth+1)
	switch {
	case target.Kind == Memory:
		return Location{Kind: Value, X: ir.Offset(target.X, offset)}
	case offset > 0:
		l.Target = &Location{Kind: Pieces, Pieces: target.slice(8*offset, 8*maxConstant)}
	case target.Kind != Unavailable || target.Target != nil:
		l.Target = &target
	}
	return l
}
