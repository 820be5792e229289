package debuginfo

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// holdsLeftovers reports whether the code belies l, the single location of v in
// an optimised function.
func (s *Scope) holdsLeftovers(v *Variable, l Location) bool {
	f := s.Func.Outermost()
	if f.Language == Go || !l.X.Uses(ir.OpReg) || !f.Optimised() {
		return false
	}
	code, err := f.Code()
	switch {
	case err != nil || f.Ranges[0].Low != f.Entry:
		return false
	case v.Param:
		return !s.Func.Inlined() && s.isNeverFilled(v, l, code)
	default:
		// Where gcc loses track of the stack pointer on i386, it names a
		// variable's first register for good. A call shows that to be untrue.
		return f.d.arch.Name == ir.I386 && f.entry.unit.compiler() == gcc && usesRegister(l.X, "ax", "cx", "dx") &&
			slices.ContainsFunc(code.Branches(), func(b arch.Branch) bool { return b.Call && b.Addr >= s.Addr })
	}
}

// isNeverFilled reports whether a parameter's slot is one that no instruction
// reaches. gcc leaves an unused parameter its place in the frame, and LLVM its
// place among the stack arguments, which callers then need not fill.
func (s *Scope) isNeverFilled(v *Variable, l Location, code *arch.Func) bool {
	a, byGCC := s.Func.d.arch, s.Func.entry.unit.compiler() == gcc
	offset, known := s.frameOffset(l)
	if base, _ := l.X.Split(); !known {
		// In a realigned frame, there is no telling.
		return byGCC && l.Kind == Memory && (base.Reg == a.SP || base.Reg == a.FP)
	}
	return byGCC == (offset < 0) && !code.MayAddress(offset+a.EntryCFA, v.Type.Size(), math.MaxUint64)
}

// awaitsStore reports whether l is a parameter's slot that unoptimised code has yet
// to reach. LLVM may end the prologue, or begin an inlined copy, before the store.
func (s *Scope) awaitsStore(v *Variable, l Location) bool {
	f := s.Func.Outermost()
	if !v.Param || f.entry.unit.compiler() != llvm || v.Type.Size() <= 0 || len(f.Ranges) > 1 || f.Optimised() {
		return false
	}
	code, err := f.Code()
	if err != nil || l.Kind != Memory {
		return false
	}
	if offset, known := s.frameOffset(l); known {
		return offset < 0 && !code.MayAddress(offset+f.d.arch.EntryCFA, v.Type.Size(), s.Addr)
	}
	base, offset := l.X.Split()
	return base.Reg == f.d.arch.SP && !code.MayAddressRealigned(offset, v.Type.Size(), s.Addr)
}

// isHalved reports whether v is an integer of two words, of which its list follows
// only one: LLVM may name a single register for it, and then where that is spilled.
func (v *Variable) isHalved() bool {
	location, t := v.entry.attr(dwarf.AttrLocation), v.Type.Underlying()
	if !location.isList() || t.Kind != Int && t.Kind != Uint || t.Size() <= int64(v.entry.unit.addrSize) || v.entry.unit.compiler() != llvm {
		return false
	}
	for item := range location.locationList().items() {
		if len(item.expr) == 1 && isRegisterOp(item.expr[0]) {
			return true
		}
	}
	return false
}
