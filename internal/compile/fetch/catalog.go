package fetch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// Class says what sort of value a Variable is.
type Class string

// The classes of Variable.
const (
	Param  Class = "param"
	Local  Class = "local"
	Result Class = "result"
	Global Class = "global"
)

// Variable is a value that a spec can name at a site.
type Variable struct {
	// Name is spelt as a spec takes it.
	Name  string
	Class Class
	// Type is spelt as the source does, or as a spec does where there is no DWARF.
	Type string
	// Where is the variable's place or, unless Readable, why it has none.
	Where    string
	Readable bool
	// Ranges are the addresses at which a parameter or a local has a place.
	Ranges []debuginfo.Range
}

// Variables lists what can be read at a site: its parameters and locals, the
// results at a return, the operands of a USDT, and if asked its unit's globals.
// With no DWARF it lists the argument registers and the data symbols.
func (b *Binary) Variables(site Site, globals bool) []Variable {
	f := b.newRequest(&probespec.Spec{}).newFrame(&site)
	var list []Variable
	for _, v := range f.positional() {
		if o, err := f.builtin(v); err == nil {
			class := map[probespec.BuiltinName]Class{probespec.BuiltinArg: Param, probespec.BuiltinRetval: Result}[v.Name]
			list = append(list, f.entry(v.String(), class, o))
		}
	}
	switch described := f.Scope() != nil; {
	case described && globals:
		return slices.Concat(list, f.listLocals(), f.listGlobals())
	case described:
		return append(list, f.listLocals()...)
	case globals:
		return append(list, f.listSymbols()...)
	default:
		return list
	}
}

// Function returns what DWARF says a site is in, or nil.
func (b *Binary) Function(site Site) *debuginfo.Function {
	if scope := b.newRequest(&probespec.Spec{}).newFrame(&site).Scope(); scope != nil {
		return scope.Func
	}
	return nil
}

// positional returns the $argN and $retval that are worth listing.
func (f *frame) positional() []*probespec.Builtin {
	const usualArgs = 6
	args, results := 0, 0
	switch {
	case f.USDT != nil:
		args = len(splitOperands(f.USDT.Args))
	case f.Scope() == nil:
		args, results = usualArgs, 1
	default:
		results = len(f.Call().Results)
	}
	var values []*probespec.Builtin
	for n := range results {
		values = append(values, &probespec.Builtin{Name: probespec.BuiltinRetval, N: n + 1, Numbered: results > 1})
	}
	for n := range args {
		values = append(values, &probespec.Builtin{Name: probespec.BuiltinArg, N: n + 1, Numbered: true})
	}
	return values
}

func (f *frame) listLocals() []Variable {
	var list []Variable
	for _, v := range f.Scope().Variables() {
		class := Local
		switch {
		case !isSourceVariable(v), f.IsReturn() && !v.Param && !isStatic(v):
			continue
		case v.Result:
			class = Result
		case v.Param:
			class = Param
		}
		entry := f.entry(spell(v.Name), class, f.local(v))
		entry.Ranges = f.Scope().LiveRanges(v)
		list = append(list, entry)
	}
	return list
}

func (f *frame) listGlobals() []Variable {
	var list []Variable
	scope := f.Scope()
	for _, v := range scope.UnitGlobals() {
		entry := f.entry(spell(v.Name), Global, f.Global(v))
		if slices.ContainsFunc(scope.Variables(), func(local *debuginfo.Variable) bool { return local.Name == v.Name }) {
			entry.Name += "@" + baseName(v.UnitName())
		}
		// Headers and the compiler bring in much that is not the program's own.
		isNoise := !entry.Readable && v.Declaration() || strings.HasSuffix(v.Name, "{vtable}") ||
			v.Static().Kind != debuginfo.Memory && (strings.HasPrefix(v.Name, "std::") || strings.HasPrefix(v.Name, "__gnu_cxx::"))
		if isSourceVariable(v) && !isNoise {
			list = append(list, entry)
		}
	}
	return list
}

func (f *frame) listSymbols() []Variable {
	var list []Variable
	for _, s := range f.ELF.Symbols() {
		if o, err := f.symbolObject(s, probespec.Span{}, false); isData(s) && s.Size > 0 && !s.OldVersion && err == nil {
			name := "@" + spell(s.Name)
			if s.File != "" && len(f.ELF.Lookup(s.Name)) > 1 {
				name += "@" + s.File
			}
			if o.Size == 0 {
				name += fmt.Sprintf(":x8[%d]", min(s.Size, probespec.MaxArray))
			}
			list = append(list, f.entry(name, Global, o))
		}
	}
	return list
}

// spell quotes a name unless a spec reads it back as it is.
func spell(name string) string {
	if spec, err := probespec.Parse("f " + name); err == nil && len(spec.Args) == 1 {
		if v, ok := spec.Args[0].Value.(*probespec.Variable); ok && v.Name.Text == name {
			return name
		}
	}
	return probespec.Name{Text: name, Quoted: true}.String()
}

func (f *frame) entry(name string, class Class, o lang.Object) Variable {
	v := Variable{Name: name, Class: class, Where: lang.Describe(o.Location), Readable: true}
	if o.AtEntry {
		v.Where += ", at entry"
	}
	var value ir.Value
	switch sh := f.newShaper(); {
	case o.Type != nil:
		v.Type, value = f.Of(o.Type.Language).TypeName(o.Type), sh.Shape(o)
	case o.Symbol != nil && o.Size == 0:
		v.Type, value = fmt.Sprintf("%d bytes", o.Symbol.Size), sh.scalar(o, ir.Hex, 1)
	default:
		size := sh.ownSize(o)
		letter := map[ir.Kind]string{ir.Signed: "s", ir.Unsigned: "u", ir.Hex: "x", ir.Float: "f"}[o.Format]
		v.Type, value = letter+strconv.FormatInt(8*size, 10), sh.scalar(o, o.Format, size)
	}
	if cause := unreadableCause(&value); cause != "" {
		v.Where, v.Readable = cause, false
	}
	return v
}

// linesWith returns the first lines of the function that have a local in scope.
func (f *frame) linesWith(name string) []string {
	const most = 3
	lines, _ := f.Scope().Func.Lines() // this only adds a hint to an error
	var readable, others []string
	for _, line := range lines {
		at, scope := fmt.Sprintf("%s:%d", baseName(line.File), line.Line), line.Func.ScopeAt(line.Addr, line.Line)
		switch v := scope.Lookup(name); {
		case v == nil:
		case scope.Locate(v).Kind != debuginfo.Unavailable:
			readable = append(readable, at)
		default:
			others = append(others, at)
		}
	}
	if len(readable) == 0 {
		readable = others
	}
	readable = slices.Compact(readable)
	return readable[:min(len(readable), most)]
}
