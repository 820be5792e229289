package golang

import (
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// contextRegisters point to the closure that is being called, at its entry.
var contextRegisters = map[ir.Arch]string{ir.AMD64: "dx", ir.I386: "dx", ir.ARM64: "x26"}

// inClosure returns where a captured variable is, before the closure has loaded it.
func inClosure(f *lang.Frame, v *debuginfo.Variable) debuginfo.Location {
	addr := ir.Offset(ir.Reg(contextRegisters[f.Arch.Name]), v.ClosureOffset)
	if v.Escaped {
		addr = ir.Load(addr, f.Arch.PtrSize)
	}
	return lang.MemoryAt(addr)
}

// Implicit finds a variable of the functions around a closure, which the closure's
// own DWARF may leave out. It cannot be read, but it hides any global of its name.
func (Language) Implicit(f *lang.Frame, name string, _ func(*debuginfo.Variable) lang.Object) (lang.Object, bool) {
	fn := f.Scope().Func
	data, err := f.DWARF()
	if err != nil || !fn.IsClosure() {
		return lang.Object{}, false
	}
	for _, outerName := range enclosing(fn.Name) {
		outers, _ := data.Functions(outerName) // the search for a global reports the error
		for _, outer := range outers {
			// An inlined copy does not say what file it is from.
			if v := outer.Declared(name, fn.Decl().Line); v != nil && (outer.Inlined() || outer.Decl().File == fn.Decl().File) {
				return lang.Object{
					Place: lang.Pointee(nil, "it belongs to "+outerName+", and the debug info gives it no place here"), Type: v.Type,
					Hint: "probe a line after the closure's first use of it; building with -gcflags='-N -l' keeps more",
				}, true
			}
		}
	}
	return lang.Object{}, false
}

var closureStep = regexp.MustCompile(`(\.func\d+|\.\d+|-range\d+)$`)

// enclosing returns what the functions around a closure may be called. Where one was
// inlined, the closure's name has its caller's in front: main.main.counter.func1.
func enclosing(name string) []string {
	name = lang.WithoutArgs(name, '[', ']')
	pkg := debuginfo.GoPackage(name)
	var names []string
	for closureStep.MatchString(name) {
		name = closureStep.ReplaceAllString(name, "")
		for rest, more := name[len(pkg):], true; more; {
			if _, rest, more = strings.Cut(rest, "."); more {
				names = append(names, pkg+"."+rest)
			}
		}
	}
	return names
}
