package cfi

import (
	"fmt"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// Call frame instructions (DWARF 5, section 7.24). The first three keep an
// operand in their low six bits.
const (
	opAdvance          = 0x40
	opOffset           = 0x80
	opRestore          = 0xc0
	opNop              = 0x00
	opSetLoc           = 0x01
	opAdvance1         = 0x02
	opAdvance2         = 0x03
	opAdvance4         = 0x04
	opOffsetExtended   = 0x05
	opRestoreExtended  = 0x06
	opUndefined        = 0x07
	opSameValue        = 0x08
	opRegister         = 0x09
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opDefCFA           = 0x0c
	opDefCFARegister   = 0x0d
	opDefCFAOffset     = 0x0e
	opDefCFAExpression = 0x0f
	opExpression       = 0x10
	opOffsetSigned     = 0x11
	opDefCFASigned     = 0x12
	opDefCFAOffsetSign = 0x13
	opValOffset        = 0x14
	opValOffsetSigned  = 0x15
	opValExpression    = 0x16
	opNegateReturnSign = 0x2d
	opArgsSize         = 0x2e
	opNegativeOffset   = 0x2f
)

// maxRemembered bounds the stack of rows. Compilers nest one deep.
const maxRemembered = 64

// machine runs call frame instructions.
type machine struct {
	*fde
	row, initial Row
	remembered   []Row
	ignored      Rule // stands for every register past NumRegs
}

// run passes each row to yield, in order, until yield returns false.
func (f *fde) run(yield func(*Row) bool) error {
	m := machine{fde: f, row: Row{Start: f.start, ReturnReg: f.cie.returnReg, Signal: f.cie.signal}}
	for i, b := range [...]dwarfbuf.Buf{f.cie.program, f.program} {
		for b.Len() > 0 {
			op := b.Byte()
			next := m.step(op, &b)
			if b.Bad() || next < m.row.Start {
				return f.section.damaged(f.offset, fmt.Sprintf("a bad instruction %#x in the entry", op))
			}
			if next == m.row.Start {
				continue
			}
			if m.row.End = min(next, f.end); !yield(&m.row) || next >= f.end {
				return nil
			}
			m.row.Start = next
		}
		if i == 0 {
			m.initial = m.row
		}
	}
	m.row.End = f.end
	yield(&m.row)
	return nil
}

// step runs one instruction and returns the address that the next applies to.
func (m *machine) step(op byte, b *dwarfbuf.Buf) uint64 {
	operand := uint64(op & 0x3f)
	switch {
	case op&0xc0 == opAdvance:
		return m.row.Start + operand*m.cie.codeAlign
	case op&0xc0 == opOffset:
		*m.rule(operand) = Rule{Kind: AtOffset, Offset: int64(b.ULEB()) * m.cie.dataAlign}
	case op&0xc0 == opRestore:
		m.restore(operand)
	case op == opSetLoc:
		return m.section.pointer(b, m.cie.encoding)
	case op >= opAdvance1 && op <= opAdvance4:
		return m.row.Start + b.Uint(1<<(op-opAdvance1))*m.cie.codeAlign
	case !m.stepState(op, b) && !m.stepCFA(op, b) && !m.stepRegister(op, b):
		b.Fail()
	}
	return m.row.Start
}

func (m *machine) stepState(op byte, b *dwarfbuf.Buf) bool {
	switch depth := len(m.remembered); {
	case op == opNop:
	case op == opArgsSize:
		b.ULEB()
	case op == opRestoreExtended:
		m.restore(b.ULEB())
	case op == opNegateReturnSign && m.section.isARM64():
		m.row.SignedReturn = !m.row.SignedReturn
	case op == opRememberState && depth < maxRemembered:
		m.remembered = append(m.remembered, m.row)
	case op == opRestoreState && depth > 0:
		start := m.row.Start
		m.row, m.remembered = m.remembered[depth-1], m.remembered[:depth-1]
		m.row.Start = start
	default:
		return false
	}
	return true
}

func (m *machine) stepCFA(op byte, b *dwarfbuf.Buf) bool {
	cfa := &m.row.CFA
	switch op {
	case opDefCFA:
		*cfa = CFA{Reg: register(b), Offset: int64(b.ULEB())}
	case opDefCFASigned:
		*cfa = CFA{Reg: register(b), Offset: b.SLEB() * m.cie.dataAlign}
	case opDefCFARegister:
		cfa.Reg, cfa.Expr = register(b), nil
	case opDefCFAOffset:
		cfa.Offset = int64(b.ULEB())
	case opDefCFAOffsetSign:
		cfa.Offset = b.SLEB() * m.cie.dataAlign
	case opDefCFAExpression:
		cfa.Expr = b.Block()
	default:
		return false
	}
	return true
}

func (m *machine) stepRegister(op byte, b *dwarfbuf.Buf) bool {
	rule, factor := m.rule(b.ULEB()), m.cie.dataAlign
	switch op {
	case opSameValue:
		*rule = Rule{Kind: Same}
	case opUndefined:
		*rule = Rule{Kind: Undefined}
	case opRegister:
		*rule = Rule{Kind: InRegister, Reg: register(b)}
	case opOffsetExtended:
		*rule = Rule{Kind: AtOffset, Offset: int64(b.ULEB()) * factor}
	case opOffsetSigned:
		*rule = Rule{Kind: AtOffset, Offset: b.SLEB() * factor}
	case opNegativeOffset:
		*rule = Rule{Kind: AtOffset, Offset: -int64(b.ULEB()) * factor}
	case opValOffset:
		*rule = Rule{Kind: IsOffset, Offset: int64(b.ULEB()) * factor}
	case opValOffsetSigned:
		*rule = Rule{Kind: IsOffset, Offset: b.SLEB() * factor}
	case opExpression:
		*rule = Rule{Kind: AtExpr, Expr: b.Block()}
	case opValExpression:
		*rule = Rule{Kind: IsExpr, Expr: b.Block()}
	default:
		return false
	}
	return true
}

// register reads a register number. It may exceed NumRegs but is never negative.
func register(b *dwarfbuf.Buf) int { return int(min(b.ULEB(), 1<<16)) }

func (m *machine) rule(reg uint64) *Rule {
	if reg >= NumRegs {
		return &m.ignored
	}
	return &m.row.Regs[reg]
}

func (m *machine) restore(reg uint64) {
	if reg < NumRegs {
		m.row.Regs[reg] = m.initial.Regs[reg]
	}
}
