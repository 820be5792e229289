package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Position is a place in the source. File is joined to the build directory.
type Position struct {
	File string
	Line int
}

// Function is one body of machine code for a source function: the function
// itself, a clone of it, or an inlined copy.
type Function struct {
	// Name is qualified as in the source, without parameters: "ns::T::f",
	// "f<int>", "krate::m::{impl#0}::f", "main.(*T).M". A clone has the name
	// of its original: only its ELF symbol tells it apart.
	Name string
	// LinkageName is the mangled name, if there is one.
	LinkageName string
	Language    Language
	// Entry is where execution starts. It need not be the lowest address.
	Entry uint64
	// Ranges is empty for an inlined copy that left no instruction of its own.
	Ranges []Range
	// Caller is what an inlined copy was inlined into, and nil otherwise.
	Caller *Function
	// Trampoline marks a wrapper that the compiler made, as Go's ABI wrappers.
	Trampoline bool
	// Convention is DW_AT_calling_convention, which only LLVM gives.
	Convention uint64
	// Folded marks a function whose own code was dropped for that of an identical one.
	Folded bool

	d      *Data
	entry  entry
	params []*Variable
	// borrowed means that entry describes another function with the same code.
	borrowed bool
	// These are filled when first wanted.
	decl     *Position
	copies   []*Function
	prologue *prologue
	code     *arch.Func
}

// Values of DW_AT_calling_convention.
const (
	conventionByReference = 4
	conventionByValue     = 5
)

func isFunction(a *abbrev) bool {
	return a.tag == dwarf.TagSubprogram || a.tag == dwarf.TagInlinedSubroutine
}

func isBody(a *abbrev) bool { return isFunction(a) && a.hasCode() }

// function returns the body that e describes, or nil if it has no code.
func (d *Data) function(e entry) *Function {
	if !e.ok() || !isBody(e.abbrev) {
		return nil
	}
	f, seen := d.functions[e]
	if !seen {
		f = d.newFunction(e)
		d.functions[e] = f
	}
	return f
}

func (d *Data) newFunction(e entry) *Function {
	f := &Function{d: d, entry: e, Ranges: e.ranges(), Entry: e.entryAddress()}
	if e.tag() == dwarf.TagInlinedSubroutine {
		if f.Caller = d.function(e.parent()); f.Caller == nil {
			return nil
		}
	}
	// gcc gives an inlined copy that is never reached an entry of its own too.
	if !f.Outermost().Contains(f.Entry) {
		if len(f.Ranges) == 0 {
			return nil
		}
		f.Entry = f.Ranges[0].Low
	}
	f.readNames()
	return f
}

func (f *Function) readNames() {
	e := f.entry
	f.Language = e.language()
	f.Name = e.qualifiedName(f.Language)
	f.LinkageName = e.linkageName().String()
	f.Trampoline = e.attr(dwarf.AttrTrampoline).flag()
	f.Convention = e.inherited(dwarf.AttrCalling).n
}

// entryAddress returns DW_AT_entry_pc, or else the start of the first range,
// which is the hot part of a function that gcc has split.
func (e entry) entryAddress() uint64 {
	low := e.attr(dwarf.AttrLowpc).address()
	if ranges := e.statedRanges(); len(ranges) > 0 {
		low = ranges[0].Low
	}
	switch v := e.attr(dwarf.AttrEntrypc); {
	case v.isConstant():
		return low + v.n
	case v.ok():
		return v.address()
	default:
		return low
	}
}

// Functions returns every body of the functions called name, by address. The
// name may be a linkage name, may leave out template or type arguments, and
// may leave out leading "scope::" qualifiers: compare Name to rank the results.
func (d *Data) Functions(name string) ([]*Function, error) {
	return checked(d, d.bodiesOf(d.search(newQuery(name), "function", isFunction)))
}

// MatchFunctions is Functions for the qualified names that match accepts.
// It reads every unit.
func (d *Data) MatchFunctions(match func(name string) bool) ([]*Function, error) {
	var found []entry
	verdicts := map[entry]bool{}
	for u := range d.everyUnit {
		for e := range u.entries(isBody) {
			origin := e.origin()
			matches, seen := verdicts[origin]
			if !seen {
				name := origin.qualifiedName(e.language())
				matches = name != "" && match(name)
				verdicts[origin] = matches
			}
			if matches {
				found = append(found, e)
			}
		}
	}
	return checked(d, d.bodiesOf(found))
}

// bodiesOf returns the functions among entries that have code, by address.
func (d *Data) bodiesOf(entries []entry) []*Function {
	var functions []*Function
	for _, e := range entries {
		const cost = 1 << 10 // about as much memory as decoding so many bytes
		if !d.main.mayDecode(cost) {
			return nil
		}
		if f := d.function(e); f != nil && !f.Outermost().isDuplicate() {
			functions = append(functions, f)
		}
	}
	slices.SortStableFunc(functions, func(a, b *Function) int { return cmp.Compare(a.Entry, b.Entry) })
	return functions
}

// isDuplicate reports whether f describes a definition that the linker dropped
// for another unit's. GNU ld then points it at the code that it kept.
func (f *Function) isDuplicate() bool {
	if u := f.d.unitAt(f.Entry); u == nil || u == f.entry.unit {
		return false
	}
	kept := f.d.outermostAt(f.Entry)
	return kept != nil && kept.Name == f.Name
}

// body is one range of a function that is not inlined.
type body struct {
	Range
	entry entry
}

