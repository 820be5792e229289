package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// prologue says from where on a function's single locations hold. A location
// list is exact, but a single location claims the whole function, although it
// is filled only by the function's first instructions.
type prologue struct {
	// end is where the frame is set up.
	end uint64
	// stored is where the parameters that live in the frame have been stored.
	stored    uint64
	optimised bool
	compiler  compiler
}

// BodyStart returns the first address at which the parameters' locations
// hold: after the prologue in unoptimised code, and otherwise Entry. A loop
// may jump back to it.
func (f *Function) BodyStart() uint64 {
	switch {
	case f.Language == Go || f.Language == Assembly || len(f.Params()) == 0 && !f.IsClosure():
		return f.Entry
	case f.Inlined():
		return f.copyStart()
	case f.readPrologue().optimised:
		return f.Entry
	default:
		return f.readPrologue().stored
	}
}

// copyStart is BodyStart for an inlined copy. Unoptimised, LLVM may begin one with
// the stores of its parameters, which go on under the line of the call.
func (f *Function) copyStart() uint64 {
	if f.entry.unit.compiler() != llvm || f.Optimised() {
		return f.Entry
	}
	code := f.Ranges[slices.IndexFunc(f.Ranges, func(r Range) bool { return r.contains(f.Entry) })]
	rows := f.entry.unit.lineTable().rowsIn(Range{f.Entry, code.High})
	if i := slices.IndexFunc(rows, func(r row) bool { return r.line != 0 }); i >= 0 {
		return rows[i].addr
	}
	return f.Entry
}

// readPrologue describes a function that is not inlined.
func (f *Function) readPrologue() *prologue {
	if f.prologue != nil {
		return f.prologue
	}
	p := &prologue{compiler: f.entry.unit.compiler()}
	f.prologue = p
	p.optimised = f.isOptimised()
	i := slices.IndexFunc(f.Ranges, func(r Range) bool { return r.contains(f.Entry) })
	code := Range{f.Entry, f.Ranges[i].High}
	rows := f.entry.unit.lineTable().rowsIn(code)
	first := func(test func(row) bool) (uint64, bool) {
		if i := slices.IndexFunc(rows, test); i >= 0 {
			return rows[i].addr, true
		}
		return code.High, false
	}
	var marked bool
	if p.end, marked = first(func(r row) bool { return r.is(rowPrologueEnd) }); !marked {
		// gcc has no mark, but starts a row where the prologue ends.
		p.end, _ = first(func(r row) bool { return r.addr > f.Entry })
	}
	switch {
	case len(rows) == 0 || p.end == code.High:
		p.stored = code.High
		p.optimised = true // there is no known place to move to
	case f.Language == Go:
		p.stored, _ = first(func(r row) bool { return r.addr > p.end && r.line != rows[0].line })
	case p.optimised:
		p.stored = max(p.end, openingEnd(rows, code.High), f.Entry+1)
	default:
		// Before a hook for profiling, clang ends the prologue with no statement
		// begun. It stores the parameters after the hook.
		opening := func(r row) bool { return r.line == rows[0].line && r.column == 0 }
		p.stored = p.end
		if _, early := first(func(r row) bool { return r.is(rowPrologueEnd) && opening(r) }); early {
			if addr, ok := first(func(r row) bool { return r.addr >= p.end && r.column != 0 }); ok {
				p.stored = addr
			}
		}
		// gcc's address sanitizer then copies parameters into a frame of its own.
		// In a function that a macro defines, every row has one position, which tells nothing.
		if p.compiler == gcc && !f.declaresParamAt(rows[0]) {
			if addr, ok := first(func(r row) bool { return r.addr >= p.stored && !f.declaresParamAt(r) }); ok {
				p.stored = addr
			}
		}
	}
	return p
}

func (f *Function) declaresParamAt(r row) bool {
	return slices.ContainsFunc(f.Params(), func(v *Variable) bool {
		return v.Decl().Line == int(r.line) && v.entry.inherited(dwarf.AttrDeclColumn).n == uint64(r.column)
	})
}

// openingEnd returns the end of the last instruction that belongs to the
// function's opening, as the stores of parameters do wherever they are moved.
func openingEnd(rows []row, high uint64) uint64 {
	opening := rows[0]
	for i, r := range slices.Backward(rows) {
		if r.file != opening.file || r.line != opening.line || r.column != opening.column {
			continue
		}
		if i+1 < len(rows) {
			return rows[i+1].addr
		}
		break
	}
	return high
}

func (f *Function) isOptimised() bool {
	if f.Language == Go || f.hasRegisterList() {
		return true
	}
	if f.entry.unit.compiler() == llvm {
		if f.Language == Rust { // rustc marks nothing, but at level 0 keeps every parameter in memory
			return slices.ContainsFunc(f.Params(), (*Variable).inRegister)
		}
		return f.entry.has(dwarf.AttrCallAllCalls) || f.entry.has(attrGNUAllCallSites)
	}
	level, switches := "-O0", false
	for word := range strings.FieldsSeq(f.Producer()) {
		if strings.HasPrefix(word, "-O") {
			level = word
		}
		switches = switches || strings.HasPrefix(word, "-")
	}
	if switches {
		return level != "-O0"
	}
	for e := range f.entry.unit.entries(isFunction) {
		if slices.ContainsFunc(e.paramEntries(), func(p entry) bool { return p.attr(dwarf.AttrLocation).isList() }) {
			return true
		}
	}
	return false
}

// hasRegisterList reports whether the compiler tracked a parameter from its register.
func (f *Function) hasRegisterList() bool {
	return slices.ContainsFunc(f.Params(), func(v *Variable) bool {
		return v.entry.attr(dwarf.AttrLocation).isList() && v.inRegister()
	})
}

// inRegister reports whether the first place of v is a register.
func (v *Variable) inRegister() bool {
	location := v.entry.attr(dwarf.AttrLocation)
	expr := location.data
	if location.isList() {
		for item := range location.locationList().items() {
			expr = item.expr
			break
		}
	}
	return len(expr) > 0 && isRegisterOp(expr[0])
}

// Optimised reports whether the function's code shows signs of optimisation.
func (f *Function) Optimised() bool { return f.Outermost().readPrologue().optimised }
