package fetch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// symbol evaluates @NAME[@FILE][+OFFSET].
func (f *frame) symbol(v *probespec.Symbol, typed bool) (lang.Object, error) {
	reading, symbols := f.findSymbols(v.Name)
	if !slices.ContainsFunc(symbols, func(s elfsym.Symbol) bool { return !s.Undefined }) || f.ELF.Stripped() {
		// A debug file brings the statics with it.
		if _, err := f.DWARF(); err == nil {
			reading, symbols = f.findSymbols(v.Name)
		}
	}
	if len(symbols) == 0 {
		return lang.Object{}, f.noSymbol(v)
	}
	s, err := f.chooseSymbol(symbols, reading.Root, v.File)
	if err != nil {
		return lang.Object{}, err
	}
	o, err := f.symbolObject(s, reading.Root.Span, typed || len(reading.Members) > 0)
	if err != nil {
		return lang.Object{}, err
	}
	if o, err = f.members(o, reading); err != nil || !v.HasOffset {
		return o, err
	}
	return f.offsetInto(o, v, s), nil
}

// findSymbols returns the data symbols of the longest reading that has any.
func (f *frame) findSymbols(name probespec.Name) (probespec.Reading, []elfsym.Symbol) {
	readings := f.readings(name)
	for _, lookup := range []func(string) []elfsym.Symbol{f.ELF.Lookup, f.lookupSourceName} {
		for _, reading := range readings {
			if symbols := slices.DeleteFunc(lookup(reading.Root.Text), lang.IsCode); len(symbols) > 0 {
				return reading, symbols
			}
		}
	}
	return readings[0], nil
}

// lookupSourceName finds the symbols that a compiler renamed: C++ and Rust
// mangle them, and C compilers number a function's statics.
func (f *frame) lookupSourceName(name string) []elfsym.Symbol {
	near := slices.DeleteFunc(f.ELF.Containing(name[strings.LastIndexByte(name, ':')+1:]), lang.IsCode)
	exact := slices.DeleteFunc(slices.Clone(near), func(s elfsym.Symbol) bool { return sourceName(s.Name) != name })
	if len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(near, func(s elfsym.Symbol) bool {
		source := sourceName(s.Name)
		return !strings.HasSuffix(source, "::"+name) || strings.Contains(source, " for ")
	})
}

var (
	compilerSuffix = regexp.MustCompile(`(\.lto_priv|\.llvm)?\.\d+$`)
	nameNoise      = regexp.MustCompile(`::h[0-9a-f]{16}$|\[abi:\w+\]|\(anonymous namespace\)::`)
)

func sourceName(linked string) string {
	const maxLengthLog2 = 14
	name := demangle.Filter(compilerSuffix.ReplaceAllString(linked, ""), demangle.MaxLength(maxLengthLog2))
	return nameNoise.ReplaceAllString(name, "")
}

// chooseSymbol picks the one of several namesakes that the spec means.
func (f *frame) chooseSymbol(symbols []elfsym.Symbol, name, file probespec.Name) (elfsym.Symbol, error) {
	chosen := elfsym.Select(symbols, file.Text)
	if len(chosen) == 0 {
		chosen = slices.DeleteFunc(elfsym.Select(symbols, ""), func(s elfsym.Symbol) bool {
			v := f.declared(s)
			return v == nil || !inFile(v, file.Text)
		})
	}
	if len(chosen) == 0 {
		return elfsym.Symbol{}, f.errorf(file.Span, "%s has no %s in %q", f.Name, name.Text, file.Text).
			Hint("it has %s", f.spellings(symbols))
	}
	if len(chosen) == 1 {
		return chosen[0], nil
	}
	// A global has no file in the symbol table, so the bare name must mean it.
	statics := slices.DeleteFunc(slices.Clone(chosen), func(s elfsym.Symbol) bool { return !s.Local })
	if global := slices.IndexFunc(chosen, func(s elfsym.Symbol) bool { return !s.Local }); len(statics) == len(chosen)-1 {
		f.note("@%s is the global of that name; there is also %s", name.Text, f.spellings(statics))
		return chosen[global], nil
	}
	return elfsym.Symbol{}, f.errorf(name.Span, "%s has %d data symbols called %q", f.Name, len(chosen), name.Text).
		Hint("choose one: %s", f.spellings(chosen))
}

// spellings lists symbols as a spec would tell them apart.
func (f *frame) spellings(symbols []elfsym.Symbol) string {
	var names []string
	for _, s := range symbols {
		if s.File == "" && s.Version == "" {
			if v := f.declared(s); v != nil {
				s.File = baseName(v.UnitName())
			}
		}
		names = append(names, "@"+strings.Replace(s.Qualified(), "@@", "@", 1))
	}
	return listed(names)
}

