package fetch

import (
	"cmp"
	"math"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// The most that an Extent may ask for.
const (
	MaxDepth = 32
	MaxItems = 4096
)

// Extent says how much of a value is shown. The zero value shows members as
// DWARF lists them, and follows nothing.
type Extent struct {
	// Deep shows values by their meaning, and follows Depth levels.
	Deep  bool
	Depth int
	// MaxItems bounds each container. Zero is 64, and fewer in a large value
	// that is not Deep.
	MaxItems int
}

const (
	// maxTypeLeaves bounds one type, which costs the verifier nothing.
	maxTypeLeaves = 1024
	// maxInlineLevel is where a record moves to a type of its own, which ends
	// the shaping of one that holds itself through a container.
	maxInlineLevel = 3
)

// typeNode is an entry of the table of types. It is shaped once some path to it
// is shown to be within the depth, so a program's whole type graph need not be.
type typeNode struct {
	ir.Type
	// build is nil once the type is shaped.
	build func(lang.DeepShaper) ir.Value
	// level is the least at which it has been reached.
	level int
	edges []typeEdge
}

type typeEdge struct {
	to     *typeNode
	levels int
}

// whole shapes a value of a spec, and the types that it leads to.
func (sh *shaper) whole(o lang.Object) ir.Value {
	defer func() { sh.reach(sh.edges, 0) }()
	if sh.extent.Deep && o.Type.Underlying().Kind == debuginfo.Reference {
		return sh.pointer(o, sh.Follow(o), 0) // it is followed with no --depth at all
	}
	return sh.Shape(sh.Referent(o))
}

// meantText returns the text that a value stands for, as an error does, if any.
func (sh *shaper) meantText(o lang.Object) (ir.Value, bool) {
	switch c := sh.Contents(o); {
	case c.Text != nil:
		defer func() { sh.reach(sh.edges, 0) }()
		return c.Text(sh), true
	case c.Sequence != nil && (c.Sequence.Text || c.Sequence.Elem.Size() == 1):
		return sh.text(o, c.Sequence), true
	default:
		return ir.Value{}, false
	}
}

// reach shapes the types that lie within the depth, from a level.
func (f *frame) reach(edges []typeEdge, level int) {
	for _, edge := range edges {
		node, at := edge.to, level+edge.levels
		if at >= node.level || at > f.extent.Depth {
			continue
		}
		if node.level = at; node.build != nil {
			sh, build := &shaper{frame: f, budget: maxTypeLeaves}, node.build
			node.build = nil
			node.Value, node.edges = build(sh), sh.edges
		}
		f.reach(node.edges, at)
	}
}

// Refer returns a reference to a type of the table.
func (sh *shaper) Refer(key lang.TypeKey, addr, extra *ir.Expr, levels int, build func(lang.DeepShaper) ir.Value) ir.Value {
	node := sh.types[key]
	if node == nil {
		node = &typeNode{Type: ir.Type{Value: lang.Unavailable("it is past --depth")}, build: build, level: math.MaxInt}
		sh.types[key] = node
	}
	sh.budget--
	sh.edges = append(sh.edges, typeEdge{node, levels})
	return ir.Value{Kind: ir.Ref, X: addr, Len: extra, Type: &node.Type, Bound: sh.extent.Depth, Free: levels == 0}
}

// Object returns the object of a type that lies at an address.
func (sh *shaper) Object(addr *ir.Expr, t *debuginfo.Type, levels int) ir.Value {
	if lang.IsRecord(t.Underlying()) {
		t = t.Underlying() // a cycle shows only if both ways round have one type
	}
	return sh.Refer(lang.TypeKey{Type: t}, addr, nil, levels, func(sh lang.DeepShaper) ir.Value { return sh.Shape(lang.Subject(t)) })
}

// Pointee is Object for what a pointer leads to, which may be of a derived class.
func (sh *shaper) Pointee(addr *ir.Expr, t *debuginfo.Type, levels int) ir.Value {
	u := t.Underlying()
	if u.Kind == debuginfo.Void || u.Kind == debuginfo.Func && sh.SizeOf(u) <= 0 || u.Incomplete() {
		sh.budget--
		return ir.NullOr(addr, ir.Value{Kind: ir.Hex, Size: sh.Arch.PtrSize, X: addr})
	}
	if actual := sh.Contents(lang.Subject(t)).Actual; actual != nil {
		return sh.Refer(lang.TypeKey{Type: u, Use: "actual"}, addr, nil, levels, actual)
	}
	return sh.Object(addr, t, levels)
}

// byMeaning shapes what only --depth shows by its meaning.
func (sh *shaper) byMeaning(o lang.Object, m lang.Meaning) (ir.Value, bool) {
	t, c := o.Type.Underlying(), sh.Contents(o)
	sh.needsEntry = sh.needsEntry || c.Owned && o.AtEntry
	seq := cmp.Or(c.Sequence, m.Sequence)
	isText := seq != nil && seq.Text
	addr, inMemory := o.Address(sh.SizeOf(t))
	switch {
	case sh.level > maxInlineLevel && inMemory && !o.AtEntry && (lang.IsRecord(t) || c.Container != nil) && !isText:
		return sh.Object(addr, o.Type, 0), true
	case c.Show != nil:
		return c.Show(sh), true
	case c.Container != nil:
		return sh.container(c.Container), true
	case c.Pointer != nil:
		return sh.pointer(*c.Pointer, sh.Deref(c), 1), true
	case isText:
		return sh.text(o, seq), true
	case seq != nil:
		return sh.slice(o, seq), true
	case t.Kind == debuginfo.Pointer && m.Show == nil || t.Kind == debuginfo.Reference:
		return sh.pointer(o, sh.Follow(o), 1), true
	}
	return ir.Value{}, false
}

// pointer shapes a plain pointer or a reference as its target.
func (sh *shaper) pointer(o, to lang.Object, levels int) ir.Value {
	addr, ok := to.Address(1)
	switch {
	case ok && o.Type.Underlying().Kind == debuginfo.Pointer && isChar(to.Type):
		return ir.NullOr(addr, sh.cstring(to.Place, 0))
	case ok:
		// On a 32-bit machine the rest of a register is not the pointer's.
		return sh.Pointee(lang.Field(addr, 0, 8*sh.WordSize(), false), to.Type, levels)
	case to.Kind == debuginfo.Unavailable:
		_, cause := to.Low(8)
		return lang.Unavailable(cause)
	default: // the optimiser kept the target, and no pointer to it
		return sh.Shape(to)
	}
}

// MaxItems is how many elements a list may show.
func (sh *shaper) MaxItems() int { return cmp.Or(sh.extent.MaxItems, maxElements) }

func (sh *shaper) container(c *lang.Container) ir.Value {
	if sh.budget--; c.Cause != "" {
		return lang.Unavailable(c.Cause)
	}
	item := func(i int, t *debuginfo.Type) ir.Value {
		return sh.Shape(lang.Object{Place: lang.Pointee(ir.Var(i), ""), Type: t})
	}
	list := ir.Value{Kind: ir.List, Loop: c.Loop(), Bound: sh.MaxItems(), Elem: new(item(0, c.Elem))}
	if c.Key == nil {
		return list
	}
	key := item(1, c.Key)
	list.Elem = &ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: "key", Value: key}, {Name: "value", Value: *list.Elem}}}
	if isName(&key) && !c.Repeats {
		list.Format = ir.FormatMap
	}
	return list
}

// isName reports whether a key is text or an integer, and so can name a member.
func isName(key *ir.Value) bool {
	if key.Kind == ir.Choice && key.Fields[0].Value.Kind == ir.Null && len(key.Fields) == 2 {
		key = &key.Fields[1].Value // a C string, or nil
		return key.Kind == ir.CString
	}
	return key.IsString() || key.Kind == ir.Signed || key.Kind == ir.Unsigned || key.Kind == ir.Char
}
