package fetch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Causes of a value that a calling convention puts out of reach.
const (
	inVector   = "in a floating-point register"
	ownRules   = "the compiler changed this function's calling convention"
	notPlaced  = "its place in the calling convention is not known"
	notAtEntry = "arguments are only known at a function's entry"
)

// callLayout is where the calling convention puts a function's parameters at
// its entry, and its results at a return.
type callLayout struct {
	params, results []slot
}

// slot is one parameter or result.
type slot struct {
	// variable is nil for C's result and for a hidden parameter.
	variable *debuginfo.Variable
	typ      *debuginfo.Type
	loc      debuginfo.Location
}

// find returns where a parameter arrives, if that is known.
func (c *callLayout) find(v *debuginfo.Variable) (debuginfo.Location, bool) {
	for _, s := range c.params {
		if s.variable != nil && s.variable.Name == v.Name {
			return s.loc, s.loc.Cause != notPlaced
		}
	}
	return debuginfo.Location{}, false
}

func (f *frame) convention() arch.Convention {
	switch {
	case f.Language != debuginfo.Go:
		return f.arch.C
	case f.StackABI:
		return arch.Convention{StackArgs: f.arch.Go.StackArgs}
	default:
		return f.arch.Go
	}
}

// call lays out the site's function, which DWARF must describe.
func (f *frame) call() *callLayout {
	if f.layout != nil {
		return f.layout
	}
	switch fn := f.scope().Func; fn.Language {
	case debuginfo.Go:
		f.layout = f.goLayout(fn)
	case debuginfo.Rust:
		f.layout = f.rustLayout(fn)
	default:
		f.layout = f.cLayout(fn)
	}
	return f.layout
}

var (
	// A clone loses or changes parameters, and these two sorts may lose the result.
	cloneSuffix      = regexp.MustCompile(`\.(isra|constprop|part|specialized|argprom|argelim)\b`)
	resultlessSuffix = regexp.MustCompile(`\.(isra|part|retelim)\b`)
)

// isPrivate reports whether only this file can call the function, which leaves
// a compiler free to change its convention.
func (f *frame) isPrivate() bool {
	s, ok := f.ELF.SymbolAt(f.Addr)
	return ok && s.Local
}

// followsConvention reports whether the arguments are where callers in other
// files would put them. On i386, an optimiser passes a static's in registers.
func (f *frame) followsConvention() bool {
	if f.Language == debuginfo.Go {
		return true
	}
	scope := f.scope()
	if scope != nil && scope.Func.CustomConvention || cloneSuffix.MatchString(f.Symbol) {
		return false
	}
	return f.Arch != ir.I386 || !f.isPrivate() || f.isUnoptimised()
}

func (f *frame) isUnoptimised() bool {
	scope := f.scope()
	return scope != nil && scope.Func.BodyStart() != scope.Func.Entry
}

// argumentWord returns the nth integer register or, after those, stack word.
func (f *frame) argumentWord(n int) debuginfo.Location {
	c := f.convention()
	if n <= len(c.Args) {
		return valueOf(ir.Reg(c.Args[n-1]))
	}
	return f.onStack(int64(n-1-len(c.Args)) * f.wordSize())
}

// onStack is an offset into the arguments on the stack, at the entry or at a
// return instruction.
func (f *frame) onStack(offset int64) debuginfo.Location {
	return memoryAt(ir.Offset(ir.Reg(f.arch.SP), f.convention().StackArgs+offset))
}

// argument evaluates $argN.
func (f *frame) argument(v *probespec.Builtin) (object, error) {
	if f.start != nil {
		o, err := f.start.argument(v)
		o.atEntry = true
		return o, err
	}
	if f.Kind != Entry && f.Kind != Body && !f.startsInlinedCopy() {
		return object{}, f.errorf(v.Span, "%s is only known at a function's entry", v).
			Hint("name the variable or a register instead; 'goprobe vars' shows what can be read here")
	}
	word := f.argumentWord(v.N)
	param := f.paramIn(word)
	switch direct := f.Kind == Entry && f.followsConvention(); {
	case param != nil && f.mayBeWithheld(param.variable):
		return f.local(param.variable), nil
	case direct && param != nil:
		return object{place: place{Location: word}, typ: param.typ}, nil
	case direct && word.Kind == debuginfo.Memory:
		return number(word, ir.Hex, 0), nil
	case direct:
		return number(word, ir.Hex, f.arch.PtrSize), nil
	case param != nil:
		return f.local(param.variable), nil
	case f.Kind == Entry:
		o := number(nowhere(ownRules), ir.Hex, 0)
		o.hint = "with debug info, name the parameter; without, name its register or $stackN"
		return o, nil
	default:
		return number(nowhere(notAtEntry), ir.Hex, 0), nil
	}
}

// mayBeWithheld reports whether callers may not pass a parameter at all, as
// LLVM's do not when the function has no use for it.
func (f *frame) mayBeWithheld(v *debuginfo.Variable) bool {
	return f.Language != debuginfo.Go && !f.builtByGCC() && f.scope().Locate(v).Cause == ir.OptimizedOut
}