func (f *frame) noSymbol(v *probespec.Symbol) error {
	name := v.Name.Text
	err := f.errorf(v.Name.Span, "%s has no data symbol %q", f.Name, name)
	if len(f.ELF.Lookup(name)) > 0 {
		err.Msg = name + " is a function, not a data symbol"
		return err.Hint("a function goes first in the spec, as the place to probe")
	}
	if scope := f.Scope(); scope != nil && scope.Lookup(v.Name.Readings()[len(v.Name.Readings())-1].Root.Text) != nil {
		return err.Hint("there is a variable of that name: write %s, without the @", name)
	}
	err.Suggest("@", name, f.dataNames(strings.Contains(name, "::")))
	if _, why := f.DWARF(); f.ELF.Stripped() && why != nil {
		err.Hint("it is stripped, so only exported symbols are left (%v); install its debug package, or give --debug-dir", why)
	}
	return err
}

func (f *frame) dataNames(demangled bool) []string {
	var names []string
	for _, s := range f.ELF.Symbols() {
		switch {
		case s.Kind != elfsym.Object && s.Kind != elfsym.TLS:
		case demangled:
			names = append(names, sourceName(s.Name))
		default:
			names = append(names, s.Name)
		}
	}
	return names
}

// symbolObject returns a symbol's contents, with its type if typed and known.
func (f *frame) symbolObject(s elfsym.Symbol, at probespec.Span, typed bool) (lang.Object, error) {
	if !s.Undefined && s.Kind != elfsym.TLS && f.ELF.Segment(s.Addr) == nil {
		return lang.Object{}, f.errorf(at, "%s is only a number to the linker (%#x), and has no contents in memory", s.Name, s.Addr)
	}
	loc, err := f.ELF.Locate(s)
	o := f.Located(s.Name, loc, err)
	if typed {
		if v := f.declared(s); v != nil && v.Type.Kind != debuginfo.Void {
			o.Type = v.Type
			return o, nil
		}
	}
	o.Symbol, o.Format, o.Raw = &s, ir.Signed, true
	if lang.IsScalarSize(int64(s.Size)) {
		o.Size = int64(s.Size)
	}
	return o, nil
}

// declared returns what DWARF knows of a symbol, or nil.
func (f *frame) declared(s elfsym.Symbol) *debuginfo.Variable {
	data, err := f.DWARF()
	if err != nil {
		return nil
	}
	var v *debuginfo.Variable
	if !s.Undefined && s.Kind != elfsym.TLS {
		v, err = data.GlobalAt(s.Addr, s.Name)
		// An empty variable can share its address with the next, and a compiler
		// may shrink or split a static: then the type is not the symbol's.
		if v != nil && (v.Static().Kind != debuginfo.Memory || s.Size != 0 && v.Type.Size() > int64(s.Size) || v.Type.Size() == 0 && s.Size != 0) {
			return nil
		}
	}
	if v == nil && err == nil && (!s.Local || s.Kind == elfsym.TLS) {
		v, err = declaredByName(data, s)
	}
	if err != nil {
		f.note("%v", err)
	}
	return v
}

func declaredByName(data *debuginfo.Data, s elfsym.Symbol) (*debuginfo.Variable, error) {
	globals, err := data.Globals(s.Name)
	for _, v := range globals {
		loc := v.Static()
		if v.Declaration() && (v.Name == s.Name || v.LinkageName == s.Name) ||
			loc.Kind == debuginfo.ThreadLocal && s.Kind == elfsym.TLS && loc.Offset == s.Addr {
			return v, nil
		}
	}
	return nil, err
}

// offsetInto evaluates the +OFFSET of a symbol.
func (f *frame) offsetInto(o lang.Object, v *probespec.Symbol, s elfsym.Symbol) lang.Object {
	if s.Size != 0 && (v.Offset < 0 || uint64(v.Offset) >= s.Size) {
		f.note("%s is outside %s, which has %d bytes", v, s.Name, s.Size)
	}
	out := rawMemory(o.Place)
	if addr, ok := o.Address(1); ok {
		out.Place = lang.Pointee(ir.Offset(addr, v.Offset), "")
	}
	out.Hint, out.Format = o.Hint, ir.Signed
	// The symbol is kept so that the type is asked for unless it is known.
	if out.Symbol = &s; o.Type != nil {
		out.Type = f.typeAt(o.Type, v.Offset)
	}
	return out
}

// typeAt returns the type of the scalar or text that starts offset bytes into
// t, or nil.
func (f *frame) typeAt(t *debuginfo.Type, offset int64) *debuginfo.Type {
	for range lang.MaxNesting {
		u := t.Underlying()
		switch {
		case offset < 0 || offset >= f.SizeOf(t) || u.Kind == debuginfo.Union || u.Variants() != nil:
			return nil
		case offset == 0 && (u.Kind != debuginfo.Array && u.Kind != debuginfo.Struct || isText(u)):
			return t
		case u.Kind == debuginfo.Array && u.Elem().Size() > 0:
			t, offset = u.Elem(), offset%u.Elem().Size()
		default:
			members := u.Members()
			i := slices.IndexFunc(members, func(m debuginfo.Member) bool {
				return !m.Static && !m.Virtual && m.BitSize == 0 && m.BitOffset/8 <= offset && offset < m.BitOffset/8+f.SizeOf(m.Type)
			})
			if i < 0 {
				return nil
			}
			t, offset = members[i].Type, offset-members[i].BitOffset/8
		}
	}
	return nil
}
