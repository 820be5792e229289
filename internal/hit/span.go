package hit

import (
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// laySpan lays out what waits from a span's start to its end. It lies where a
// call's entry would, and a site's own call keeps its values behind it.
func (p *Plan) laySpan(args []ir.Arg) *Entry {
	a := allocator{plan: p, end: EntryThreadAt + 8}
	span := &Entry{Counters: a.counters(len(p.Counters))}
	for i := range args {
		if args[i].Carried {
			span.Cells = append(span.Cells, a.whole(&args[i]))
		}
	}
	span.Size, span.Zero = a.end-HeaderSize, a.zero
	p.EntrySize = max(p.EntrySize, span.Size)
	return span
}

// ownArgs returns the arguments that a site reads itself.
func ownArgs(site *ir.Site) []ir.Arg {
	if site.Span != ir.Closes {
		return site.Args
	}
	return slices.DeleteFunc(slices.Clone(site.Args), func(arg ir.Arg) bool { return arg.Carried })
}

// needsCall reports whether a site wants anything from its function's entry.
// Where a span closes, times and counters run from the span's start instead.
func (p *Plan) needsCall(site *ir.Site) bool {
	return p.Timed && site.Span == "" || site.Stage != "" || site.Call != nil && site.Call.HasTailCall() ||
		slices.ContainsFunc(ownArgs(site), func(arg ir.Arg) bool {
			measured := arg.Value.Kind == ir.Latency || arg.Value.Kind == ir.Delta
			return argNeedsEntry(arg) && (!measured || site.Span != ir.Closes)
		})
}
