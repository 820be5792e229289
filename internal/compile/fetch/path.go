package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// maxNesting bounds every walk of a type, which damaged DWARF can make endless.
const maxNesting = 16

// step evaluates a member, an element, * or &.
func (f *frame) step(v probespec.Value) (object, error) {
	_, isAddress := v.(*probespec.AddressOf)
	x := operand(v)
	o, err := f.eval(x, !isAddress)
	if err != nil {
		return object{}, err
	}
	if o = f.referent(o); isAddress {
		return f.addressOf(o, x)
	}
	switch v := v.(type) {
	case *probespec.Member:
		return f.member(o, x.String(), v.Name, v.Arrow)
	case *probespec.Index:
		return f.index(o, v, v.N)
	default:
		return f.index(o, v, 0)
	}
}

func (f *frame) untyped(at probespec.Span, what string) error {
	return f.errorf(at, "%s has no type in the debug info, so it has no members or elements", what).
		Hint("give an offset and a type, as in +8(%%%s):u32 or @symbol+8:u32", f.arch.SP)
}

// referent follows a C++ reference, which the source never spells out.
func (f *frame) referent(o object) object {
	if o.typ == nil || o.typ.Underlying().Kind != debuginfo.Reference {
		return o
	}
	return f.follow(o)
}

// follow returns what a typed pointer points to.
func (f *frame) follow(o object) object {
	to, _ := f.target(o)
	return o.as(to, o.typ.Underlying().Elem())
}

func (f *frame) addressOf(o object, x probespec.Value) (object, error) {
	addr, ok := o.address(1)
	if ok && o.width == 0 {
		return number(valueOf(addr), ir.Hex, f.arch.PtrSize), nil
	}
	if _, cause := o.low(8); cause != "" && o.fixed == nil {
		return o.as(place{Location: nowhere(cause)}, nil), nil
	}
	out := o.as(place{Location: nowhere("it is not in memory, so it has no address")}, nil)
	out.variable, out.hint = nil, "read "+x.String()+" itself"
	return out, nil
}

// index returns the nth element of an array or a slice, or behind a pointer.
func (f *frame) index(o object, v probespec.Value, n int64) (object, error) {
	x := operand(v)
	if o.typ == nil {
		return object{}, f.untyped(x.Pos(), x.String())
	}
	t := o.typ.Underlying()
	_, isIndex := v.(*probespec.Index)
	if t.Kind == debuginfo.Pointer && isIndex && followsPointers(t) {
		// Go and Rust index what a pointer points to, not past it.
		if to := f.follow(o); to.typ.Underlying().Kind == debuginfo.Array || f.sequenceOf(to) != nil {
			o, t = to, to.typ.Underlying()
		}
	}
	first, elem := o.place, t.Elem()
	switch seq := f.sequenceOf(o); {
	case seq != nil && isIndex && n >= 0 && seq.elem != nil:
		first, elem = seq.at(n), seq.elem
	case t.Kind == debuginfo.Pointer:
		first, _ = f.target(o)
	case t.Kind != debuginfo.Array:
		return object{}, f.errorf(x.Pos(), "%s has the type %s, which is not a pointer or an array", x, o.typ)
	case n < 0 || t.Len() > 1 && n >= t.Len() || t.Len() == 1 && n > 0 && followsPointers(t):
		// In C, an array of one may be the old way to say "flexible".
		return object{}, f.errorf(v.Pos(), "index %d is outside %s, which has the type %s", n, x, o.typ)
	}
	size := f.sizeOf(elem)
	if kind := elem.Underlying().Kind; kind == debuginfo.Void || size < 0 && n != 0 {
		return object{}, f.errorf(x.Pos(), "%s has the type %s, so the size of what it holds is unknown", x, o.typ).
			Hint("give an offset and a type, as in +0(%s):u64", x)
	}
	const farthest = 1 << 48
	if size > 0 && (n > farthest/size || n < -farthest/size) {
		return object{}, f.errorf(v.Pos(), "index %d is beyond any address", n)
	}
	return o.as(first.plus(8*size*n), elem), nil
}

// followsPointers reports whether t's language lets a dot go through a pointer.
func followsPointers(t *debuginfo.Type) bool {
	return t.Language == debuginfo.Go || t.Language == debuginfo.Rust
}

// members follows the names that came after dots in a variable's name.
func (f *frame) members(o object, reading probespec.Reading) (object, error) {
	owner := reading.Root.Text
	for _, name := range reading.Members {
		var err error
		if o, err = f.member(f.referent(o), owner, name, false); err != nil {
			return object{}, err
		}
		owner += "." + name.Text
	}
	return o, nil
}

