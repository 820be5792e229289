package fetch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Bounds on one value. Every leaf is read by instructions of its own, and a
// string takes far more room in a record than a number does.
const (
	maxElements = 64
	maxLeaves   = 256
	stringCost  = 8
	maxLevels   = 8
)

// shaper turns one object into a fetch tree, by its type.
type shaper struct {
	*frame
	budget, level int
	// needsEntry is set if text belongs to a parameter as it was at entry, and
	// so cannot wait for the return to be read.
	needsEntry bool
}

func (f *frame) newShaper() *shaper { return &shaper{frame: f, budget: maxLeaves} }

// shape returns the fetch tree of a typed object.
func (sh *shaper) shape(o object) ir.Value {
	sh.level++
	v := sh.byKind(o)
	sh.level--
	v.TypeName = typeName(o.typ)
	return v
}

// typeName spells a type. Go calls a type parameter .paramN, which says less
// than the shape that it has in this instantiation.
func typeName(t *debuginfo.Type) string {
	if t.Kind == debuginfo.Typedef && strings.HasPrefix(t.Name, ".param") {
		return strings.TrimPrefix(t.Elem().String(), "go.shape.")
	}
	return t.String()
}

func (sh *shaper) full() bool { return sh.budget <= 0 || sh.level > maxLevels }

func (sh *shaper) byKind(o object) ir.Value {
	t := o.typ.Underlying()
	switch size := sh.sizeOf(t); {
	case t.Kind == debuginfo.Pointer && isChar(t.Elem()):
		to, _ := sh.target(o)
		return sh.cstring(to, 0)
	case isText(t):
		return sh.charArray(o)
	case t.Kind == debuginfo.Array:
		return sh.list(o.place, t.Elem(), t.Len())
	case isRecord(t):
		return sh.composite(o)
	case t.Kind == debuginfo.Float && (size == 4 || size == 8):
		return sh.scalar(o, ir.Float, size)
	case t.Kind == debuginfo.Complex && (size == 8 || size == 16):
		return sh.halves(o, "real", "imag", ir.Float, size/2)
	case isInteger(t) && size == 16 && o.width == 0:
		return sh.halves(o, "low", "high", ir.Hex, 8)
	case isInteger(t) && (isScalarSize(size) || o.width > 0):
		v := sh.scalar(o, integerKind(t), min(size, 8))
		if t.Kind == debuginfo.Enum && v.X != nil {
			v.Enum = t.Enumerators()
		}
		return v
	default:
		sh.budget--
		return unavailable(fmt.Sprintf("a %s cannot be shown", o.typ))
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

func (sh *shaper) scalar(o object, kind ir.Kind, size int64) ir.Value {
	sh.budget--
	x, cause := o.low(8 * size)
	if o.width > 0 {
		x, cause = o.bits(o.width, kind == ir.Signed && !o.isUnsigned())
	}
	if cause != "" {
		return unavailable(cause)
	}
	return ir.Value{Kind: kind, Size: int(size), X: x}
}

func (sh *shaper) halves(o object, first, second string, kind ir.Kind, size int64) ir.Value {
	return ir.Value{Kind: ir.Struct, Fields: []ir.Field{
		{Name: first, Value: sh.scalar(o, kind, size)},
		{Name: second, Value: sh.scalar(object{place: o.plus(8 * size)}, kind, size)},
	}}
}

// cstring is the text at p, of at most bound bytes if that is not 0.
func (sh *shaper) cstring(p place, bound int64) ir.Value {
	sh.budget -= stringCost
	addr, ok := p.address(bound)
	if !ok {
		_, cause := p.low(8)
		if cause == "" {
			cause = "its text is not in memory"
		}
		return unavailable(cause)
	}
	sh.needsEntry = sh.needsEntry || p.atEntry
	const largestBound = 1 << 30
	return ir.Value{Kind: ir.CString, X: addr, Bound: int(min(bound, largestBound))}
}

func (sh *shaper) charArray(o object) ir.Value {
	length := o.typ.Underlying().Len()
	if length <= 1 {
		length = 0 // flexible, in the new way or the old
	}
	if _, inMemory := o.address(length); inMemory || length == 0 {
		return sh.cstring(o.place, length)
	}
	list := ir.Value{Kind: ir.List, Cut: length > maxElements}
	for i := range min(length, maxElements) {
		list.Fields = append(list.Fields, ir.Field{Value: sh.scalar(object{place: o.plus(8 * i)}, ir.Char, 1)})
	}
	return list
}

// list is length elements from first on. A length of -1 is unknown.
func (sh *shaper) list(first place, elem *debuginfo.Type, length int64) ir.Value {
	size := sh.sizeOf(elem)
	if length < 0 || size < 0 {
		sh.budget--
		return unavailable("its length is unknown: give an index, or a type such as :s32[8]")
	}
	list := ir.Value{Kind: ir.List}
	for i := int64(0); i < min(length, maxElements) && !sh.full(); i++ {
		list.Fields = append(list.Fields, ir.Field{Value: sh.shape(object{place: first.plus(8 * size * i), typ: elem})})
	}
	sh.budget--
	list.Cut = int64(len(list.Fields)) < length
	return list
}

// composite shapes a struct, or what a language builds out of one.
func (sh *shaper) composite(o object) ir.Value {
	t := o.typ.Underlying()
	if seq := sh.sequenceOf(o); seq != nil {
		if seq.text {
			return sh.text(o, seq)
		}
		return sh.slice(o, seq)
	}
	switch {
	case t.Variants() != nil:
		return sh.rustEnum(o, t.Variants())
	case isGoInterface(t):
		return sh.goInterface(o)
	case t.Incomplete():
		return unavailable("the debug info does not list its members")
	}
	return sh.record(o)
}

// record shapes a struct or a union as its members.
func (sh *shaper) record(o object) ir.Value {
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
func (r *recordShaper) add(o object, base string, depth int) {
	r.budget-- // or a nest of empty structs would cost nothing
	members := o.typ.Underlying().Members()
	for i := range members {
		m := &members[i]
		switch name, t := memberName(m), m.Type.Underlying(); {
		case m.Static || m.Artificial || name == "_" || m.Name == "" && !isRecord(t):
		case m.Virtual && slices.Contains(r.virtual, t):
		case r.full() || depth > maxNesting:
			r.out.Cut = true
			return
		case m.Name == "":
			if m.Virtual {
				r.virtual = append(r.virtual, t)
			}
			first := len(r.out.Fields)
			r.add(r.part(o, m), name, depth+1)
			r.out.Cut = r.out.Cut || t.Incomplete()
			renameHidden(r.out.Fields[first:], name, members)
		default:
			for slices.ContainsFunc(r.out.Fields, func(f ir.Field) bool { return f.Name == name }) {
				name = base + "::" + name
			}
			r.out.Fields = append(r.out.Fields, ir.Field{Name: name, Value: r.shape(r.part(o, m))})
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
