// Package cfi reads call frame information: for an address, where the frame
// starts and where the caller's registers are (DWARF 5, section 6.4).
// Registers have their DWARF numbers and addresses are link-time addresses.
package cfi

// RuleKind says how to recover one of the caller's registers.
type RuleKind uint8

// The rules for a register.
const (
	// Same means that the register has not been saved anywhere.
	Same RuleKind = iota
	// Undefined cannot be recovered. For the return address it ends the stack.
	Undefined
	// AtOffset is in memory at CFA + Offset.
	AtOffset
	// IsOffset is CFA + Offset.
	IsOffset
	// InRegister is in the register Reg.
	InRegister
	// AtExpr is in memory at the result of Expr, run with the CFA pushed.
	AtExpr
	// IsExpr is the result of Expr, run with the CFA pushed.
	IsExpr
)

// Rule recovers one of the caller's registers.
type Rule struct {
	Kind   RuleKind
	Reg    int
	Offset int64
	Expr   []byte
}

// CFA is the canonical frame address, the stack pointer before the call:
// the result of Expr if that is set, and otherwise Reg + Offset.
type CFA struct {
	Reg    int
	Offset int64
	Expr   []byte
}

// NumRegs bounds the registers that a Row tracks: the general registers and
// the return address of every supported architecture.
const NumRegs = 33

// Row holds the rules in force at the addresses [Start, End).
type Row struct {
	Start, End uint64
	CFA        CFA
	Regs       [NumRegs]Rule
	// ReturnReg is the index in Regs of the return address.
	ReturnReg int
	// Signal marks a signal trampoline, whose "return address" is the
	// interrupted instruction itself.
	Signal bool
	// SignedReturn means that the return address carries an arm64 pointer
	// authentication code.
	SignedReturn bool
}
