package fetch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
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
	switch described := f.scope() != nil; {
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
	if scope := b.newRequest(&probespec.Spec{}).newFrame(&site).scope(); scope != nil {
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
	case f.scope() == nil:
		args, results = usualArgs, 1
	default:
		results = len(f.call().results)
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
	for _, v := range f.scope().Variables() {
		class := Local
		switch {
		case !isSourceVariable(v), f.isReturn() && !v.Param && !isStatic(v):
			continue
		case v.Result:
			class = Result
		case v.Param:
			class = Param
		}
		entry := f.entry(spell(v.Name), class, f.local(v))
		entry.Ranges = f.scope().LiveRanges(v)
		list = append(list, entry)
	}
	return list
}

func (f *frame) listGlobals() []Variable {
	var list []Variable
	scope := f.scope()
	for _, v := range scope.UnitGlobals() {
		entry := f.entry(spell(v.Name), Global, f.global(v))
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
			if o.size == 0 {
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

func (f *frame) entry(name string, class Class, o object) Variable {
	v := Variable{Name: name, Class: class, Where: describe(o.Location), Readable: true}
	if o.atEntry {
		v.Where += ", at entry"
	}
	var value ir.Value
	switch sh := f.newShaper(); {
	case o.typ != nil:
		v.Type, value = typeName(o.typ), sh.shape(o)
	case o.symbol != nil && o.size == 0:
		v.Type, value = fmt.Sprintf("%d bytes", o.symbol.Size), sh.scalar(o, ir.Hex, 1)
	default:
		size := sh.ownSize(o)
		letter := map[ir.Kind]string{ir.Signed: "s", ir.Unsigned: "u", ir.Hex: "x", ir.Float: "f"}[o.kind]
		v.Type, value = letter+strconv.FormatInt(8*size, 10), sh.scalar(o, o.kind, size)
	}
	if cause := unreadableCause(&value); cause != "" {
		v.Where, v.Readable = cause, false
	}
	return v
}

// describe spells a location much as the kernel's fetch syntax does.
func describe(loc debuginfo.Location) string {
	switch loc.Kind {
	case debuginfo.Memory:
		return describeMemory(loc.X)
	case debuginfo.Value:
		return describeNumber(loc.X)
	case debuginfo.ThreadLocal:
		return fmt.Sprintf("thread-local at %#x", loc.Offset)
	case debuginfo.Pieces:
		var parts []string
		for _, piece := range loc.Pieces {
			if piece.Cause != padding {
				parts = append(parts, describe(piece.Location))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "<" + loc.Cause + ">"
	}
}

func describeMemory(addr *ir.Expr) string {
	if addr.Op == ir.OpAddr {
		return fmt.Sprintf("address %#x", addr.N)
	}
	base, offset := addr.Split()
	return fmt.Sprintf("%+d(%s)", offset, describeNumber(base))
}

func describeNumber(x *ir.Expr) string {
	switch x.Op {
	case ir.OpConst:
		return fmt.Sprintf("constant %d", x.N)
	case ir.OpLoad:
		return describeMemory(x.X)
	default:
		return x.String()
	}
}

// linesWith returns the first lines of the function that have a local in scope.
func (f *frame) linesWith(name string) []string {
	const most = 3
	lines, _ := f.scope().Func.Lines() // this only adds a hint to an error
	var found []string
	for _, line := range lines {
		at := fmt.Sprintf("%s:%d", baseName(line.File), line.Line)
		if len(found) < most && !slices.Contains(found, at) && line.Func.ScopeAt(line.Addr, line.Line).Lookup(name) != nil {
			found = append(found, at)
		}
	}
	return found
}
