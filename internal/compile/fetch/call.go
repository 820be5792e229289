package fetch

import (
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

const notAtEntry = "arguments are only known at a function's entry"

// argumentWord returns the nth integer register or, after those, stack word.
func (f *frame) argumentWord(n int) debuginfo.Location {
	c := f.Convention()
	if n <= len(c.Args) {
		return lang.ValueOf(ir.Reg(c.Args[n-1]))
	}
	return f.OnStack(int64(n-1-len(c.Args)) * f.WordSize())
}

// argument evaluates $argN.
func (f *frame) argument(v *probespec.Builtin) (lang.Object, error) {
	if f.start != nil {
		o, err := f.start.argument(v)
		o.AtEntry = true
		return o, err
	}
	if f.Kind != Entry && f.Kind != Body && !f.startsInlinedCopy() {
		return lang.Object{}, f.errorf(v.Span, "%s is only known at a function's entry", v).
			Hint("name the variable or a register instead; %s shows what can be read here", f.Command("vars", f.spec.Point.String()))
	}
	word := f.argumentWord(v.N)
	param := f.paramIn(word)
	switch direct := f.Kind == Entry && !f.Convention().OwnArgs; {
	case param != nil && f.Lang().Withheld(f.Frame, param.Variable):
		return f.local(param.Variable), nil
	case direct && param != nil:
		return lang.Object{Place: lang.Place{Location: word}, Type: param.Type}, nil
	case direct && word.Kind == debuginfo.Memory:
		return lang.Number(word, ir.Hex, 0), nil
	case direct:
		return lang.Number(word, ir.Hex, f.Arch.PtrSize), nil
	case param != nil:
		return f.local(param.Variable), nil
	case f.Kind == Entry:
		o := lang.Number(lang.Nowhere(lang.OwnRules), ir.Hex, 0)
		o.Hint = "with debug info, name the parameter; without, name its register or $stackN"
		return o, nil
	default:
		return lang.Number(lang.Nowhere(notAtEntry), ir.Hex, 0), nil
	}
}

func (f *frame) startsInlinedCopy() bool {
	return f.Kind == Inside && f.Func != nil && f.Func.Inlined() && (f.Addr == f.Func.Entry || f.Addr == f.Func.BodyStart())
}

// paramIn returns the integer or pointer parameter that arrives in word, or nil.
func (f *frame) paramIn(word debuginfo.Location) *lang.Slot {
	if f.Scope() == nil {
		return nil
	}
	params := f.Call().Params
	i := slices.IndexFunc(params, func(s lang.Slot) bool {
		return s.Variable != nil && lang.IsInteger(s.Type.Underlying()) && lang.Describe(s.Location) == lang.Describe(word)
	})
	if i < 0 {
		return nil
	}
	return &params[i]
}

// result evaluates $retval and $retvalN.
func (f *frame) result(v *probespec.Builtin) (lang.Object, error) {
	if !f.IsReturn() {
		return lang.Object{}, f.needsReturn(v)
	}
	n, registers := max(v.N, 1), f.Convention().Results
	hint := ""
	if len(registers) > 0 {
		hint = fmt.Sprintf("%%%s reads the result register, whatever it holds", registers[0])
	}
	if f.Convention().OwnResults {
		return lang.Object{Place: lang.Place{Location: lang.Nowhere(lang.OwnRules)}, Hint: hint}, nil
	}
	if f.ResultDropped {
		return lang.Object{Place: lang.Place{Location: lang.Nowhere("no caller reads it, so the compiler may not have set it")}, Hint: hint}, nil
	}
	if f.Scope() == nil {
		if n > len(registers) {
			return lang.Object{}, f.needsDWARF(v)
		}
		return lang.Number(lang.ValueOf(ir.Reg(registers[n-1])), ir.Hex, f.Arch.PtrSize), nil
	}
	results := f.Call().Results
	switch {
	case len(results) == 0:
		return lang.Object{Place: lang.Place{Location: lang.Nowhere("it returns nothing")}, Hint: hint}, nil
	case n > len(results):
		return lang.Object{}, f.errorf(v.Span, "%s has no result %d: it returns %d", f.Where(), n, len(results))
	case len(results) > 1 && !v.Numbered:
		f.note("%s has %d results: $retval is the first, and $retval2 the next", f.Where(), len(results))
	}
	o := lang.Object{Place: lang.Place{Location: results[n-1].Location}, Type: results[n-1].Type}
	o.Hint = "probe the line that returns, or the caller's next line, and name the variable that holds it"
	return o, nil
}

// namedResult returns one of Go's named results at a return.
func (f *frame) namedResult(v *debuginfo.Variable) lang.Object {
	for _, s := range f.Call().Results {
		if s.Variable != nil && s.Variable.Name == v.Name {
			return lang.Object{Place: lang.Place{Location: s.Location}, Type: s.Type}
		}
	}
	return lang.Object{Place: lang.Place{Location: lang.Nowhere(lang.NotPlaced)}, Type: v.Type}
}
