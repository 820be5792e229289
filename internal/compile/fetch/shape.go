package fetch

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Bounds on how much of one value is shown.
const (
	maxElements = 64
	maxLeaves   = 256
	maxLevels   = 8
)

// shaper turns one object into a fetch tree, by its type.
type shaper struct {
	*frame
	budget, level int
	// needsEntry is set if text belongs to a parameter as it was at entry, and
	// so cannot wait for the return to be read.
	needsEntry bool
	// edges lead to the types that the value refers to.
	edges []typeEdge
}

func (f *frame) newShaper() *shaper { return &shaper{frame: f, budget: maxLeaves} }

// Shape returns the fetch tree of a typed object.
func (sh *shaper) Shape(o lang.Object) ir.Value {
	sh.level++
	v := sh.byKind(o)
	sh.level--
	v.TypeName = sh.Of(o.Type.Language).TypeName(o.Type)
	return v
}

// Spend counts leaves against the budget.
func (sh *shaper) Spend(leaves int) { sh.budget -= leaves }

func (sh *shaper) full() bool { return sh.budget <= 0 || sh.level > maxLevels }

func (sh *shaper) byKind(o lang.Object) ir.Value {
	t, meaning := o.Type.Underlying(), sh.Meaning(o)
	if sh.extent.Deep {
		if v, ok := sh.byMeaning(o, meaning); ok {
			return v
		}
	}
	switch size := sh.SizeOf(t); {
	case meaning.Show != nil:
		return meaning.Show(sh)
	case meaning.Sequence != nil && meaning.Sequence.Text:
		return sh.text(o, meaning.Sequence)
	case meaning.Sequence != nil:
		return sh.slice(o, meaning.Sequence)
	case t.Kind == debuginfo.Pointer && isChar(t.Elem()):
		to, _ := sh.Target(o)
		return sh.cstring(to, 0)
	case isText(t):
		return sh.charArray(o)
	case t.Kind == debuginfo.Array:
		return sh.list(o.Place, t.Elem(), t.Len())
	case lang.IsRecord(t) && t.Incomplete():
		return lang.Unavailable("the debug info does not list its members")
	case lang.IsRecord(t):
		return sh.Record(o)
	case t.Kind == debuginfo.Float && (size == 4 || size == 8):
		return sh.scalar(o, ir.Float, size)
	case t.Kind == debuginfo.Complex && (size == 8 || size == 16):
		return sh.halves(o, "real", "imag", ir.Float, size/2)
	case lang.IsInteger(t) && size == 16 && o.Width == 0:
		return sh.halves(o, "low", "high", ir.Hex, 8)
	case lang.IsInteger(t) && (lang.IsScalarSize(size) || o.Width > 0):
		v := sh.scalar(o, integerKind(t), min(size, 8))
		if t.Kind == debuginfo.Enum && v.X != nil {
			v.Enum = t.Enumerators()
		}
		return v
	default:
		sh.budget--
		return lang.Unavailable(fmt.Sprintf("a %s cannot be shown", o.Type))
	}
}

func integerKind(t *debuginfo.Type) ir.Kind {
	switch {
	case t.Kind == debuginfo.Bool:
		return ir.Bool
	case t.Kind == debuginfo.Pointer, t.Kind == debuginfo.Reference, t.Kind == debuginfo.MemberPointer, t.Kind == debuginfo.Func:
		return ir.Hex
	case t.UTF && t.Size() == 4:
		return ir.Char
	case t.Signed():
		return ir.Signed
	default:
		return ir.Unsigned
	}
}

// isChar reports whether t is C's plain char, as opposed to a small integer.
func isChar(t *debuginfo.Type) bool {
	u := t.Underlying()
	return u.Size() == 1 && (u.Name == "char" || u.Name == "char8_t")
}

func isText(t *debuginfo.Type) bool { return t.Kind == debuginfo.Array && isChar(t.Elem()) }

func (sh *shaper) scalar(o lang.Object, kind ir.Kind, size int64) ir.Value {
	sh.budget--
	x, cause := o.Low(8 * size)
	if o.Width > 0 {
		x, cause = o.Bits(o.Width, kind == ir.Signed && !o.IsUnsigned())
	}
	if cause != "" {
		return lang.Unavailable(cause)
	}
	return ir.Value{Kind: kind, Size: int(size), X: x}
}

func (sh *shaper) halves(o lang.Object, first, second string, kind ir.Kind, size int64) ir.Value {
	return ir.Value{Kind: ir.Struct, Fields: []ir.Field{
		{Name: first, Value: sh.scalar(o, kind, size)},
		{Name: second, Value: sh.scalar(lang.Object{Place: o.Plus(8 * size)}, kind, size)},
	}}
}

