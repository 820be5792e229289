package debuginfo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
)

// The registers that compute sees, under their DWARF numbers on amd64.
const (
	bregSI = opBreg0 + 4 // 3
	bregDI = opBreg0 + 5 // -20
)

var expressions = []struct {
	name string
	code []byte
	want string
}{
	{"nothing", nil, "optimized out"},
	{"register", []byte{opReg0 + 5}, "value -20"},
	{"memory", []byte{bregSI, 8}, "memory 11"},
	{"frame base at entry", []byte{opFbreg, 0}, "memory 1008"},
	{"entry value at entry", []byte{opGNUEntryValue, 1, opReg0 + 4, opStackValue}, "value 3"},
	{"signed division", afterExtension(bregSI, 0, opDiv, opStackValue), "value -6"},
	{"division of a number of unknown size", []byte{bregDI, 0, bregSI, 0, opDiv, opStackValue}, errNoWidth.Error()},
	{"absolute value", afterExtension(opAbs, opStackValue), "value 20"},
	{"shifts", afterExtension(opLit0+2, opShra, opStackValue), "value -5"},
	{"shift of a number of unknown size", []byte{bregDI, 0, opLit0 + 2, opShra, opStackValue}, errNoWidth.Error()},
	{"comparison", []byte{bregDI, 0, bregSI, 0, opLe, opStackValue}, "value 1"},
	{"rotation", []byte{opLit0 + 1, opLit0 + 2, opLit0 + 7, opRot, opMinus, opMinus, opStackValue}, "value 8"},
	{"maximum", []byte{bregDI, 0, bregSI, 0, opOver, opOver, opGt, opBra, 1, 0, opSwap, opDrop, opStackValue}, "value 3"},
	{"minimum", []byte{bregDI, 0, bregSI, 0, opOver, opOver, opLt, opBra, 1, 0, opSwap, opDrop, opStackValue}, "value -20"},
	{"pieces", []byte{opReg0 + 4, opPiece, 4, opPiece, 2, opLit0 + 9, opStackValue, opPiece, 2}, "32:value 3, 16:optimized out, 16:value 9"},
	{"bit piece", []byte{opReg0 + 4, opBitPiece, 4, 1}, "4:value 1"},
	{"a piece in an x87 register", []byte{opRegx, 34, opPiece, 8, opReg0 + 4, opPiece, 8}, "64:it is in the floating-point register st1, which a probe cannot read, 64:value 3"},
	{"long constant", []byte{opImplicitValue, 9, 1, 0, 0, 0, 0, 0, 0, 0, 2}, "64:value 1, 8:value 2"},
	{"empty stack", []byte{opPlus}, errBadExpr.Error()},
	{"cut short", []byte{opAddr, 1}, errBadExpr.Error()},
	{"endless loop", []byte{opSkip, 0xfd, 0xff}, errTooComplex.Error()},
	{"doubling", []byte("\x75\x00" + strings.Repeat("\x12\x1e", 60)), errTooComplex.Error()},
}

// afterExtension puts code after that for an int in di.
func afterExtension(code ...byte) []byte {
	return append([]byte{bregDI, 0, opConst1u, 32, opShl, opConst1u, 32, opShra}, code...)
}

func TestExpressions(t *testing.T) {
	t.Parallel()
	main := function(t, open(t, build(t, formats["gcc-O2"])), "main")
	for _, c := range expressions {
		e := evaluator{unit: main.entry.unit, scope: main.ScopeAt(main.Entry, 0)}
		equal(t, c.name, show(e.location(c.code)), c.want)
	}
	e := evaluator{unit: main.entry.unit, scope: main.ScopeAt(main.Entry+1, 0)}
	equal(t, "entry value later", show(e.location([]byte{opEntryValue, 1, opReg0 + 4, opStackValue})), errEntryValue.Error())
}

func TestDivideUnsigned(t *testing.T) {
	numbers := []uint64{1, 2, 3, 10, 1<<63 - 1, 1 << 63, 1<<63 + 1, 1<<64 - 2, 1<<64 - 1}
	for _, n := range numbers {
		for _, by := range numbers {
			equal(t, fmt.Sprint(n, "/", by), uint64(compute(divideUnsigned(ir.Const(int64(n)), ir.Const(int64(by))))), n/by)
		}
	}
}

func show(l Location) string {
	switch l.Kind {
	case Memory:
		return fmt.Sprint("memory ", compute(l.X))
	case Value:
		return fmt.Sprint("value ", compute(l.X))
	case Pieces:
		var parts []string
		for _, p := range l.Pieces {
			parts = append(parts, fmt.Sprintf("%d:%s", p.Bits, show(p.Location)))
		}
		return strings.Join(parts, ", ")
	default:
		return l.Cause
	}
}

func compute(e *ir.Expr) int64 {
	if e.X == nil {
		return e.N + map[string]int64{"di": -20, "si": 3, "sp": 1000}[e.Reg]
	}
	x, y := compute(e.X), compute(e.Y)
	truth := map[bool]int64{true: 1}
	switch e.Op {
	case ir.OpAdd:
		return x + y
	case ir.OpSub:
		return x - y
	case ir.OpDiv:
		return x / y
	case ir.OpEq:
		return truth[x == y]
	case ir.OpLess:
		return truth[x < y]
	default:
		return folds[e.Op](x, y)
	}
}
