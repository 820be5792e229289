package hit

// CounterSize is that of struct bpf_perf_event_value: the count, then the
// times enabled and running.
const CounterSize = 24

// Reading is a perf counter's count, with the times that scale it.
type Reading struct{ count, enabled, running uint64 }

// Count returns the count, scaled up if the counter had to share its hardware.
// It fails if the counter never ran.
func (r Reading) Count() (n uint64, scaled, ok bool) {
	switch {
	case r.running >= r.enabled:
		return r.count, false, true
	case r.running == 0:
		return 0, false, false
	default:
		return uint64(float64(r.count) * float64(r.enabled) / float64(r.running)), true, true
	}
}

func (h *Hit) reading(counters, index int) Reading {
	r, at := h.Record, counters+8+index*CounterSize
	return Reading{r.Uint64(at), r.Uint64(at + 8), r.Uint64(at + 16)}
}

// Counter returns one of the counters of a stream that has some.
func (h *Hit) Counter(index int) Reading {
	if h.Record[h.Layout.Counters] != Read {
		return Reading{enabled: 1}
	}
	return h.reading(h.Layout.Counters, index)
}

// Delta returns a Delta, given the index of the counter that its cell names.
func (v Value) Delta(index int) Reading {
	l := v.hit.Layout
	before, after := v.hit.reading(l.Entry.Counters, index), v.hit.reading(l.Counters, index)
	return Reading{v.Uint(), after.enabled - before.enabled, after.running - before.running}
}