// cstring is the text at p, of at most bound bytes if that is not 0.
func (sh *shaper) cstring(p lang.Place, bound int64) ir.Value {
	sh.budget -= lang.StringCost
	addr, ok := p.Address(bound)
	if !ok {
		_, cause := p.Low(8)
		if cause == "" {
			cause = "its text is not in memory"
		}
		return lang.Unavailable(cause)
	}
	sh.needsEntry = sh.needsEntry || p.AtEntry
	const largestBound = 1 << 30
	return ir.Value{Kind: ir.CString, X: addr, Bound: int(min(bound, largestBound))}
}

func (sh *shaper) charArray(o lang.Object) ir.Value {
	length := o.Type.Underlying().Len()
	if length <= 1 {
		length = 0 // flexible, in the new way or the old
	}
	if _, inMemory := o.Address(length); inMemory || length == 0 {
		return sh.cstring(o.Place, length)
	}
	list := ir.Value{Kind: ir.List, Cut: length > maxElements}
	for i := range min(length, maxElements) {
		list.Fields = append(list.Fields, ir.Field{Value: sh.scalar(lang.Object{Place: o.Plus(8 * i)}, ir.Char, 1)})
	}
	return list
}

// list is length elements from first on. A length of -1 is unknown.
func (sh *shaper) list(first lang.Place, elem *debuginfo.Type, length int64) ir.Value {
	size := sh.SizeOf(elem)
	if length < 0 || size < 0 {
		sh.budget--
		return lang.Unavailable("its length is unknown: give an index, or a type such as :s32[8]")
	}
	// Elements in memory are read by a loop. Those in registers each have their own place.
	addr, looped := first.Address(size * min(length, maxElements))
	if looped = looped && !first.AtEntry; looped && sh.extent != (Extent{}) {
		count := min(length, int64(sh.MaxItems()))
		list := ir.Array(addr, nil, int(size), int(count), sh.Shape(lang.Subject(elem)))
		list.Cut = count < length
		return list
	} else if looped {
		first, size = lang.Pointee(ir.Var(0), ""), 0
	}
	list := ir.Value{Kind: ir.List}
	for i := int64(0); i < min(length, int64(sh.MaxItems())) && !sh.full(); i++ {
		list.Fields = append(list.Fields, ir.Field{Value: sh.Shape(lang.Object{Place: first.Plus(8 * size * i), Type: elem})})
	}
	sh.budget--
	count := len(list.Fields)
	if stride := sh.SizeOf(elem); looped && count > 0 && reflect.DeepEqual(list.Fields[0], list.Fields[count-1]) {
		list = ir.Array(addr, nil, int(stride), count, list.Fields[0].Value)
	} else if looped { // the budget ran out inside them, so they differ
		for i, f := range list.Fields {
			list.Fields[i].Value = f.Value.MapExprs(func(x *ir.Expr) *ir.Expr { return x.Bind(ir.Offset(addr, int64(i)*stride)) })
		}
	}
	list.Cut = int64(count) < length
	return list
}

// Record shapes a struct or a union as its members.
func (sh *shaper) Record(o lang.Object) ir.Value {
	r := recordShaper{shaper: sh, out: ir.Value{Kind: ir.Struct}}
	r.add(o, "", 0)
	return r.out
}

// recordShaper gathers the members of one object, with those of its bases and
// anonymous members.
type recordShaper struct {
	*shaper
	out ir.Value
	// virtual is the virtual bases so far, each of which is there only once.
	virtual []*debuginfo.Type
}

// add adds o's members. A name that is taken gets base before it.
func (r *recordShaper) add(o lang.Object, base string, depth int) {
	r.budget-- // or a nest of empty structs would cost nothing
	members := o.Type.Underlying().Members()
	for i := range members {
		m := &members[i]
		switch name, t := lang.MemberName(m), m.Type.Underlying(); {
		case m.Static || m.Artificial || name == "_" || m.Name == "" && !lang.IsRecord(t):
		case m.Virtual && slices.Contains(r.virtual, t):
		case r.full() || depth > lang.MaxNesting:
			r.out.Cut = true
			return
		case m.Name == "":
			if m.Virtual {
				r.virtual = append(r.virtual, t)
			}
			first := len(r.out.Fields)
			r.add(r.Part(o, m), name, depth+1)
			r.out.Cut = r.out.Cut || t.Incomplete()
			renameHidden(r.out.Fields[first:], name, members)
		default:
			for slices.ContainsFunc(r.out.Fields, func(f ir.Field) bool { return f.Name == name }) {
				name = base + "::" + name
			}
			r.out.Fields = append(r.out.Fields, ir.Field{Name: name, Value: r.Shape(r.Part(o, m))})
		}
	}
}

// renameHidden qualifies the members of a base that its class declares again.
func renameHidden(inherited []ir.Field, base string, own []debuginfo.Member) {
	for i := range inherited {
		if slices.ContainsFunc(own, func(m debuginfo.Member) bool { return m.Name == inherited[i].Name }) {
			inherited[i].Name = base + "::" + inherited[i].Name
		}
	}
}
