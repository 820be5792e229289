package compile

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// Kind is a sort of thing that can be probed.
type Kind string

// The kinds of Function.
const (
	KindFunc Kind = "func"
	// KindInline has inlined copies and no other code.
	KindInline Kind = "inline"
	KindIFunc  Kind = "ifunc"
	KindUSDT   Kind = "usdt"
)

// Function is something that can be probed by name.
type Function struct {
	// Name is a point that means this function alone.
	Name string
	Kind Kind
	// Symbol is the name as linked, if there is a symbol.
	Symbol string
	// Addr is that of the first body, or the first USDT site.
	Addr uint64
	// Position is zero where it is not known.
	debuginfo.Position
	// Inlined counts the inlined copies.
	Inlined int
	// Args is a USDT probe's operands at its first site.
	Args string
}

// Functions lists the functions, and then the USDT probes, whose names match a
// glob or are the name that it spells. An empty pattern matches all.
func (b *Binary) Functions(pattern string) ([]Function, error) {
	pattern = cmp.Or(pattern, everything)
	bodies, _ := b.search(nameQuery(pattern))
	if len(bodies) == 0 {
		bodies, _ = b.search(globQuery(pattern))
		bodies = keep(bodies, func(b *body) bool { return !b.isGoWrapper() })
	}
	if b.exceeded != nil {
		return nil, b.exceeded
	}
	found := functions(bodies, "")
	list := make([]Function, 0, len(found))
	for _, f := range found {
		for _, overload := range f.overloads() {
			list = append(list, overload.listed())
		}
	}
	sortStable(list, func(f Function) string { return f.Name })

	tracepoints, err := b.tracepoints()
	matches := compileGlob(pattern)
	for _, notes := range tracepoints {
		note, point := notes[0], usdtPoint(notes[0])
		if matches(point.String()) || matches(note.Provider+":"+note.Name) || matches(note.Name) {
			list = append(list, Function{Name: point.String(), Kind: KindUSDT, Addr: note.Addr, Args: note.Args})
		}
	}
	return list, err
}

// overloads parts a C++ function by signature.
func (f *function) overloads() []*function {
	var parts []*function
	for _, b := range f.bodies {
		title := f.title
		if b.name.params != "" {
			title = b.name.String()
		}
		i := slices.IndexFunc(parts, func(p *function) bool { return p.title == title })
		if i < 0 {
			i, parts = len(parts), append(parts, &function{title: title, qualifier: f.qualifier, byAddress: f.byAddress})
		}
		parts[i].bodies = append(parts[i].bodies, b)
	}
	return parts
}

func (f *function) listed() Function {
	outOfLine := keep(f.bodies, func(b *body) bool { return !b.inlined })
	first, kind := f.bodies[0], KindInline
	if len(outOfLine) > 0 {
		i := slices.IndexFunc(outOfLine, func(b *body) bool { return b.name.suffix == "" })
		first, kind = outOfLine[max(i, 0)], KindFunc
	}
	if first.symbol.Kind == elfsym.IFunc {
		kind = KindIFunc
	}
	point := f.point()
	return Function{
		Name: point.String(), Kind: kind, Symbol: first.symbol.Name, Addr: first.entry,
		Position: first.declared(), Inlined: len(f.bodies) - len(outOfLine),
	}
}
