package fetch

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/probespec"
)

// typeNamed finds a type, with its stars: among those that need no debug info, in
// the file's DWARF, in that of --types, and then in Go's runtime.
func (f *frame) typeNamed(name probespec.TypeName) (*debuginfo.Type, error) {
	words := slices.DeleteFunc(strings.Fields(name.Name), func(word string) bool { return word == "const" || word == "volatile" })
	t := f.plainType(words)
	if t == nil {
		found, err := f.typesNamed(strings.Join(words, " "))
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0 && f.Language == debuginfo.Go && f.Scope() == nil:
			return nil, f.errorf(name.Span, "%s has no type %s", f.Name, name.Name).
				Hint("a stripped program has only the types that its runtime needs, such as those of objects on the heap")
		case len(found) == 0:
			return nil, f.errorf(name.Span, "%s has no type %s", f.Name, name.Name).
				Hint("--types FILE adds those of a file with debug info, as from: cc -g -fno-eliminate-unused-debug-types -c headers.c")
		case len(found) > 1:
			var names []string
			for _, t := range found {
				names = append(names, t.String())
			}
			return nil, f.errorf(name.Span, "%s has %d types called %s", f.Name, len(found), name.Name).Hint("they are %s", listed(names))
		}
		t = found[0]
	}
	for range name.Pointers {
		t = f.pointerTo(t)
	}
	return t, nil
}

func (f *frame) typesNamed(name string) (found []*debuginfo.Type, err error) {
	own, _ := f.DWARF() // nil if there is none
	for _, data := range append([]*debuginfo.Data{own}, f.moreTypes...) {
		if data == nil {
			continue
		}
		if found, err = data.TypesSpelled(name, f.Scope()); err != nil || len(found) > 0 {
			return found, err
		}
	}
	if table, err := f.GoTypes(); err == nil {
		for _, d := range table.Named(name) {
			found = append(found, d.Type())
		}
	}
	return found, nil
}

func outlined(kind debuginfo.Kind, name string, size int64) *debuginfo.Type {
	return debuginfo.Outlined(debuginfo.Type{Kind: kind, Name: name, Language: debuginfo.C}, debuginfo.Outline{Size: size})
}

func (f *frame) pointerTo(t *debuginfo.Type) *debuginfo.Type {
	pointer := debuginfo.Type{Kind: debuginfo.Pointer, Language: t.Language}
	if t.Language == debuginfo.Go || t.Language == debuginfo.Rust {
		pointer.Name = "*" + t.String()
	}
	return debuginfo.Outlined(pointer, debuginfo.Outline{Size: f.WordSize(), Elem: func() *debuginfo.Type { return t }})
}

// plainType knows goprobe's own types and those of C, or returns nil.
func (f *frame) plainType(words []string) *debuginfo.Type {
	name := strings.Join(words, " ")
	if name == "" || f.Language == debuginfo.Go && (name == "int" || name == "bool") {
		return nil
	}
	fixed := strings.NewReplacer("uint", "u", "int", "s", "_t", "").Replace(name)
	if kind, size, ok := check.IntegerType(fixed); ok && kind == ir.Signed {
		return outlined(debuginfo.Int, name, int64(size))
	} else if ok {
		return outlined(debuginfo.Uint, name, int64(size))
	}
	switch name {
	case "void":
		return outlined(debuginfo.Void, name, -1)
	case "char":
		if f.Arch.Name == ir.ARM64 {
			return outlined(debuginfo.Uchar, name, 1)
		}
		return outlined(debuginfo.Char, name, 1)
	case "bool":
		return outlined(debuginfo.Bool, name, 1)
	case "float", "f32":
		return outlined(debuginfo.Float, name, 4)
	case "double", "f64":
		return outlined(debuginfo.Float, name, 8)
	case "size_t", "uintptr_t", "usize":
		return outlined(debuginfo.Uint, name, f.WordSize())
	case "ssize_t", "intptr_t", "isize":
		return outlined(debuginfo.Int, name, f.WordSize())
	}
	kind, size := debuginfo.Int, int64(4)
	for i, word := range words {
		switch word {
		case "unsigned":
			kind = debuginfo.Uint
		case "signed", "int":
		case "char":
			size = 1
		case "short":
			size = 2
		case "long":
			if size = f.WordSize(); slices.Contains(words[:i], "long") {
				size = 8
			}
		default:
			return nil
		}
	}
	return outlined(kind, name, size)
}

