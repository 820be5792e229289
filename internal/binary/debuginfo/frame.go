package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/ir"
)

var (
	errNoFrame   = errors.New("its place depends on a stack frame that is not set up here")
	errNoScope   = errors.New("it has a place only inside its function")
	errFrameBase = errors.New("its function has no frame base")
)

var arm64Return = []byte{0xc0, 0x03, 0x5f, 0xd6}

// cfa returns the canonical frame address at the scope's instruction.
func (s *Scope) cfa() (*ir.Expr, error) {
	d := s.Func.d
	// These need no table, and older clang's table for arm64 omits epilogues.
	if s.atEntry() || d.arch.Name == ir.ARM64 && bytes.Equal(d.bin.Data(s.Addr, 4), arm64Return) {
		return ir.Offset(ir.Reg(d.arch.SP), d.arch.EntryCFA), nil
	}
	row, err := d.frames.Row(s.Addr)
	if err != nil {
		return nil, fmt.Errorf("its place depends on the stack frame: %w", err)
	}
	if row.CFA.Expr != nil {
		return (&evaluator{unit: s.Func.entry.unit, scope: s, nested: true}).number(row.CFA.Expr)
	}
	reg, err := d.register(uint64(row.CFA.Reg))
	if err != nil {
		return nil, err
	}
	return ir.Offset(reg, row.CFA.Offset), nil
}

// atEntry reports whether the scope is at the first instruction of its frame.
func (s *Scope) atEntry() bool { return s.Addr == s.Func.Outermost().Entry }

func (d *Data) register(number uint64) (*ir.Expr, error) {
	if name, ok := d.arch.DWARFRegister(number); ok {
		return ir.Reg(name), nil
	}
	return nil, fmt.Errorf("it is in %s, which a probe cannot read", registerName(d.arch.Name, number))
}

func registerName(a ir.Arch, n uint64) string {
	for _, bank := range []struct {
		arch         ir.Arch
		first, count uint64
		name         string
	}{
		{ir.AMD64, 33, 8, "the floating-point register st"},
		{ir.I386, 11, 8, "the floating-point register st"},
	} {
		if bank.arch == a && n-bank.first < bank.count {
			return fmt.Sprint(bank.name, n-bank.first)
		}
	}
	return fmt.Sprint("DWARF register ", n)
}

// frameBase returns what DW_OP_fbreg counts from.
func (s *Scope) frameBase() (*ir.Expr, error) {
	base := s.Func.Outermost().entry.attr(dwarf.AttrFrameBase)
	expr, ok := s.expression(base, value{})
	if !ok || len(expr) == 0 {
		return nil, errFrameBase
	}
	e := evaluator{unit: base.unit, scope: s, nested: true, frameBase: true, single: !base.isList()}
	x, err := e.number(expr)
	if err == nil && e.single && x.Op == ir.OpReg && isRegisterOp(expr[0]) {
		return s.bodyRegister(x.Reg)
	}
	return x, err
}

// bodyRegister returns the value that the stack or frame pointer has in the
// body of the function. A single location means that value, also where the
// register has another: in the prologue, in an epilogue, or among the pushes
// of a call. The canonical frame address is the fixed point that recovers it.
func (s *Scope) bodyRegister(name string) (*ir.Expr, error) {
	f := s.Func.Outermost()
	number, _ := f.d.arch.DWARFNumber(name)
	rows, err := f.d.frames.Rows(f.Entry)
	p := f.readPrologue()
	end := p.end
	if p.compiler == gcc { // which names the register only in a frame that it realigned
		end = p.stored
	}
	if errors.Is(err, cfi.ErrNotFound) && s.Addr >= end {
		return ir.Reg(name), nil
	} else if err != nil {
		return nil, errNoFrame
	}
	body := bodyRule(rows, end)
	if body.Expr == nil && uint64(body.Reg) == number && p.compiler != gcc {
		cfa, err := s.cfa()
		if err != nil {
			return nil, err
		}
		return ir.Offset(cfa, -body.Offset), nil
	}
	// The stack was realigned, so the register is no fixed distance away.
	here, err := f.d.frames.Row(s.Addr)
	if err != nil || s.Addr < end || here.CFA.Reg != body.Reg || !bytes.Equal(here.CFA.Expr, body.Expr) ||
		body.Expr == nil && here.CFA.Offset != body.Offset {
		return nil, errNoFrame
	}
	return ir.Reg(name), nil
}