func (d *Data) outermostAt(addr uint64) *Function {
	u := d.unitAt(addr)
	if u == nil {
		return nil
	}
	if u.bodies == nil {
		u.bodies = []body{}
		for e := range u.entries(func(a *abbrev) bool { return a.tag == dwarf.TagSubprogram && a.hasCode() }) {
			for _, r := range e.ranges() {
				u.bodies = append(u.bodies, body{r, e})
			}
		}
		slices.SortStableFunc(u.bodies, func(a, b body) int { return cmp.Compare(a.Low, b.Low) })
		u.bodies = slices.CompactFunc(u.bodies, func(a, b body) bool { return a.Low == b.Low })
	}
	i := sort.Search(len(u.bodies), func(i int) bool { return u.bodies[i].Low > addr })
	if i == 0 || !u.bodies[i-1].contains(addr) {
		return nil
	}
	return d.function(u.bodies[i-1].entry)
}

// FunctionAt returns the innermost function at addr, which may be an inlined
// copy, or nil if DWARF describes none.
func (d *Data) FunctionAt(addr uint64) (*Function, error) {
	f := d.outermostAt(addr)
	if f != nil {
		f = f.innermostAt(addr)
	}
	return checked(d, f)
}

func (f *Function) innermostAt(addr uint64) *Function {
	for _, c := range f.inlinedCopies() {
		if c.Contains(addr) {
			return c.innermostAt(addr)
		}
	}
	return f
}

// inlinedCopies returns what was inlined directly into f.
func (f *Function) inlinedCopies() []*Function {
	if f.copies != nil {
		return f.copies
	}
	f.copies = []*Function{}
	for e := range f.entry.nested(isBody) {
		if c := f.d.function(e); c != nil && c.Caller == f {
			f.copies = append(f.copies, c)
		}
	}
	return f.copies
}

// Frames returns the functions at addr, innermost first, with Addr unset.
func (d *Data) Frames(addr uint64) ([]ir.Frame, error) {
	f, err := d.FunctionAt(addr)
	if f == nil {
		return nil, err
	}
	var frames []ir.Frame
	for at := f.entry.unit.positionAt(addr); f != nil; at, f = f.CallSite(), f.Caller {
		frames = append(frames, ir.Frame{Func: f.Name, File: at.File, Line: at.Line})
	}
	return checked(d, frames)
}

// Inlined reports whether f is an inlined copy.
func (f *Function) Inlined() bool { return f.Caller != nil }

// SplitPart reports whether an inlined copy is no new call, but a part that gcc
// split off the function (f.part.0) and then inlined back. gcc gives it the
// function's own name as its call site, or none.
func (f *Function) SplitPart() bool {
	if !f.Inlined() || f.Language == Go || f.Language == Rust {
		return false
	}
	if f.CallSite().Line == 0 {
		return f.entry.origin() == f.Caller.entry.origin()
	}
	column := f.entry.inherited(dwarf.AttrDeclColumn)
	return column.ok() && f.CallSite() == f.Decl() && f.entry.attr(dwarf.AttrCallColumn).n == column.n
}

// Outermost returns the function whose frame f runs in.
func (f *Function) Outermost() *Function {
	for f.Caller != nil {
		f = f.Caller
	}
	return f
}

// Contains reports whether addr is in f's code.
func (f *Function) Contains(addr uint64) bool { return anyContains(f.Ranges, addr) }

// Decl returns where the function is defined.
func (f *Function) Decl() Position {
	if f.decl == nil {
		f.decl = new(f.entry.decl())
	}
	return *f.decl
}

func (e entry) decl() Position {
	return position(e.inherited(dwarf.AttrDeclFile), e.inherited(dwarf.AttrDeclLine))
}

// CallSite returns where an inlined copy was called.
func (f *Function) CallSite() Position {
	return position(f.entry.attr(dwarf.AttrCallFile), f.entry.attr(dwarf.AttrCallLine))
}

func position(file, line value) Position {
	p := Position{Line: int(int32(line.n))}
	if file.ok() {
		p.File = file.unit.lineTable().path(file.n)
	}
	return p
}

// UnitName returns the main source file of f's compilation unit.
func (f *Function) UnitName() string { return f.Outermost().entry.unitName() }

// unitName looks past the "<artificial>" units of link-time optimisation.
func (e entry) unitName() string {
	return cmp.Or(e.origin().unit.rootString(dwarf.AttrName), e.unit.rootString(dwarf.AttrName))
}

// Producer names the compiler.
func (f *Function) Producer() string { return f.entry.unit.rootString(dwarf.AttrProducer) }

// Result returns the return type, of kind Void if there is none. Go's results
// are among Params instead.
func (f *Function) Result() *Type {
	return f.d.typeOf(f.entry.inherited(dwarf.AttrType).entry(), f.Language)
}

// OldStyle reports whether f is defined without a prototype, as only C allows.
func (f *Function) OldStyle() bool {
	return f.Language == C && !f.entry.inherited(dwarf.AttrPrototyped).ok()
}

// Typed reports whether Params and Result can be believed. With -g1 and its
// like, every function seems to take and return nothing.
func (f *Function) Typed() bool {
	if f.borrowed || f.Language == Assembly {
		return false
	} else if f.Language == Go || len(f.Params()) > 0 {
		return true
	}
	describesTypes := func(a *abbrev) bool {
		return (a.tag == dwarf.TagSubprogram || a.tag == dwarf.TagVariable) && (a.has(dwarf.AttrType) || a.has(dwarf.AttrPrototyped)) ||
			a.tag == dwarf.TagBaseType
	}
	for _, u := range [...]*unit{f.entry.declaration().unit, f.entry.unit} {
		for range u.entries(describesTypes) {
			return true
		}
	}
	return false
}