// convert evaluates a cast to a type of the program, or to a pointer.
func (f *frame) convert(v *probespec.Cast) (lang.Object, error) {
	t, err := f.typeNamed(v.Type)
	if err != nil {
		return lang.Object{}, err
	}
	if first, ok := f.spreads(v, t); ok {
		return f.gather(first, t)
	}
	if !lang.IsInteger(t.Underlying()) || !lang.IsScalarSize(f.SizeOf(t)) {
		if selected, ok := castFirst(v, v.X); ok && t.Language == debuginfo.Go {
			return f.eval(selected, true)
		}
		if o, err := f.eval(v.X, true); err == nil && o.Type != nil && o.Type.String() == t.String() {
			return o, nil
		}
		pointer := probespec.Cast{Type: v.Type, X: v.X}
		pointer.Type.Pointers, pointer.Type.StarsFirst = 1, t.Language == debuginfo.Go
		return lang.Object{}, f.errorf(v.Type.Span, "a cast makes an integer or a pointer, and %s is neither", t).
			Hint("for the %s at an address, write *%s", t, &pointer)
	}
	o, err := f.eval(v.X, true)
	if err != nil {
		return o, err
	}
	if o = f.Referent(o); t.Underlying().Kind == debuginfo.Pointer && f.isWord(o) {
		// It keeps its place, so that it is followed as any other pointer is.
		return o.As(o.Place, t), nil
	}
	n, err := f.operandOf(o, v.X, check.AsNumber)
	if err != nil {
		return o, err
	} else if !n.Value.IsScalar() || n.Value.Kind == ir.Float {
		return o, f.errorf(v.X.Pos(), "a cast needs an integer or a pointer, and %s is neither", v.X).Hint("to read its bytes, cast its address, &%s", v.X)
	}
	x := n.Number().X
	if t.Underlying().Kind == debuginfo.Bool {
		x = ir.Not(ir.Not(x))
	}
	return o.As(lang.Place{Location: lang.ValueOf(x)}, t), nil
}

// castFirst moves a cast inside the selectors of x, if it has any. Go's (T)(x).f is
// a member of the cast's result, where C's is the cast of a member.
func castFirst(cast *probespec.Cast, x probespec.Value) (probespec.Value, bool) {
	inner := func(x probespec.Value) probespec.Value {
		moved, _ := castFirst(cast, x)
		return moved
	}
	switch x := x.(type) {
	case *probespec.Member:
		return &probespec.Member{Span: x.Span, X: inner(x.X), Name: x.Name, Arrow: x.Arrow}, true
	case *probespec.Index:
		return &probespec.Index{Span: x.Span, X: inner(x.X), N: x.N}, true
	case *probespec.Element:
		return &probespec.Element{Span: x.Span, X: inner(x.X), Key: x.Key}, true
	case *probespec.Slice:
		return &probespec.Slice{Span: x.Span, X: inner(x.X), Low: x.Low, High: x.High}, true
	case *probespec.Assertion:
		return &probespec.Assertion{Span: x.Span, X: inner(x.X), Type: x.Type}, true
	default:
		return &probespec.Cast{Span: cast.Span, Type: cast.Type, X: x}, false
	}
}

// isWord reports whether o is a number of the size of a pointer.
func (f *frame) isWord(o lang.Object) bool {
	if o.Type == nil {
		return o.Fixed == nil && o.Format != ir.Float && (o.Size == 0 || o.Size == f.WordSize())
	}
	return lang.IsInteger(o.Type.Underlying()) && f.SizeOf(o.Type) == f.WordSize() && o.Width == 0
}

// assert evaluates Go's X.(T).
func (f *frame) assert(v *probespec.Assertion) (lang.Object, error) {
	o, err := f.eval(v.X, true)
	if err != nil {
		return o, err
	}
	if o = f.held(o); o.Type == nil || !golang.IsInterface(o.Type) {
		cast := probespec.Cast{Type: v.Type, X: v.X}
		return o, f.errorf(v.X.Pos(), "%s is not a Go interface", v.X).Hint("for a pointer, write a cast: %s", &cast)
	}
	out, err := golang.Assert(f.Frame, o, v.Type.String())
	if err != nil {
		return o, f.errorf(v.Type.Span, "%v", err).Hint("print %s to see the types that it holds", v.X)
	}
	return out, nil
}