// member returns a member of o, which the spec calls owner.
func (f *frame) member(o object, owner string, name probespec.Name, arrow bool) (object, error) {
	if o.typ == nil {
		return object{}, f.untyped(name.Span, owner)
	}
	t := o.typ.Underlying()
	switch isPointer := t.Kind == debuginfo.Pointer; {
	case followsPointers(t):
		for i := 0; i < maxNesting && o.typ.Underlying().Kind == debuginfo.Pointer; i++ {
			o = f.follow(o)
		}
	case arrow && (isPointer || t.Kind == debuginfo.Array):
		o = f.follow(o)
	case isPointer:
		return object{}, f.errorf(name.Span, "%s is a pointer (%s)", owner, o.typ).Hint("write %s->%s", owner, name)
	case arrow && isRecord(t):
		return object{}, f.errorf(name.Span, "%s is not a pointer (%s)", owner, o.typ).Hint("write %s.%s", owner, name)
	}
	switch t = o.typ.Underlying(); {
	case !isRecord(t):
		return object{}, f.errorf(name.Span, "%s has no members: its type is %s", owner, o.typ)
	case t.Incomplete():
		return object{}, f.errorf(name.Span, "the debug info declares %s but does not list its members", o.typ).
			Hint("give an offset and a type, as in +8(%s):u32; with clang, -fstandalone-debug keeps the members", owner)
	}
	found, names := f.search(o, name.Text)
	switch len(found) {
	case 0:
		err := f.errorf(name.Span, "%s has no member %q", o.typ, name.Text).Suggest("", name.Text, names)
		if len(names) > 0 {
			err.Hint("its members are %s", listed(names))
		}
		return object{}, err
	case 1:
		return found[0], nil
	default:
		return object{}, f.errorf(name.Span, "%s inherits more than one %q", o.typ, name.Text).
			Hint("name the part that has it, as in %s.BASE.%s; its members are %s", owner, name, listed(names))
	}
}

func isRecord(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Struct || t.Kind == debuginfo.Union
}

// search returns the members called name that are least deep in o's bases,
// anonymous members and embedded fields, or else the names that it passed.
func (f *frame) search(o object, name string) (found []object, names []string) {
	const maxParts = 4096
	level, seen := []object{o}, map[*debuginfo.Type]bool{}
	for depth := 0; depth < maxNesting && len(found) == 0 && len(names) < maxParts; depth++ {
		var next []object
		for _, owner := range level[:min(len(level), maxParts)] {
			for _, m := range allMembers(owner.typ.Underlying()) {
				if m.Virtual && seen[m.Type.Underlying()] {
					continue // a virtual base is there once, however many ways lead to it
				}
				seen[m.Type.Underlying()] = seen[m.Type.Underlying()] || m.Virtual
				label := memberName(&m)
				if label == name || m.Name == name {
					found = append(found, f.part(owner, &m))
				} else if label != "" && !m.Artificial {
					names = append(names, label)
				}
				if m.Name == "" || m.Embedded {
					next = append(next, f.promoted(owner, &m))
				}
			}
		}
		level = next
	}
	return found, names
}

// promoted returns a part of o whose members count as o's own.
func (f *frame) promoted(o object, m *debuginfo.Member) object {
	part := f.part(o, m)
	if m.Embedded && part.typ.Underlying().Kind == debuginfo.Pointer {
		return f.follow(part)
	}
	return part
}

// allMembers counts the variants of a Rust enum as its members.
func allMembers(t *debuginfo.Type) []debuginfo.Member {
	variants := t.Variants()
	if variants == nil {
		return t.Members()
	}
	var members []debuginfo.Member
	for _, c := range variants.Cases {
		members = append(members, c.Member)
	}
	return members
}

// memberName is a member's name in the source. A base goes by its class's.
func memberName(m *debuginfo.Member) string {
	if m.Base {
		name, _, _ := strings.Cut(m.Type.Underlying().Name, "<")
		return name[strings.LastIndexByte(name, ':')+1:]
	}
	if index, ok := strings.CutPrefix(m.Name, "__"); ok && isDigits(index) {
		return index // a field of a Rust tuple
	}
	return m.Name
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// part returns one member of o.
func (f *frame) part(o object, m *debuginfo.Member) object {
	switch {
	case m.Static:
		if v := m.Variable(); v != nil {
			return f.global(v)
		}
		return o.as(place{Location: nowhere(ir.OptimizedOut)}, m.Type)
	case m.Virtual:
		addr, ok := o.address(1)
		if !ok {
			return o.as(place{Location: nowhere(ir.OptimizedOut)}, m.Type)
		}
		return o.as(place{Location: m.Address(addr)}, m.Type)
	}
	part := o.as(o.plus(m.BitOffset), m.Type)
	part.width = m.BitSize
	if variants := o.typ.Underlying().Variants(); variants != nil {
		part.place = onlyVariant(o.place, variants, m.Name).plus(m.BitOffset)
	}
	return part
}

// listed joins the first of many names.
func listed(names []string) string {
	const most = 24
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
