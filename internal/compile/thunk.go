package compile

import (
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang/cpp"
)

// copiedThunks returns the thunks that never go on to any of a method's bodies.
// g++ copies a small method into them, and says nothing of that in DWARF.
func (b *Binary) copiedThunks(bodies []*body) []*body {
	var all []*body
	for _, method := range bodies {
		if method.name.language != debuginfo.CPlusPlus {
			continue
		}
		for _, s := range b.values.Companions(cpp.ThunkMark, cpp.ThunkTarget)[method.name.linked] {
			if !slices.ContainsFunc(all, func(other *body) bool { return other.entry == s.Addr }) {
				thunk := &body{name: method.name, entry: s.Addr, symbol: s, title: method.title}
				thunk.name.suffix = ""
				all = append(all, thunk)
			}
		}
	}
	return keep(all, func(thunk *body) bool {
		return !b.reaches(thunk, slices.Concat(bodies, keep(all, func(other *body) bool { return other != thunk }))) && !b.holdsCopy(thunk)
	})
}

// reaches reports whether a thunk is, or calls, the start of one of the bodies.
func (b *Binary) reaches(thunk *body, bodies []*body) bool {
	branches := b.branches(thunk)
	return slices.ContainsFunc(bodies, func(to *body) bool {
		return !to.name.isPart() && (to.frameEntry() == thunk.entry || slices.ContainsFunc(branches, func(br arch.Branch) bool {
			return !br.Indirect && (br.Target == to.entry || b.exits().Imported(br.Target) == to.name.linked)
		}))
	}) || b.jumpsThroughSlot(thunk)
}

// jumpsThroughSlot recognises a thunk built with -fno-plt: a few adjustments, and
// a jump through the GOT.
func (b *Binary) jumpsThroughSlot(thunk *body) bool {
	f, err := b.decode(thunk.entry)
	return err == nil && slices.ContainsFunc(f.Exits(), func(e arch.Exit) bool {
		return e.Kind == arch.IndirectTailCall && b.exits().ImportedAt(e.Target) == thunk.name.linked
	})
}

// holdsCopy reports whether DWARF describes something as inlined in a thunk, so
// that the copy is a body like any other.
func (b *Binary) holdsCopy(thunk *body) bool {
	data, err := b.dwarf()
	if err != nil {
		return false
	}
	f, _ := data.FunctionAt(thunk.entry)
	return f != nil && f.Outermost().HasCopyOf(thunk.name.linked)
}

// withThunks adds the thunks that are heads in their own right. Nothing says
// where their values are, and their "this" is another base's.
func (c *compilation) withThunks(t *target, f *function, heads []*body) []*body {
	if c.wantsValues {
		c.noteThunks(t, f.bodies)
		return heads
	}
	return slices.Concat(heads, c.copiedThunks(f.bodies))
}

func (b *Binary) noteThunks(t *target, bodies []*body) {
	var names []string
	for _, thunk := range b.copiedThunks(bodies) {
		names = append(names, thunk.symbol.Name)
	}
	if len(names) > 0 {
		t.notef("calls of %s through another base class are not covered: the compiler copied it into a thunk, with no debug information; probe %s too",
			t.title, some(names))
	}
}
