package fetch

import (
	"cmp"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// plainPointer returns the pointer that a smart one stands for, and otherwise o.
func (f *frame) plainPointer(o lang.Object) lang.Object {
	if o.Type == nil {
		return o
	}
	contents := f.Contents(o)
	if contents.Pointer == nil {
		return o
	}
	f.intoOwned = f.intoOwned || contents.Owned && o.AtEntry
	if contents.Member == "" {
		return *contents.Pointer
	}
	// The program's value lies past the counts of references.
	to := f.Deref(contents)
	pointer := f.pointerTo(to.Type)
	if addr, ok := to.Address(1); ok {
		return o.As(lang.Place{Location: lang.ValueOf(addr)}, pointer)
	}
	_, cause := f.leadsTo(*contents.Pointer)
	return o.As(lang.Pointee(nil, cmp.Or(cause, ir.OptimizedOut)), pointer)
}

// held returns the value inside any wrappers, such as atomics and cells, and otherwise o.
func (f *frame) held(o lang.Object) lang.Object {
	for i := 0; i < lang.MaxNesting && o.Type != nil; i++ {
		inner := f.Contents(o).Held
		if inner == nil {
			break
		}
		o = *inner
	}
	return o
}

// inside takes one step into a pointer of either sort or a wrapper.
func (f *frame) inside(o lang.Object) (lang.Object, bool) {
	if inner := f.Contents(o).Held; inner != nil {
		return *inner, true
	}
	if o = f.plainPointer(o); o.Type.Underlying().Kind == debuginfo.Pointer {
		return f.Follow(o), true
	}
	return o, false
}

// owner returns the object in which Go's or Rust's dot finds a member: the first
// that has it on the way through pointers and wrappers, or else the last.
func (f *frame) owner(o lang.Object, name string) lang.Object {
	for range lang.MaxNesting {
		if o.Type.Underlying().Kind != debuginfo.Pointer {
			if own, _ := f.Search(o, name); len(own) > 0 {
				break
			}
		}
		inner, ok := f.inside(o)
		if !ok {
			break
		}
		o = inner
	}
	return o
}

// collection returns what Go and Rust index behind pointers and wrappers, and otherwise o.
func (f *frame) collection(o lang.Object) lang.Object {
	for at, i, more := o, 0, true; more && i < lang.MaxNesting; i++ {
		t, contents := at.Type.Underlying(), f.Contents(at)
		switch {
		case t.Kind == debuginfo.Array || contents.Container != nil || f.sequence(at) != nil:
			return at
		case i == 0 && contents.Many:
			return f.plainPointer(o)
		case !f.Of(t.Language).FollowsPointers():
			return o
		}
		at, more = f.inside(at)
	}
	return o
}
