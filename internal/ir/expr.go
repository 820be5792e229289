package ir

import "fmt"

// Op is the operation of an Expr node.
type Op string

// Leaves.
const (
	// OpConst is N.
	OpConst Op = "const"
	// OpReg is the whole register Reg, under the kernel's name for it without
	// the percent sign: "di", "r8", "x0", "sp".
	OpReg Op = "reg"
	// OpAddr is where the link-time address N lies in the running process.
	OpAddr Op = "addr"
	// OpThreadPointer is the base of thread-local storage.
	OpThreadPointer Op = "tp"
)

// Operations on X.
const (
	// OpLoad is the N bytes (1, 2, 4 or 8) at address X, zero-extended.
	OpLoad Op = "load"
	// OpEntry is X as it was at the site's Call.Entry.
	OpEntry Op = "entry"
)

// Operations on X and Y. They wrap at 64 bits, and a shift counts modulo 64.
// Comparisons give 0 or 1. Division by zero makes the value unreadable.
const (
	OpAdd  Op = "+"
	OpSub  Op = "-"
	OpMul  Op = "*"
	OpDiv  Op = "/" // signed
	OpMod  Op = "%" // unsigned
	OpAnd  Op = "&"
	OpOr   Op = "|"
	OpXor  Op = "^"
	OpShl  Op = "<<"
	OpShr  Op = ">>"
	OpSar  Op = "s>>"
	OpEq   Op = "=="
	OpLess Op = "<" // signed
)

// MaxExprDepth is the deepest expression that a back end must accept.
const MaxExprDepth = 40

// Expr computes a 64-bit number from a stopped thread. Nodes may be shared,
// so they never change once built.
type Expr struct {
	Op  Op     `json:"op"`
	N   int64  `json:"n,omitempty"`
	Reg string `json:"reg,omitempty"`
	X   *Expr  `json:"x,omitempty"`
	Y   *Expr  `json:"y,omitempty"`
}

// Const returns the number n.
func Const(n int64) *Expr { return &Expr{Op: OpConst, N: n} }

// Reg returns the contents of a register.
func Reg(name string) *Expr { return &Expr{Op: OpReg, Reg: name} }

// Addr returns the run-time address of a link-time address.
func Addr(vaddr uint64) *Expr { return &Expr{Op: OpAddr, N: int64(vaddr)} }

// ThreadPointer returns the base of thread-local storage.
func ThreadPointer() *Expr { return &Expr{Op: OpThreadPointer} }

// Load returns the size bytes at addr.
func Load(addr *Expr, size int) *Expr { return &Expr{Op: OpLoad, N: int64(size), X: addr} }

// Entry returns x as it was when the function was entered.
func Entry(x *Expr) *Expr { return &Expr{Op: OpEntry, X: x} }

// Apply returns x op y. A constant addend is folded as by Offset.
func Apply(op Op, x, y *Expr) *Expr {
	switch {
	case op == OpAdd && y.Op == OpConst:
		return Offset(x, y.N)
	case op == OpAdd && x.Op == OpConst:
		return Offset(y, x.N)
	case op == OpSub && y.Op == OpConst:
		return Offset(x, -y.N)
	}
	return &Expr{Op: op, X: x, Y: y}
}

// Offset returns x + n in the one form that Split undoes: folded into a
// constant or an address, or else as a single addition of a constant.
func Offset(x *Expr, n int64) *Expr {
	if x.Op == OpConst || x.Op == OpAddr {
		return &Expr{Op: x.Op, N: x.N + n}
	}
	base, off := x.Split()
	if off+n == 0 {
		return base
	}
	return &Expr{Op: OpAdd, X: base, Y: Const(off + n)}
}

// Split takes a constant addend off e.
func (e *Expr) Split() (base *Expr, offset int64) {
	if e.Op == OpAdd && e.Y.Op == OpConst {
		return e.X, e.Y.N
	}
	return e, 0
}

// Bits returns width bits of x, from bit offset counted from the least
// significant, as a left shift inside a right shift.
func Bits(x *Expr, offset, width int, signed bool) *Expr {
	right := OpShr
	if signed {
		right = OpSar
	}
	return Apply(right, Apply(OpShl, x, Const(int64(64-offset-width))), Const(int64(64-width)))
}

// Walk calls visit for e and, while visit returns true, for its operands.
// A nil expression has nothing to visit.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if e != nil && visit(e) {
		e.X.Walk(visit)
		e.Y.Walk(visit)
	}
}

// Uses reports whether op occurs anywhere in e.
func (e *Expr) Uses(op Op) bool {
	return e != nil && (e.Op == op || e.X.Uses(op) || e.Y.Uses(op))
}

// Depth returns the length of the longest path from e to a leaf.
func (e *Expr) Depth() int {
	if e == nil {
		return 0
	}
	return 1 + max(e.X.Depth(), e.Y.Depth())
}

// String prints e for people. Equal text means an equal expression.
func (e *Expr) String() string {
	switch e.Op {
	case OpConst:
		return fmt.Sprint(e.N)
	case OpReg:
		return "%" + e.Reg
	case OpAddr:
		return fmt.Sprintf("addr(%#x)", e.N)
	case OpThreadPointer:
		return "thread_pointer"
	case OpLoad:
		return fmt.Sprintf("load%d(%s)", e.N*8, e.X)
	case OpEntry:
		return fmt.Sprintf("entry(%s)", e.X)
	default:
		return fmt.Sprintf("(%s %s %s)", e.X, e.Op, e.Y)
	}
}