// bodyRule returns the rule for the canonical frame address once the frame is
// set up. That is usually the rule at the end of the prologue. But a quick path
// may come before the set-up, and then it is the one that covers the most code.
func bodyRule(rows []cfi.Row, prologueEnd uint64) cfi.CFA {
	type rule struct {
		reg    int
		offset int64
		expr   string
	}
	ruleOf := func(r *cfi.Row) rule { return rule{r.CFA.Reg, r.CFA.Offset, string(r.CFA.Expr)} }
	entry := ruleOf(&rows[0])
	usesSP := func(r *cfi.Row) bool { return r.CFA.Reg == entry.reg && r.CFA.Expr == nil }
	onlySP := !slices.ContainsFunc(rows, func(r cfi.Row) bool { return !usesSP(&r) })
	best, sizes := &rows[0], map[rule]uint64{}
	for i := range rows {
		r := &rows[i]
		if ruleOf(r) == entry || !onlySP && usesSP(r) {
			continue
		}
		if r.Start <= prologueEnd && prologueEnd < r.End {
			return r.CFA
		}
		if sizes[ruleOf(r)] += r.End - r.Start; sizes[ruleOf(r)] > sizes[ruleOf(best)] {
			best = r
		}
	}
	return best.CFA
}

// isStored reports whether v's single location, l, has been filled yet.
func (s *Scope) isStored(v *Variable, l Location) bool {
	if l.Kind == Pieces {
		return !slices.ContainsFunc(l.Pieces, func(p Piece) bool { return !s.isStored(v, p.Location) })
	}
	if l.X == nil || !l.X.Uses(ir.OpReg) {
		return true
	}
	f := s.Func.Outermost()
	p := f.readPrologue()
	inFrame := usesRegister(l.X, f.d.arch.SP, f.d.arch.FP) && (l.Kind == Memory || l.X.Uses(ir.OpLoad))
	switch {
	case v.owner.Inlined() && v.Param && inFrame && s.Addr >= v.owner.Entry && (s.Addr < v.owner.BodyStart() || p.optimised && s.Addr == v.owner.Entry):
		return false
	case s.Addr < f.Entry || s.Addr >= p.stored:
		return true
	case f.Language == Go: // even a slot in the caller's frame may be a register's
		return !inFrame || len(f.d.arch.Go.Args) == 0 && v.Param && !v.Result && s.isStackArgument(l)
	case inFrame:
		return s.isStackArgument(l) || !v.Param && s.Addr >= p.end
	case !p.optimised:
		return false
	default:
		// LLVM does not count the prologue as a part of the variable's scope.
		return p.compiler != llvm || s.Addr >= p.end || usesRegister(l.X, f.d.incoming()...)
	}
}

// MayLackDereference reports whether l, the location of v, may be that of a
// pointer to v. LLVM's optimiser describes an argument that is passed by a hidden
// pointer on the stack as though the pointer's slot held the argument itself.
func (s *Scope) MayLackDereference(v *Variable, l Location) bool {
	if l.Kind != Memory || s.Func.entry.unit.compiler() != llvm {
		return false
	}
	inSlot := s.isStackArgument(l)
	// A list may go on to name the slot by a copy of the stack pointer.
	if location := v.entry.attr(dwarf.AttrLocation); !inSlot && location.isList() {
		_, offset := l.X.Split()
		for item := range location.locationList().items() {
			there := s.Func.ScopeAt(item.Low, 0)
			if other := there.Locate(v); there.isStackArgument(other) {
				_, otherOffset := other.X.Split()
				inSlot = inSlot || otherOffset == offset
			}
		}
	}
	return inSlot && s.Func.Optimised()
}

// isStackArgument reports whether l lies in the caller's frame.
func (s *Scope) isStackArgument(l Location) bool {
	offset, inFrame := s.frameOffset(l)
	return inFrame && offset >= 0
}

// frameOffset returns the distance of l from the canonical frame address.
func (s *Scope) frameOffset(l Location) (int64, bool) {
	cfa, err := s.cfa()
	if err != nil || l.Kind != Memory {
		return 0, false
	}
	base, offset := l.X.Split()
	cfaBase, cfaOffset := cfa.Split()
	return offset - cfaOffset, base.String() == cfaBase.String()
}

func usesRegister(x *ir.Expr, registers ...string) bool {
	found := false
	x.Walk(func(e *ir.Expr) bool {
		found = found || e.Op == ir.OpReg && slices.Contains(registers, e.Reg)
		return !found
	})
	return found
}
