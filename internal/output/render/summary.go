package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Summary gathers the kernel's sums into one row for each event and key. The
// kernel keeps sites apart; their sums are merged here.
type Summary struct {
	encoder
	by     []string
	timed  bool
	events []string
	rows   map[rowKey]*row
}

type rowKey struct{ event, key, marks string }

type row struct {
	rowKey
	count      uint64
	latency    histogram
	unfinished hit.Unfinished
}

// NewSummary returns an empty summary of the events, split by the arguments
// named in by.
func NewSummary(events, by []string, timed bool, o Options) *Summary {
	s := &Summary{encoder: encoder{json: o.JSON, counters: o.Counters}, by: by, timed: timed, events: events, rows: map[rowKey]*row{}}
	if len(by) == 0 {
		for _, event := range events {
			s.row(rowKey{event: event})
		}
	}
	return s
}

func (s *Summary) row(key rowKey) *row {
	if s.rows[key] == nil {
		s.rows[key] = &row{rowKey: key}
	}
	return s.rows[key]
}

// Add takes in one key of the kernel's map, with its value.
func (s *Summary) Add(h *hit.Hit, sums hit.Record) {
	r, count := s.rowOf(h), sums.Uint64(hit.CountAt)
	switch stage := h.Layout.Stage; {
	case stage == ir.Start:
		r.unfinished.Abandoned += count
		return
	case !s.timed:
	case stage.IsTailCall():
		r.unfinished.TailCall += count
	default:
		r.latency.add(sums)
	}
	r.count += count
}

// AddUnfinished takes in calls that still wait in the kernel.
func (s *Summary) AddUnfinished(h *hit.Hit, calls hit.Unfinished) { s.rowOf(h).unfinished.Add(calls) }

// Unfinished returns the calls of all rows that began and were not timed.
func (s *Summary) Unfinished() (all hit.Unfinished) {
	for _, r := range s.rows {
		all.Add(r.unfinished)
	}
	return all
}

func (s *Summary) rowOf(h *hit.Hit) *row {
	s.reset(h)
	s.out = s.out[:0]
	shown := 0
	for _, name := range s.by {
		if v := h.Value(name); v.Cell() != nil {
			s.member(shown, v)
			shown++
		}
	}
	keyLength := len(s.out)
	if s.json {
		s.marks()
	}
	return s.row(rowKey{h.Layout.Event, string(s.out[:keyLength]), string(s.out[keyLength:])})
}

// Totals returns the hits counted, and how many of them have no latency
// because their entry was not seen.
func (s *Summary) Totals() (hits, untimed uint64) {
	for _, r := range s.rows {
		hits += r.count
		if s.timed {
			untimed += r.count - min(r.count, r.latency.count+r.unfinished.TailCall)
		}
	}
	return hits, untimed
}

// Print writes the rows: events in order, and keys by falling count.
func (s *Summary) Print(w io.Writer) error {
	order := map[string]int{}
	for i, event := range s.events {
		order[event] = i
	}
	s.out = s.out[:0]
	for _, r := range slices.SortedFunc(maps.Values(s.rows), func(a, b *row) int {
		return cmp.Or(order[a.event]-order[b.event], cmp.Compare(b.count, a.count), cmp.Compare(a.key, b.key))
	}) {
		if s.json {
			s.jsonRow(r)
		} else {
			s.textRow(r)
		}
	}
	_, err := w.Write(s.out)
	return err
}

func (s *Summary) jsonRow(r *row) {
	s.raw(`{"event":`)
	s.word(r.event)
	s.raw(`,"key":{` + r.key + `},"count":`)
	s.uint(r.count)
	if s.timed {
		s.raw(`,"latency_ns":`)
		s.out = r.latency.appendJSON(s.out)
	}
	if u := r.unfinished; u.Total() > 0 {
		s.out = fmt.Appendf(s.out, `,"unfinished":{"abandoned":%d,"running":%d,"tail_call":%d,"oldest_ns":%d}`, u.Abandoned, u.Running, u.TailCall, u.Oldest)
	}
	s.raw(r.marks + "}\n")
}

func (s *Summary) textRow(r *row) {
	s.word(r.event)
	if r.key != "" {
		s.raw(" " + r.key)
	}
	s.raw(" count=")
	s.uint(r.count)
	if u := r.unfinished; u.Abandoned > 0 {
		s.out = fmt.Appendf(s.out, " abandoned=%d", u.Abandoned)
	}
	if u := r.unfinished; u.Running > 0 {
		s.out = fmt.Appendf(s.out, " running=%d oldest=%s", u.Running, duration(u.Oldest))
	}
	if u := r.unfinished; u.TailCall > 0 {
		s.out = fmt.Appendf(s.out, " tail_call=%d", u.TailCall)
	}
	if r.latency.count == 0 {
		s.raw("\n")
		return
	}
	s.out = r.latency.appendText(s.out)
}
