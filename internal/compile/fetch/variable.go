package fetch

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/probespec"
)

// variable evaluates a plain name, and the members after its dots.
func (f *frame) variable(v *probespec.Variable) (lang.Object, error) {
	data, err := f.DWARF()
	if err != nil {
		return lang.Object{}, absentError{f.noVariable(v, v.Name)}
	}
	readings := f.readings(v.Name)
	for _, reading := range readings {
		// A search of all the DWARF for "s.len" would be slow, and in vain.
		last := len(reading.Members) == len(readings)-1
		if !last && !slices.ContainsFunc(f.ELF.Lookup(reading.Root.Text), isData) {
			continue
		}
		o, found, err := f.lookup(data, reading.Root, v.File)
		if err != nil {
			return lang.Object{}, err
		}
		if found {
			return f.members(o, reading)
		}
	}
	return lang.Object{}, absentError{f.noVariable(v, readings[len(readings)-1].Root)}
}

// readings returns the ways to part a dotted name into a variable and its members,
// with the variables of Go spelt as they are linked.
func (f *frame) readings(name probespec.Name) []probespec.Reading {
	readings := name.Readings()
	for i, r := range readings {
		if linked := golang.Linked(r.Root.Text); linked != r.Root.Text && len(f.ELF.Lookup(linked)) > 0 {
			readings[i].Root.Text = linked
		}
	}
	return readings
}

func isData(s elfsym.Symbol) bool { return s.Kind == elfsym.Object || s.Kind == elfsym.TLS }

// lookup finds a name as the compiler would have, and failing that among the
// globals of other units and the symbols.
func (f *frame) lookup(data *debuginfo.Data, name, file probespec.Name) (o lang.Object, found bool, err error) {
	if f.Scope() != nil && file.Text == "" {
		if o, found = f.inScope(name.Text); found {
			return o, true, nil
		}
	}
	globals, err := globalsNamed(data, name.Text, file.Text)
	switch {
	case err != nil:
		return lang.Object{}, false, err
	case len(globals) == 1:
		return f.Global(globals[0]), true, nil
	case len(globals) > 1:
		var names []string
		for _, v := range globals {
			names = append(names, v.Name+"@"+baseName(v.UnitName()))
		}
		return lang.Object{}, false, f.errorf(name.Span, "%s has %d variables called %q", f.Name, len(globals), name.Text).
			Hint("choose one: %s", listed(names))
	}
	symbols := slices.DeleteFunc(f.ELF.Lookup(name.Text), lang.IsCode)
	if symbols = elfsym.Select(symbols, file.Text); len(symbols) != 1 || f.Scope() == nil || symbols[0].Kind == elfsym.Label {
		return lang.Object{}, false, nil
	}
	o, err = f.symbolObject(symbols[0], name.Span, true)
	return o, true, err
}

// inScope finds a local, a member of *this, or a global of the site's unit.
func (f *frame) inScope(name string) (lang.Object, bool) {
	scope := f.Scope()
	if v := scope.Local(name); v != nil {
		return f.local(v), true
	}
	if o, ok := f.Of(scope.Func.Language).Implicit(f.Frame, name, f.local); ok {
		return o, true
	}
	if v := scope.Lookup(name); v != nil {
		return f.Global(v), true
	}
	return lang.Object{}, false
}

// local returns a variable of the function.
func (f *frame) local(v *debuginfo.Variable) lang.Object {
	switch {
	case isStatic(v):
		return f.Global(v)
	case f.IsReturn() && v.Result:
		return f.namedResult(v)
	case f.IsReturn() && v.Param && f.start != nil:
		o := f.start.local(v)
		o.AtEntry = true
		return o
	case f.IsReturn():
		return lang.Object{
			Place: lang.Place{Location: lang.Nowhere("a local does not outlive its function")}, Type: v.Type,
			Hint: fmt.Sprintf("probe the line that returns; %s shows the lines", f.Command("lines", f.functionPoint())),
		}
	}
	return lang.Object{Place: lang.Place{Location: f.Of(v.Language).Locate(f.Frame, v)}, Type: v.Type, Variable: v}
}

// isStatic reports whether v has one place for the life of the program.
func isStatic(v *debuginfo.Variable) bool {
	if v.Param {
		return false
	}
	loc := v.Static()
	return v.Declaration() || loc.Kind == debuginfo.ThreadLocal || loc.Kind == debuginfo.Memory && loc.X.Op == ir.OpAddr
}

// globalsNamed returns the variables of any unit that name may mean, best first.
func globalsNamed(data *debuginfo.Data, name, file string) ([]*debuginfo.Variable, error) {
	globals, err := data.Globals(name)
	if file != "" {
		globals = slices.DeleteFunc(slices.Clone(globals), func(v *debuginfo.Variable) bool { return !inFile(v, file) })
	}
	globals = prefer(globals, func(v *debuginfo.Variable) bool { return v.Name == name })
	return prefer(globals, func(v *debuginfo.Variable) bool { return v.External }), err
}

// prefer returns the variables that pass, or all of them if none does.
func prefer(all []*debuginfo.Variable, pass func(*debuginfo.Variable) bool) []*debuginfo.Variable {
	if !slices.ContainsFunc(all, pass) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(v *debuginfo.Variable) bool { return !pass(v) })
}

