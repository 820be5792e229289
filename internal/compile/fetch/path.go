package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// step evaluates a member, an element, * or &.
func (f *frame) step(v probespec.Value) (lang.Object, error) {
	_, isAddress := v.(*probespec.AddressOf)
	x := operand(v)
	if isAddress {
		o, err := f.eval(x, false)
		if err != nil {
			return o, err
		}
		return f.addressOf(f.Referent(o), x)
	}
	o, err := f.subject(x)
	if err != nil {
		return o, err
	}
	switch v := v.(type) {
	case *probespec.Member:
		return f.member(o, x.String(), v.Name, v.Arrow)
	case *probespec.Index:
		if f.hasOwnIndex(o) {
			return f.elementOf(o, x, probespec.Operand{Span: v.Span, Kind: probespec.OperandInt, Int: uint64(v.N), Negative: v.N < 0}.Expr())
		}
		return f.index(o, v, v.N)
	default:
		if inner := f.held(o); inner.Type != o.Type {
			return inner, nil
		}
		return f.index(f.plainPointer(o), v, 0)
	}
}

// subject evaluates what a selector or an operator applies to. There &x is a pointer
// to x's type, although on its own it shows as a bare address.
func (f *frame) subject(v probespec.Value) (lang.Object, error) {
	o, err := f.eval(v, true)
	if address, ok := v.(*probespec.AddressOf); ok && err == nil {
		if x, err := f.eval(address.X, true); err == nil && x.Type != nil {
			o.Type = f.pointerTo(f.Referent(x).Type)
		}
	}
	return f.Referent(o), err
}

// hasOwnIndex reports whether o is a container, text with no type, or a collection
// further away than one plain pointer. In those a constant index is no fixed offset.
func (f *frame) hasOwnIndex(o lang.Object) bool {
	if o.Type == nil {
		return o.Fixed != nil && o.Fixed.Kind == ir.String
	}
	held := f.collection(o)
	seq, t := f.sequence(held), o.Type.Underlying()
	isNear := held.Type == o.Type || t.Kind == debuginfo.Pointer && held.Type == t.Elem()
	return !isNear || f.Contents(held).Container != nil || seq != nil && (seq.Elem == nil || f.Meaning(held).Sequence == nil)
}

func (f *frame) untyped(at probespec.Span, what string) error {
	return f.errorf(at, "%s has no type in the debug info, so it has no members or elements", what).
		Hint("cast it, as in ((struct NAME *)%s)->MEMBER or ((int *)%[1]s)[1]", what).
		Hint("give an offset and a type, as in +8(%%%s):u32 or @symbol+8:u32", f.Arch.SP)
}

func (f *frame) addressOf(o lang.Object, x probespec.Value) (lang.Object, error) {
	addr, ok := o.Address(1)
	if ok && o.Width == 0 {
		return lang.Number(lang.ValueOf(addr), ir.Hex, f.Arch.PtrSize), nil
	}
	if _, cause := o.Low(8); cause != "" && o.Fixed == nil {
		return o.As(lang.Place{Location: lang.Nowhere(cause)}, nil), nil
	}
	out := o.As(lang.Place{Location: lang.Nowhere("it is not in memory, so it has no address")}, nil)
	out.Variable, out.Hint = nil, "read "+x.String()+" itself"
	return out, nil
}

// index returns the nth element of an array or a slice, or behind a pointer.
func (f *frame) index(o lang.Object, v probespec.Value, n int64) (lang.Object, error) {
	x := operand(v)
	if o.Type == nil {
		return lang.Object{}, f.untyped(x.Pos(), x.String())
	}
	t := o.Type.Underlying()
	_, isIndex := v.(*probespec.Index)
	if t.Kind == debuginfo.Pointer && isIndex && f.Of(t.Language).FollowsPointers() {
		// Go and Rust index what a pointer points to, not past it.
		if to := f.Follow(o); to.Type.Underlying().Kind == debuginfo.Array || f.Meaning(to).Sequence != nil {
			o, t = to, to.Type.Underlying()
		}
	}
	first, elem, meaning := o.Place, t.Elem(), f.Meaning(o)
	switch seq := meaning.Sequence; {
	case meaning.NoTarget != "":
		return lang.Object{}, f.errorf(v.Pos(), "%s cannot be followed: %s", x, meaning.NoTarget).
			Hint("give an offset and a type, as in +0(%s):s64", x)
	case meaning.NoElements != "" && isIndex:
		return lang.Object{}, f.errorf(v.Pos(), "%s cannot be indexed: %s", x, meaning.NoElements)
	case seq != nil && isIndex && n >= 0 && seq.Elem != nil:
		first, elem = seq.At(n), seq.Elem
		f.intoOwned = f.intoOwned || seq.Owned && o.AtEntry
	case t.Kind == debuginfo.Pointer:
		first, _ = f.Target(o)
	case t.Kind != debuginfo.Array:
		return lang.Object{}, f.noElements(o, x)
	case n < 0 || t.Len() > 1 && n >= t.Len() || t.Len() == 1 && n > 0 && f.Of(t.Language).FollowsPointers():
		// In C, an array of one may be the old way to say "flexible".
		return lang.Object{}, f.errorf(v.Pos(), "index %d is outside %s, which has the type %s", n, x, o.Type)
	}
	size := f.SizeOf(elem)
	if kind := elem.Underlying().Kind; kind == debuginfo.Void || size < 0 && n != 0 {
		return lang.Object{}, f.errorf(x.Pos(), "%s has the type %s, so the size of what it holds is unknown", x, o.Type).
			Hint("give an offset and a type, as in +0(%s):u64", x)
	}
	const farthest = 1 << 48
	if size > 0 && (n > farthest/size || n < -farthest/size) {
		return lang.Object{}, f.errorf(v.Pos(), "index %d is beyond any address", n)
	}
	return o.As(first.Plus(8*size*n), elem), nil
}

