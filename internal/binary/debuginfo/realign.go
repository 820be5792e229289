package debuginfo

import (
	"slices"

	"github.com/goprobe/goprobe/internal/binary/cfi"
)

// heldArguments reports whether a register holds the canonical frame address for
// a while. To realign the stack, gcc keeps that address in a scratch register, and
// counts the stack arguments from it even after the register has been used again.
func (s *Scope) heldArguments(register uint64) bool {
	f := s.Func.Outermost()
	rows, err := f.d.frames.Rows(f.Entry)
	return err == nil && f.entry.unit.compiler() == gcc && slices.ContainsFunc(rows, func(r cfi.Row) bool {
		return r.CFA.Expr == nil && uint64(r.CFA.Reg) == register && r.CFA.Offset == 0
	})
}
