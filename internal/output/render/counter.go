package render

import "github.com/goprobe/goprobe/internal/hit"

// count writes a reading, marked if it was scaled.
func (e *encoder) count(r hit.Reading) {
	n, scaled, ok := r.Count()
	if !ok {
		e.unreadable(hit.CauseCounter)
		return
	}
	if scaled {
		e.pick("", "~")
		e.scaled = e.note(e.scaled)
	}
	e.uint(n)
}

func (e *encoder) allCounters() {
	for i, name := range e.counters {
		e.key(i, name)
		e.path = append(e.path, name...)
		e.count(e.hit.Counter(i))
		e.path = e.path[:0]
	}
}
