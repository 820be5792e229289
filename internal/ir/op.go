package ir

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
	// OpPID, OpTID and OpCPU say who hit the probe, and where.
	OpPID Op = "pid"
	OpTID Op = "tid"
	OpCPU Op = "cpu"
	// OpVar is variable N of the nearest Loop, Value.Elem or Type.
	OpVar Op = "var"
	// OpFail is unreadable, with the cause Text. With none, it is a fault.
	OpFail Op = "fail"
	// OpFind is item N of the first turn of Loop that yields. If none does, it
	// is unreadable with the cause Text.
	OpFind Op = "find"
)

// Operations on a value that the site has already read, so that a filter tests
// what is printed. Path is an index into Site.Args, then a Value.Part for each level.
const (
	// OpArg is the value's number: a scalar, a Choice's X, or how many bytes
	// of a string were kept.
	OpArg Op = "arg"
	// OpCut is 1 if the value was cut short.
	OpCut Op = "cut"
	// OpBytes is the N kept bytes from byte X of a string, to compare with Text.
	OpBytes Op = "bytes"
)

// Operations on X.
const (
	// OpLoad is the N bytes (1, 2, 4 or 8) at address X, zero-extended.
	OpLoad Op = "load"
	// OpEntry is X as it was at the site's Call.Entry.
	OpEntry Op = "entry"
	// OpIf is Y if X is not 0, and otherwise Z. The other is not read.
	OpIf Op = "if"
	// OpTry is X or, if X is unreadable, 0. A filter counts the hits where it was.
	OpTry Op = "try"
)

// Operations on X and Y. They wrap at 64 bits, and a shift counts modulo 64.
// Comparisons give 0 or 1. Division by zero makes the value unreadable.
const (
	OpAdd   Op = "+"
	OpSub   Op = "-"
	OpMul   Op = "*"
	OpDiv   Op = "/" // signed
	OpRem   Op = "s%"
	OpUDiv  Op = "u/"
	OpMod   Op = "%" // unsigned
	OpAnd   Op = "&"
	OpOr    Op = "|"
	OpXor   Op = "^"
	OpShl   Op = "<<"
	OpShr   Op = ">>"
	OpSar   Op = "s>>"
	OpEq    Op = "=="
	OpLess  Op = "<" // signed
	OpBelow Op = "u<"
)

// Compute applies an operation on X and Y. It fails on division by zero.
func (op Op) Compute(x, y uint64) (uint64, bool) {
	if y == 0 && op.Divides() {
		return 0, false
	}
	switch op {
	case OpAdd:
		return x + y, true
	case OpSub:
		return x - y, true
	case OpMul:
		return x * y, true
	case OpDiv:
		return uint64(int64(x) / int64(y)), true
	case OpRem:
		return uint64(int64(x) % int64(y)), true
	case OpUDiv:
		return x / y, true
	case OpMod:
		return x % y, true
	case OpAnd:
		return x & y, true
	case OpOr:
		return x | y, true
	case OpXor:
		return x ^ y, true
	case OpShl:
		return x << (y & 63), true
	case OpShr:
		return x >> (y & 63), true
	case OpSar:
		return uint64(int64(x) >> (y & 63)), true
	case OpEq:
		return uint64(Truth(x == y).N), true
	case OpLess:
		return uint64(Truth(int64(x) < int64(y)).N), true
	case OpBelow:
		return uint64(Truth(x < y).N), true
	default:
		return 0, false
	}
}

// Divides reports whether op fails when Y is 0.
func (op Op) Divides() bool { return op == OpDiv || op == OpRem || op == OpUDiv || op == OpMod }
