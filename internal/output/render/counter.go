package render

import (
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
)

// reading is a perf counter's count, with the times that scale it.
type reading struct{ count, enabled, running uint64 }

func (e *encoder) reading(counters, index int) reading {
	r, at := e.hit.Record, counters+8+index*hit.CounterSize
	return reading{r.Uint64(at), r.Uint64(at + 8), r.Uint64(at + 16)}
}

// count writes a reading, scaled up and marked if the counter had to share
// its hardware.
func (e *encoder) count(r reading) {
	switch {
	case r.running >= r.enabled:
		e.uint(r.count)
	case r.running == 0:
		e.unreadable(causeCounter)
	default:
		e.pick("", "~")
		e.uint(uint64(float64(r.count) * float64(r.enabled) / float64(r.running)))
		e.scaled = e.note(e.scaled)
	}
}

func (e *encoder) allCounters() {
	at := e.hit.Layout.Counters
	for i, name := range e.counters {
		e.key(i, name)
		e.path = append(e.path, name...)
		if e.hit.Record[at] == hit.Read {
			e.count(e.reading(at, i))
		} else {
			e.unreadable(causeCounter)
		}
		e.path = e.path[:0]
	}
}

func (e *encoder) delta(c *hit.Cell) {
	index := slices.Index(e.counters, c.Text)
	before, after := e.reading(e.hit.Layout.Entry.Counters, index), e.reading(e.hit.Layout.Counters, index)
	e.count(reading{e.hit.Record.Uint64(c.Slot), after.enabled - before.enabled, after.running - before.running})
}
