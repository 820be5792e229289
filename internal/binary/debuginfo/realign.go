package debuginfo

import (
	"slices"

	"github.com/goprobe/goprobe/internal/binary/cfi"
)

// heldArguments reports whether a register holds the canonical frame address for
// a while. To realign the stack, gcc keeps that address in a scratch register, and
// counts the stack arguments from it, or from a copy of it, all through the function.
func (s *Scope) heldArguments(name string) bool {
	f := s.Func.Outermost()
	rows, err := f.d.frames.Rows(f.Entry)
	return err == nil && f.entry.unit.compiler() == gcc && slices.ContainsFunc(rows, func(r cfi.Row) bool {
		first, _ := f.d.arch.DWARFRegister(uint64(r.CFA.Reg))
		realigns := r.CFA.Expr == nil && r.CFA.Offset == 0 && first != f.d.arch.SP && first != f.d.arch.FP
		return realigns && (first == name || !slices.Contains(f.d.incoming(), name))
	})
}

// incoming lists the registers in which some convention passes an argument.
func (d *Data) incoming() []string { return append([]string{"ax", "cx", "dx", "x8"}, d.arch.C.Args...) }
