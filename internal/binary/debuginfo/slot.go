package debuginfo

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// withoutLeftovers takes from l, the location of v, what the code of an optimised
// function belies.
func (s *Scope) withoutLeftovers(v *Variable, l Location) Location {
	if s.holdsLeftovers(v, l) {
		return unavailable(ir.OptimizedOut)
	}
	l.Pieces = slices.Clone(l.Pieces)
	for i, p := range l.Pieces {
		if p.Kind == Value && s.holdsLeftovers(v, p.Location) {
			l.Pieces[i].Location = unavailable(ir.OptimizedOut)
		}
	}
	return l
}

func (s *Scope) holdsLeftovers(v *Variable, l Location) bool {
	f := s.Func.Outermost()
	if f.Language == Go || !l.X.Uses(ir.OpReg) || !f.Optimised() {
		return false
	}
	t, single, byGCC := v.Type.Underlying(), !v.entry.attr(dwarf.AttrLocation).isList(), f.entry.unit.compiler() == gcc
	base, offset := l.X.Split()
	stackedInteger := !byGCC && base.Reg == f.d.arch.SP && slices.Contains([]Kind{Bool, Int, Uint, Char, Uchar, Enum}, t.Kind)
	narrow := stackedInteger && t.Size() < int64(f.d.arch.PtrSize)
	structInRegister := byGCC && l.Kind == Value && l.X.Op == ir.OpReg && t.Kind == Struct && !s.atEntry()
	switch {
	case stackedInteger && l.Kind == Value:
		return true // LLVM spilled what the value is computed from, and forgot to load it
	case structInRegister && slices.ContainsFunc(t.Members(), func(m Member) bool { return m.Type.Underlying().BigEndian }):
		return true // gcc does not say whether it has swapped the bytes yet
	case !single && !structInRegister && !narrow:
		return false
	}
	code, err := f.Code()
	switch {
	case err != nil || f.Ranges[0].Low != f.Entry:
		return false
	case structInRegister && s.isTakenApart(v, l.X.Reg, code), narrow && isReused(code.StoreWidths(offset, s.Addr), t.Size()):
		return true
	default:
		return single && (byGCC && s.outlivesCall(v, l, code) || v.Param && !s.Func.Inlined() && s.isNeverFilled(v, l, code))
	}
}

// isTakenApart reports whether a struct's register was shifted while it held the
// struct. gcc shifts a member out in place, and goes on naming the register.
func (s *Scope) isTakenApart(v *Variable, register string, code *arch.Func) bool {
	addr, shifted := code.LastShift(register, s.Addr)
	if !shifted {
		return false
	}
	then := v.entry.locate(s.Func.ScopeAt(addr, 0), v.owner, 0)
	return slices.ContainsFunc(then.slice(0, 8*v.Type.Size()), func(p Piece) bool { return p.Kind == Value && usesRegister(p.X, register) })
}

// isReused reports whether a slot that held size bytes has since taken more. LLVM
// misses that, though it sees a store of the same width.
func isReused(widths []int64, size int64) bool {
	return slices.Contains(widths, size) && widths[len(widths)-1] > size
}

// outlivesCall reports whether the single location l needs a register that a call
// does not keep. Where gcc loses track of the stack pointer, it names a variable's
// first register for good.
func (s *Scope) outlivesCall(v *Variable, l Location, code *arch.Func) bool {
	d := s.Func.d
	return usesRegister(l.X, d.incoming()...) && slices.ContainsFunc(code.Branches(), func(b arch.Branch) bool {
		if v.Param {
			return b.Call && b.Addr < s.Addr && !s.Func.Inlined() && !d.spares(b.Target, l.X)
		}
		return b.Call && b.Addr >= s.Addr && d.arch.Name == ir.I386 // a local's scope may begin after a call
	})
}

// spares reports whether the function at addr leaves alone the registers of x.
// gcc then keeps values in them across the call.
func (d *Data) spares(addr uint64, x *ir.Expr) bool {
	callee, _ := d.FunctionAt(addr)
	if callee == nil {
		return false
	}
	code, err := callee.Outermost().Code()
	return err == nil && !usesRegister(x, code.Destinations()...) && !slices.ContainsFunc(code.Branches(), func(b arch.Branch) bool { return b.Call })
}

// cfaRule returns the register and offset of the canonical frame address, or no register.
func (d *Data) cfaRule(addr uint64) (register string, offset int64) {
	if row, err := d.frames.Row(addr); err == nil && row.CFA.Expr == nil {
		register, _ = d.arch.DWARFRegister(uint64(row.CFA.Reg))
		offset = row.CFA.Offset
	}
	return register, offset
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
	return byGCC == (offset < 0) && !code.MayAddress(offset+a.EntryCFA, v.Type.Size(), math.MaxUint64, s.Func.d.cfaRule)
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
		return offset < 0 && !code.MayAddress(offset+f.d.arch.EntryCFA, v.Type.Size(), s.Addr, f.d.cfaRule)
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

// TakesMore reports whether unoptimised code uses an argument that its parameters
// do not account for: in one of some registers, or from an offset above the stack
// pointer at entry. LLVM 14 leaves an unused parameter out of DWARF if it is passed
// by a hidden pointer.
func (f *Function) TakesMore(registers []string, offset int64) bool {
	if f.entry.unit.compiler() != llvm || f.Inlined() || f.Optimised() || f.isVariadic() {
		return false
	}
	code, err := f.Code()
	return err == nil && (code.CopiesIncoming(f.BodyStart(), registers...) || f.ReachesStack(offset))
}

// ReachesStack reports whether the code may use the stack at or above an offset
// from the stack pointer at entry.
func (f *Function) ReachesStack(offset int64) bool {
	code, err := f.Code()
	return err == nil && code.MayAddress(offset, math.MaxInt32, math.MaxUint64, f.d.cfaRule)
}

func (f *Function) isVariadic() bool {
	for child := range f.entry.children() {
		if child.tag() == dwarf.TagUnspecifiedParameters {
			return true
		}
	}
	return false
}
