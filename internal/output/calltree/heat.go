package calltree

import (
	"slices"
	"time"

	"github.com/goprobe/goprobe/internal/ir"
)

// A function is hot if it gives hotHits hits, which is some 10,000 calls, within
// hotWithin and beneath no more than hotRoots root calls.
const (
	hotHits   = 20_000
	hotWithin = 10 * time.Second
	hotRoots  = 100
)

// heat finds the functions whose calls would swamp the trees.
type heat struct {
	funcs []funcHeat
	// roots counts the trees that have begun.
	roots   int
	dropped []string
}

// funcHeat counts a function's hits since a time, and since heat.roots was roots.
type funcHeat struct {
	hits, roots int
	since       uint64
	dropped     bool
}

// isHot counts a hit.
func (h *heat) isHot(m *moment) bool {
	f := &h.funcs[m.Func]
	if f.hits == 0 || m.time > f.since+uint64(hotWithin) || h.roots > f.roots+hotRoots {
		*f = funcHeat{since: m.time, roots: h.roots}
	}
	f.hits++
	return f.hits == hotHits
}

// drop leaves out the callees of one name, such as the copies of a header's function.
func (b *Builder) drop(name string) {
	var funcs []int
	for i := range b.Funcs {
		if fn := &b.Funcs[i]; fn.Name == name && !fn.Root {
			b.funcs[i].dropped, funcs = true, append(funcs, i)
			b.erase(fn)
		}
	}
	b.dropped = append(b.dropped, name)
	b.Drop(funcs)
}

// erase takes a function out of the growing trees, as some of its calls would pass for all.
func (b *Builder) erase(fn *ir.TreeFunc) {
	for _, g := range b.oldestFirst() {
		weight := 0
		for i := len(g.calls) - 1; i >= 0; i-- {
			c := &g.calls[i]
			sure := without(c.Calls[:c.sure], fn)
			if c.Calls, c.sure = slices.Concat(sure, without(c.Calls[c.sure:], fn)), len(sure); c.Func != fn {
				weight += totalWeight(c.Call)
				continue
			}
			g.calls[i-1].Calls = append(g.calls[i-1].Calls, c.Calls...)
			g.calls = slices.Delete(g.calls, i, i+1)
		}
		b.weigh(g, weight-g.weight)
	}
}
