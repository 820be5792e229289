package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang/cpp"
)

func (f *function) notef(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// heads returns the bodies at which calls of f begin. Compilers pass a call
// through several bodies, and only one of them may be probed.
func (b *Binary) heads(f *function) []*body {
	// Versions of a symbol may be the same code.
	heads := slices.CompactFunc(slices.Clone(withoutGoWrappers(f)), func(x, y *body) bool { return x.entry == y.entry && !x.inlined && !y.inlined })
	heads = b.withoutParts(f, heads)
	if calls := keep(heads, func(h *body) bool { return !cpp.Resumes(h.symbol.Name, h.dwarf) }); len(calls) > 0 {
		if slices.ContainsFunc(heads, func(h *body) bool { return h.inlined && !slices.Contains(calls, h) }) {
			f.notef("the coroutine %s was inlined, and a call of it that left no code of its own gives no hit", f.title)
		}
		heads = calls
	}
	return keep(heads, func(h *body) bool { return !b.delegates(h, heads) })
}

// withoutGoWrappers drops the bodies that only adapt a call for the real one.
// A wrapper that inlined the real one still holds a copy, which stays.
func withoutGoWrappers(f *function) []*body {
	isShape := func(b *body) bool { return strings.Contains(b.name.linked, "go.shape.") }
	generic := slices.ContainsFunc(f.bodies, isShape)
	real := keep(f.bodies, func(b *body) bool { return !b.isGoWrapper() && (!generic || isShape(b)) })
	if len(real) > 0 {
		return real
	}
	f.notef("%s is a wrapper made by the compiler, so calls that go straight to the real function do not reach it", f.title)
	return f.bodies
}

// withoutParts drops the tails of functions that gcc split. Each is entered
// from a head, inlined or not, which has already counted the call.
func (b *Binary) withoutParts(f *function, bodies []*body) []*body {
	isTail := func(x *body) bool { return x.name.isPart() || x.inlined && x.dwarf != nil && x.dwarf.SplitPart() }
	heads := keep(bodies, func(x *body) bool { return !isTail(x) })
	switch {
	case len(heads) == len(bodies):
	case len(heads) == 0:
		if !strings.Contains(f.title, ".part") {
			f.notef("only the tail that the compiler split off %s is left, so calls that return early are not covered", f.title)
		}
		return bodies
	case heads[0].dwarf == nil:
		f.notef("the compiler split %s to inline its first part; without debug information those calls are not covered", f.title)
	}
	return heads
}

// delegates reports whether h is a variant of a C++ constructor or destructor
// that hands over to another. The deleting destructor (D0) runs the complete
// one (D1), and a complete one may run the base one (D2, C2).
func (b *Binary) delegates(h *body, all []*body) bool {
	if h.name.language != debuginfo.CPlusPlus {
		return false
	}
	return slices.ContainsFunc(all, func(other *body) bool {
		if !cpp.IsLaterVariant(h.name.linked, other.name.linked) {
			return false
		}
		if other.inlined {
			return other.dwarf.Caller.Entry == h.entry && other.dwarf.Caller.Inlined() == h.inlined
		}
		return slices.ContainsFunc(b.branches(h), func(br arch.Branch) bool { return br.Target == other.entry && h.entry != other.entry })
	})
}
