package ir

import (
	"fmt"
	"slices"
)

// MaxExprDepth is the deepest expression that a spec may ask for.
const MaxExprDepth = 40

// Expr computes a 64-bit number from a stopped thread, or is unreadable, as it
// is once an operand is. Nodes may be shared, so they never change once built.
// A back end reads equal nodes once.
type Expr struct {
	Op   Op     `json:"op"`
	N    int64  `json:"n,omitempty"`
	Reg  string `json:"reg,omitempty"`
	X    *Expr  `json:"x,omitempty"`
	Y    *Expr  `json:"y,omitempty"`
	Z    *Expr  `json:"z,omitempty"`
	Text string `json:"text,omitempty"`
	Path []int  `json:"path,omitempty"`
	Loop *Loop  `json:"loop,omitempty"`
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

// Var returns a variable of the nearest Loop, Value.Elem or Type.
func Var(n int) *Expr { return &Expr{Op: OpVar, N: int64(n)} }

// Fail returns an unreadable number. An empty cause is a fault.
func Fail(cause string) *Expr { return &Expr{Op: OpFail, Text: cause} }

// Apply returns x op y. Constants are folded, and an addend as by Offset.
func Apply(op Op, x, y *Expr) *Expr {
	if x.Op == OpConst && y.Op == OpConst {
		if n, ok := op.Compute(uint64(x.N), uint64(y.N)); ok {
			return Const(int64(n))
		}
	}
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

// Operands returns what e is computed from, in the order of reading. The inside
// of a loop is a scope of its own, and is left out.
func (e *Expr) Operands() []*Expr {
	switch {
	case e.Loop != nil:
		return e.Loop.Init
	case e.X == nil:
		return nil
	case e.Y == nil:
		return []*Expr{e.X}
	case e.Z == nil:
		return []*Expr{e.X, e.Y}
	default:
		return []*Expr{e.X, e.Y, e.Z}
	}
}

// Map returns e with each of its Operands replaced by f's result.
func (e *Expr) Map(f func(*Expr) *Expr) *Expr {
	out := *e
	switch {
	case e.Loop != nil:
		out.Loop = e.Loop.mapInit(f)
	case e.X == nil:
		return e
	case e.Y == nil:
		out.X = f(e.X)
	case e.Z == nil:
		return Apply(e.Op, f(e.X), f(e.Y))
	default:
		return If(f(e.X), f(e.Y), f(e.Z))
	}
	return &out
}

// Bind returns e with each variable replaced by its element of vars.
func (e *Expr) Bind(vars ...*Expr) *Expr {
	if e.Op == OpVar {
		return vars[e.N]
	}
	return e.Map(func(x *Expr) *Expr { return x.Bind(vars...) })
}

// Walk calls visit for e and, while visit returns true, for its Operands.
// A nil expression has nothing to visit.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if e != nil && visit(e) {
		for _, x := range e.Operands() {
			x.Walk(visit)
		}
	}
}

// Uses reports whether op is e's or that of one of its Operands, at any depth.
func (e *Expr) Uses(op Op) bool {
	return e != nil && (e.Op == op || slices.ContainsFunc(e.Operands(), func(x *Expr) bool { return x.Uses(op) }))
}

// Depth returns the length of the longest path from e to a leaf.
func (e *Expr) Depth() int {
	if e == nil {
		return 0
	}
	deepest := 0
	for _, x := range e.Operands() {
		deepest = max(deepest, x.Depth())
	}
	return 1 + deepest
}

// String prints e for people. Equal text means an equal expression.
func (e *Expr) String() string {
	if e == nil {
		return "-"
	}
	switch e.Op {
	case OpConst:
		return fmt.Sprint(e.N)
	case OpReg:
		return "%" + e.Reg
	case OpAddr:
		return fmt.Sprintf("addr(%#x)", e.N)
	case OpThreadPointer:
		return "thread_pointer"
	case OpPID, OpTID, OpCPU:
		return string(e.Op)
	case OpVar:
		return fmt.Sprintf("v%d", e.N)
	case OpFail:
		return fmt.Sprintf("fail(%q)", e.Text)
	case OpFind:
		return fmt.Sprintf("find%d(%s, else %q)", e.N, e.Loop, e.Text)
	case OpArg, OpCut:
		return fmt.Sprint(e.Op, e.Path)
	case OpBytes:
		return fmt.Sprintf("bytes%d(arg%v, %s)", e.N*8, e.Path, e.X)
	case OpLoad:
		return fmt.Sprintf("load%d(%s)", e.N*8, e.X)
	case OpEntry, OpTry:
		return fmt.Sprintf("%s(%s)", e.Op, e.X)
	case OpIf:
		return fmt.Sprintf("(%s ? %s : %s)", e.X, e.Y, e.Z)
	default:
		return fmt.Sprintf("(%s %s %s)", e.X, e.Op, e.Y)
	}
}
