package cpp

import (
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// anyBase reports whether t or a class that it derives from passes a test.
func anyBase(t *debuginfo.Type, depth int, test func(*debuginfo.Type) bool) bool {
	return test(t.Underlying()) || depth < lang.MaxNesting &&
		slices.ContainsFunc(t.Underlying().Members(), func(m debuginfo.Member) bool { return m.Base && anyBase(m.Type, depth+1, test) })
}

func hasVtable(t *debuginfo.Type) bool {
	return slices.ContainsFunc(t.Members(), func(m debuginfo.Member) bool { return strings.HasPrefix(m.Name, "_vptr") })
}

// actual shows an object of a class with a vtable as the class that it really
// is of, or returns nil. By the Itanium ABI, an object starts with a pointer into
// its class's vtable, and two words before that is the way to the whole object.
func actual(f *lang.Frame, t *debuginfo.Type) func(lang.DeepShaper) ir.Value {
	if !anyBase(t, 0, hasVtable) {
		return nil
	}
	return func(sh lang.DeepShaper) ir.Value {
		word, self := f.Arch.PtrSize, ir.Var(0)
		vptr := ir.Load(self, word)
		whole := ir.Apply(ir.OpAdd, self, ir.Bits(ir.Load(ir.Offset(vptr, -2*f.WordSize()), word), 0, 8*word, true))
		choice := ir.Value{Kind: ir.Choice, X: ir.Apply(ir.OpSub, vptr, ir.Addr(0)), Size: word}
		for _, vtable := range f.ELF.Containing("_ZTV") {
			name, class := classOf(f, vtable)
			if class == nil || !anyBase(class, 0, func(base *debuginfo.Type) bool { return base.Name == t.Name }) {
				continue
			}
			option := ir.Field{Value: sh.Object(self, t, 0)}
			if class.Name != t.Name {
				option.Value = lang.Dynamic(ir.Literal(name), sh.Object(whole, class, 0))
			}
			// With no virtual function, the pointer is just past the table's end.
			for at := 2 * uint64(word); at <= vtable.Size; at += uint64(word) {
				option.Match = append(option.Match, vtable.Addr+at)
			}
			choice.Fields = append(choice.Fields, option)
		}
		unknown := lang.Dynamic(lang.Unavailable("this file does not describe its class"), sh.Object(self, t, 0))
		choice.Fields = append(choice.Fields, ir.Field{Value: unknown})
		return choice
	}
}

// classOf returns the class that a vtable is for, or nil. A compiler spells a
// name otherwise in DWARF, and two files may each have a class of one name, so
// the surest way there is the this of a function in the table.
func classOf(f *lang.Frame, vtable elfsym.Symbol) (name string, _ *debuginfo.Type) {
	name, isVtable := strings.CutPrefix(demangle.Filter(vtable.Name), "vtable for ")
	data, err := f.DWARF()
	if !isVtable || err != nil {
		return "", nil
	}
	// What is not found is marked at each hit, so no error matters here.
	for at := 2 * uint64(f.WordSize()); at < vtable.Size; at += uint64(f.WordSize()) {
		code, _ := f.ELF.Pointer(vtable.Addr + at)
		symbols := f.ELF.SymbolsAt(code)
		foreign := func(s elfsym.Symbol) bool { return !strings.HasPrefix(demangle.Filter(s.Name), name+"::") }
		if len(symbols) == 0 || slices.ContainsFunc(symbols, foreign) {
			continue
		}
		if fn, _ := data.FunctionAt(code); fn != nil && len(fn.Outermost().Params()) > 0 {
			if class := fn.Outermost().Params()[0].Type.Underlying().Elem().Underlying(); !class.Incomplete() {
				return name, class
			}
		}
	}
	if class, _ := data.TypeNamed(name); class != nil && class.Name == name && !class.Incomplete() && len(f.ELF.Lookup(vtable.Name)) == 1 {
		return name, class
	}
	return "", nil
}
