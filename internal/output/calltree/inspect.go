package calltree

import "slices"

// maxInspected is how many of a tree's open calls a look covers, from the root down.
const maxInspected = 64

// Process is the traced program as it is now.
type Process interface {
	// HasEnded reports whether what runs a tree is gone: its thread or, if it has a Stack, its process.
	HasEnded(*Tree) bool
	// HasLeft reports whether a call's frame is known to be gone. resume is the
	// return address that it should hold, or 0 if that is not known.
	HasLeft(t *Tree, frame int64, resume uint64) bool
}

// Inspector finds the calls that were abandoned with no later hit to tell of it.
type Inspector struct {
	builder *Builder
	// last is when the previous look began, and suspects what it found.
	last     uint64
	suspects map[*growing]finding
}

// finding says that all but the outermost calls of a tree are gone, as they stood at a hit.
type finding struct {
	keep  int
	hit   uint64
	ended bool
}

// NewInspector returns an inspector of the builder's growing trees.
func (b *Builder) NewInspector() *Inspector { return &Inspector{builder: b} }

// Look ends the calls that it finds gone, if the previous look did too and their
// tree has had no hit since. All hits up to the end of that look must have been
// added, so that a call which returned is not taken for one. lost is the stream's total.
func (in *Inspector) Look(now, lost uint64, p Process) {
	b, suspects := in.builder, map[*growing]finding{}
	for _, g := range b.oldestFirst() {
		if g.now >= in.last {
			continue
		}
		found := b.inspect(g, p)
		found.hit = g.now
		if before, ok := in.suspects[g]; !ok || before != found {
			if found.keep < len(g.calls) {
				suspects[g] = found
			}
			continue
		}
		cause := Abandoned
		if lost > g.lost { // catchUp counts it, unless the tree ends here
			cause = Lost
		}
		if cause == Lost && found.keep == 0 {
			g.Lost += lost - g.lost
		}
		for len(g.calls) > found.keep {
			if found.ended {
				g.confirm()
			}
			b.pop(g, cause)
		}
	}
	in.last, in.suspects = now, suspects
}

func (b *Builder) inspect(g *growing, p Process) finding {
	if p.HasEnded(&g.Tree) {
		return finding{ended: true}
	}
	gone := slices.IndexFunc(g.calls[:min(len(g.calls), maxInspected)], func(c open) bool {
		if c.left { // a uretprobe's trampoline writes there, before its hit
			c.resume = 0
		}
		return p.HasLeft(&g.Tree, c.frame, c.resume)
	})
	if gone < 0 {
		return finding{keep: len(g.calls)}
	}
	return finding{keep: gone}
}