// behindSlot returns where v is, given a slot among the arguments on the stack
// that holds either v or a pointer to it.
func (f *frame) behindSlot(v *debuginfo.Variable, slot debuginfo.Location) debuginfo.Location {
	if v.Language != debuginfo.Rust {
		if how, _ := f.classify(v.Type); how == byPointer {
			return memoryAt(ir.Load(slot.X, f.arch.PtrSize))
		}
		return slot
	}
	// Rust passes a pointer where extern "C" passes the value, and nothing says
	// which this is. Any other variable there may be a part of such a parameter.
	t := v.Type.Underlying()
	if v.Param && !f.scope().Func.Inlined() && (t.Size() <= f.wordSize() || isInteger(t) || t.Kind == debuginfo.Float) {
		return slot
	}
	return nowhere("the debug info does not say whether its stack slot holds it or a pointer to it")
}

func (f *frame) builtByGCC() bool { return strings.HasPrefix(f.scope().Func.Producer(), "GNU") }

func (f *frame) startsInlinedCopy() bool {
	return f.Kind == Inside && f.Func != nil && f.Func.Inlined() && f.Addr == f.Func.Entry
}

// paramIn returns the integer or pointer parameter that arrives in word, or nil.
func (f *frame) paramIn(word debuginfo.Location) *slot {
	if f.scope() == nil {
		return nil
	}
	params := f.call().params
	i := slices.IndexFunc(params, func(s slot) bool {
		return s.variable != nil && isInteger(s.typ.Underlying()) && describe(s.loc) == describe(word)
	})
	if i < 0 {
		return nil
	}
	return &params[i]
}

// result evaluates $retval and $retvalN.
func (f *frame) result(v *probespec.Builtin) (object, error) {
	if !f.isReturn() {
		return object{}, f.needsReturn(v)
	}
	n, registers := max(v.N, 1), f.convention().Results
	hint := ""
	if len(registers) > 0 {
		hint = fmt.Sprintf("%%%s reads the result register, whatever it holds", registers[0])
	}
	if scope := f.scope(); resultlessSuffix.MatchString(f.Symbol) || scope != nil && scope.Func.CustomConvention {
		return object{place: place{Location: nowhere(ownRules)}, hint: hint}, nil
	}
	if f.ResultDropped {
		return object{place: place{Location: nowhere("no caller reads it, so the compiler may not have set it")}, hint: hint}, nil
	}
	if f.scope() == nil {
		if n > len(registers) {
			return object{}, f.needsDWARF(v)
		}
		return number(valueOf(ir.Reg(registers[n-1])), ir.Hex, f.arch.PtrSize), nil
	}
	results := f.call().results
	switch {
	case len(results) == 0:
		return object{place: place{Location: nowhere("it returns nothing")}, hint: hint}, nil
	case n > len(results):
		return object{}, f.errorf(v.Span, "%s has no result %d: it returns %d", f.where(), n, len(results))
	case len(results) > 1 && !v.Numbered:
		f.note("%s has %d results: $retval is the first, and $retval2 the next", f.where(), len(results))
	}
	o := object{place: place{Location: results[n-1].loc}, typ: results[n-1].typ}
	o.hint = "probe the line that returns, or the caller's next line, and name the variable that holds it"
	return o, nil
}

// namedResult returns one of Go's named results at a return.
func (f *frame) namedResult(v *debuginfo.Variable) object {
	for _, s := range f.call().results {
		if s.variable != nil && s.variable.Name == v.Name {
			return object{place: place{Location: s.loc}, typ: s.typ}
		}
	}
	return object{place: place{Location: nowhere(notPlaced)}, typ: v.Type}
}

// allocator hands out the registers and the stack of one call.
type allocator struct {
	*frame
	ints   []string
	floats int
	stack  int64
}

func (f *frame) argAllocator() *allocator {
	c := f.convention()
	return &allocator{frame: f, ints: c.Args, floats: c.FloatArgs}
}

// inRegisters gives each leaf a register, if there are enough for all.
func (a *allocator) inRegisters(leaves []leaf) (debuginfo.Location, bool) {
	floats := 0
	for _, l := range leaves {
		if l.isFloat() {
			floats++
		}
	}
	if floats > a.floats || len(leaves)-floats > len(a.ints) {
		return debuginfo.Location{}, false
	}
	a.floats -= floats
	return scatter(leaves, func(i int) debuginfo.Location {
		if leaves[i].isFloat() {
			return nowhere(inVector)
		}
		name := a.ints[0]
		a.ints = a.ints[1:]
		return valueOf(ir.Reg(name))
	}), true
}

func (a *allocator) push(size, align int64) debuginfo.Location {
	at := roundUp(a.stack, align)
	a.stack = at + size
	return a.onStack(at)
}

// pointer passes one word, and returns the memory that it points to.
func (a *allocator) pointer() debuginfo.Location {
	word, ok := a.inRegisters(integerWords(a.wordSize(), a.wordSize()))
	if !ok {
		return memoryAt(ir.Load(a.push(a.wordSize(), a.wordSize()).X, a.arch.PtrSize))
	}
	return memoryAt(word.X)
}

var integerWord = &debuginfo.Type{Kind: debuginfo.Uint}

// integerWords cuts size bytes into leaves of a register each.
func integerWords(size, word int64) []leaf {
	var words []leaf
	for offset := int64(0); offset < size; offset += word {
		words = append(words, leaf{offset: offset, size: word, typ: integerWord})
	}
	return words
}