func (f *frame) noElements(o lang.Object, x probespec.Value) error {
	if contents := f.Contents(o); contents.Pointer != nil || contents.Held != nil {
		return f.errorf(x.Pos(), "%s has the type %s, which holds one value and no elements", x, o.Type).Hint("that value is (*%s)", x)
	}
	err := f.errorf(x.Pos(), "%s has the type %s, which is not a pointer or an array", x, o.Type)
	if lang.IsInteger(o.Type.Underlying()) {
		err.Hint("if it is an address, cast it, as in ((char *)%s)", x)
	}
	return err
}

// members follows the names that came after dots in a variable's name.
func (f *frame) members(o lang.Object, reading probespec.Reading) (lang.Object, error) {
	owner := reading.Root.Text
	for _, name := range reading.Members {
		var err error
		if o, err = f.member(f.Referent(o), owner, name, false); err != nil {
			return lang.Object{}, err
		}
		owner += "." + name.Text
	}
	return o, nil
}

// member returns a member of o, which the spec calls owner.
func (f *frame) member(o lang.Object, owner string, name probespec.Name, arrow bool) (lang.Object, error) {
	if o.Type == nil {
		return lang.Object{}, f.untyped(name.Span, owner)
	}
	if arrow && !f.Of(o.Type.Underlying().Language).FollowsPointers() {
		// In C++ the arrow says that the member is not the library type's own.
		if inner := f.held(o); inner.Type != o.Type {
			o, arrow = inner, inner.Type.Underlying().Kind == debuginfo.Pointer
		} else {
			o = f.plainPointer(o)
		}
	}
	t := o.Type.Underlying()
	switch isPointer := t.Kind == debuginfo.Pointer; {
	case f.Of(t.Language).FollowsPointers():
		o = f.owner(o, name.Text)
	case arrow && (isPointer || t.Kind == debuginfo.Array):
		o = f.Follow(o)
	case isPointer:
		return lang.Object{}, f.errorf(name.Span, "%s is a pointer (%s)", owner, o.Type).Hint("write %s->%s", owner, name)
	case arrow && lang.IsRecord(t):
		return lang.Object{}, f.errorf(name.Span, "%s is not a pointer (%s)", owner, o.Type).Hint("write %s.%s", owner, name)
	}
	switch t = o.Type.Underlying(); {
	case !lang.IsRecord(t):
		return lang.Object{}, f.noMembers(o, owner, name)
	case t.Incomplete():
		return lang.Object{}, f.errorf(name.Span, "the debug info declares %s but does not list its members", o.Type).
			Hint("give an offset and a type, as in +8(%s):u32; with clang, -fstandalone-debug keeps the members", owner)
	}
	found, names := f.Search(o, name.Text)
	switch len(found) {
	case 0:
		err := f.errorf(name.Span, "%s has no member %q", o.Type, name.Text).Suggest("", name.Text, names)
		if _, wraps := f.inside(o); wraps {
			err.Hint("for a member of what it holds, write %s->%s", owner, name)
		} else if len(names) > 0 {
			err.Hint("its members are %s", listed(names))
		}
		return lang.Object{}, err
	case 1:
		return found[0], nil
	default:
		return lang.Object{}, f.errorf(name.Span, "%s inherits more than one %q", o.Type, name.Text).
			Hint("name the part that has it, as in %s.BASE.%s; its members are %s", owner, name, listed(names))
	}
}

func (f *frame) noMembers(o lang.Object, owner string, name probespec.Name) error {
	err := f.errorf(name.Span, "%s has no members: its type is %s", owner, o.Type)
	if o.Type.Underlying().Kind == debuginfo.Void {
		err.Hint("say what it points to, as in ((struct NAME *)%s)->%s", owner, name)
	}
	return err
}

// listed joins the first of many names.
func listed(names []string) string {
	const most = 24
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
