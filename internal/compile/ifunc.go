package compile

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// resolveIFunc replaces an IFUNC's resolver, which runs once at load time, with
// every implementation that it can choose. A process runs only one of them, so
// no knowledge of its CPU is needed.
func (c *compilation) resolveIFunc(f *function, resolver *body) error {
	var choices []uint64
	complete := false
	if code, ok := c.codeAt(resolver.entry); ok && c.info.Arch == ir.AMD64 {
		choices, complete = resolverChoices(code, resolver.entry)
	}
	choices = keep(choices, func(addr uint64) bool {
		complete = complete && c.elf.IsCode(addr)
		return c.elf.IsCode(addr)
	})
	var bodies []*body
	var labels []string
	for _, addr := range choices {
		b := c.bodyAt(addr)
		if b.entry != addr || b.symbol.Name == "" {
			b = &body{entry: addr, name: resolver.name}
		}
		bodies, labels = append(bodies, b), append(labels, c.pointAt(addr))
	}
	kind := c.spec.Point.Kind
	switch {
	case !complete || len(bodies) == 0:
		return c.refuseIFunc(f, resolver, labels, "goprobe cannot tell all that it may choose")
	case kind != probespec.AtEntry:
		return c.refuseIFunc(f, resolver, labels, "an offset or a line fits only one")
	case slices.ContainsFunc(bodies, func(b *body) bool { return c.fallsBack(b, choices) }):
		return c.refuseIFunc(f, resolver, labels, "one falls back on another, so probing all would count calls twice")
	}
	f.bodies = bodies
	f.notef("%s is an IFUNC, so its %s probed, whatever name they are called by: %s",
		f.title, count(len(bodies), "implementation is", "implementations are"), some(labels))
	return nil
}

func (b *Binary) fallsBack(from *body, others []uint64) bool {
	return slices.ContainsFunc(b.branches(from), func(br arch.Branch) bool {
		return br.Target != from.entry && slices.Contains(others, br.Target)
	})
}

// pointAt spells the function that starts at addr.
func (b *Binary) pointAt(addr uint64) string {
	if s, ok := b.elf.SymbolAt(addr); ok && s.Addr == addr {
		if s.OldVersion {
			return s.Qualified()
		}
		return spell(s.Name).String()
	}
	return hex(addr)
}

func (c *compilation) refuseIFunc(f *function, resolver *body, candidates []string, reason string) error {
	if len(candidates) == 0 {
		candidates = c.namedLikeImplementations(resolver)
	}
	err := c.spec.Errorf(c.spec.Point.Name.Span, "%s is an IFUNC, whose resolver picks an implementation at load time, and %s", f.title, reason)
	if len(candidates) == 0 {
		return err.Hint("probe the implementation by its own name or address; the file's debug symbols have the names")
	}
	return err.Hint("probe one of the candidates: %s", strings.Join(candidates[:min(len(candidates), maxCandidates)], ", "))
}

// namedLikeImplementations guesses by the habits of glibc (__strlen_asimd) and
// of target_clones (f.avx2).
func (b *Binary) namedLikeImplementations(resolver *body) []string {
	name := strings.TrimLeft(resolver.name.linked, "_")
	var found []string
	for _, s := range b.elf.Containing(name) {
		rest, ok := strings.CutPrefix(strings.TrimLeft(s.Name, "_"), name)
		if ok && s.Kind == elfsym.Func && !s.Undefined && s.Addr != resolver.entry && rest != "" && strings.ContainsAny(rest[:1], "_.") {
			found = append(found, spell(s.Name).String())
		}
	}
	return found
}