func inFile(v *debuginfo.Variable, file string) bool {
	suffix := "/" + strings.TrimPrefix(path.Clean(file), "/")
	return strings.HasSuffix("/"+v.UnitName(), suffix) || strings.HasSuffix("/"+v.Decl().File, suffix)
}

func baseName(file string) string { return file[strings.LastIndexByte(file, '/')+1:] }

func (f *frame) noVariable(v *probespec.Variable, name probespec.Name) error {
	if _, err := f.DWARF(); err == nil && f.Addr == lang.NoCode {
		return f.noGlobal(v, name)
	}
	scope := f.Scope()
	if scope == nil {
		err := f.needsDWARF(v)
		if _, symbols := f.findSymbols(v.Name); len(symbols) > 0 {
			err.Hints = slices.Insert(err.Hints, 0, "did you mean the data symbol @"+v.Name.String()+"?")
		}
		return err
	}
	var names []string
	for _, local := range f.Scope().Variables() {
		if isSourceVariable(local) {
			names = append(names, local.Name)
		}
	}
	candidates := slices.Clone(names)
	for _, global := range scope.UnitGlobals() {
		candidates = append(candidates, global.Name, global.Name[strings.LastIndexAny(global.Name, ".:")+1:])
	}
	err := f.errorf(name.Span, "there is no variable %q at %s", name.Text, f.Where())
	if v.File.Text != "" {
		err.Msg = "there is no global " + name.String() + " in " + v.File.String()
	}
	switch call, _, isCall := strings.Cut(name.Text, "("); {
	case strings.HasPrefix(name.Text, "~"):
		err.Hint("to flip the bits, write (^%s)", name.Text[1:])
	case isCall && call != "" && strings.HasSuffix(name.Text, ")"):
		err.Hint("the only functions are len, contains and ends_with; a cast is written (TYPE)(x)")
	default:
		err.Suggest("", name.Text, candidates)
	}
	if lines := f.linesWith(name.Text); len(lines) > 0 && v.File.Text == "" {
		err.Hint("it is in scope at %s", listed(lines))
	}
	if len(names) > 0 {
		err.Hint("in scope: %s", listed(names))
	}
	return err
}

// functionPoint spells the function that a return probe is on.
func (f *frame) functionPoint() string {
	point := probespec.Point{Name: f.spec.Point.Name, File: f.spec.Point.File}
	if f.Globbed || f.spec.Point.Kind == probespec.AtAddress {
		point = probespec.Point{Name: probespec.Name{Text: f.Symbol, Quoted: true}}
	}
	return point.String()
}

// isSourceVariable passes over what the compiler declared for its own use.
func isSourceVariable(v *debuginfo.Variable) bool {
	name := v.Name
	return name != "" && name != "_" && !strings.ContainsAny(name[:1], "~.#") && (!v.Artificial || v.Captured || name == "this")
}

// group returns the values that $params, $locals or $vars stands for.
func (f *frame) group(v *probespec.Builtin) ([]probespec.Value, error) {
	if v.Name == probespec.BuiltinResults {
		return f.results(v)
	}
	var values []probespec.Value
	if f.USDT != nil && v.Name != probespec.BuiltinLocals {
		for i := range splitOperands(f.USDT.Args) {
			values = append(values, &probespec.Builtin{Span: v.Span, Name: probespec.BuiltinArg, N: i + 1, Numbered: true})
		}
		return values, nil
	}
	if f.Scope() == nil {
		return nil, f.needsDWARF(v)
	}
	if f.IsReturn() && v.Name == probespec.BuiltinLocals {
		return nil, f.errorf(v.Span, "locals do not outlive their function").Hint("probe the line that returns, or use $params")
	}
	for _, local := range f.Scope().Variables() {
		isParam := local.Param && !local.Result
		wanted := isParam && v.Name != probespec.BuiltinLocals ||
			!isParam && v.Name != probespec.BuiltinParams && (!f.IsReturn() || local.Result)
		if wanted && isSourceVariable(local) {
			name := probespec.Name{Span: v.Span, Text: local.Name, Quoted: true}
			values = append(values, &probespec.Variable{Span: v.Span, Name: name})
		}
	}
	return values, nil
}

// results returns what $results stands for: Go's named results, and otherwise $retvalN.
func (f *frame) results(v *probespec.Builtin) ([]probespec.Value, error) {
	if !f.IsReturn() {
		return nil, f.needsReturn(v)
	} else if f.Scope() == nil {
		return nil, f.needsDWARF(v)
	}
	var values []probespec.Value
	slots := f.Call().Results
	for i, slot := range slots {
		var result probespec.Value = &probespec.Builtin{Span: v.Span, Name: probespec.BuiltinRetval, N: i + 1, Numbered: true}
		if slot.Variable != nil && isSourceVariable(slot.Variable) {
			result = &probespec.Variable{Span: v.Span, Name: probespec.Name{Span: v.Span, Text: slot.Variable.Name, Quoted: true}}
		} else if len(slots) == 1 {
			result = &probespec.Builtin{Span: v.Span, Name: probespec.BuiltinRetval}
		}
		values = append(values, result)
	}
	return values, nil
}
