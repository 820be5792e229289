package compile

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
)

// A function with a version for each CPU, by target or target_clones, has the
// symbols f.avx2, f.default and so on. f.resolver picks one, once, at load time.
const resolverSuffix = ".resolver"

// nameOf is symbolName, but takes the versions of a function for its clones.
func (b *Binary) nameOf(s elfsym.Symbol) name {
	if s.Kind == elfsym.IFunc {
		// Compilers name it as they like: f, f.ifunc, or mangled twice.
		if base, ok := b.versionsPickedAt(s.Addr); ok {
			n := symbolName(base)
			n.versioned = true
			return n
		}
	}
	n := symbolName(s.Name)
	if base, _, dotted := strings.Cut(n.linked, "."); dotted && b.resolvers()[base] != nil {
		n = symbolName(base)
		n.suffix, n.versioned = s.Name[len(base):], true
	}
	return n
}

// resolvers returns the resolver of each function that has versions.
func (b *Binary) resolvers() map[string][]elfsym.Symbol {
	return b.values.Companions(resolverSuffix, func(symbol string) (string, bool) {
		base, ok := strings.CutSuffix(symbol, resolverSuffix)
		return base, ok && !pclntab.IsGo(b.elf)
	})
}

func (b *Binary) versionsPickedAt(addr uint64) (base string, ok bool) {
	for base, resolver := range b.resolvers() {
		if resolver[0].Addr == addr {
			return base, true
		}
	}
	return "", false
}

// dropResolver leaves f with only its versions, if it has some.
func (b *Binary) dropResolver(f *function) {
	if !slices.ContainsFunc(f.bodies, func(x *body) bool { return x.name.versioned }) {
		return
	}
	versions := keep(f.bodies, func(x *body) bool {
		_, picks := b.versionsPickedAt(x.frameEntry())
		return !picks
	})
	if len(versions) > 0 && len(versions) < len(f.bodies) {
		f.bodies = versions
		f.notef("%s is an IFUNC with a version for each kind of CPU, and all of them are probed", f.title)
	}
}
