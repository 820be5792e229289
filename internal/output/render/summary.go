package render

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Order is the figure by which rows are sorted, largest first.
type Order string

// The orders. Without one, rows go by event and then by count.
const (
	ByCount Order = "count"
	BySum   Order = "sum"
	ByP99   Order = "p99"
	ByMax   Order = "max"
)

// SummaryOptions say which rows a summary shows.
type SummaryOptions struct {
	Options
	Events []string
	Sort   Order
	// Top, if set, keeps that many rows, and none with a count of 0.
	Top int
	// Delta says that each reading has only what came since the last.
	Delta bool
}

// Summary gathers the kernel's sums into one row for each event and key. The
// kernel keeps sites apart; their sums are merged here.
type Summary struct {
	encoder
	o    SummaryOptions
	plan *hit.Plan
	rows map[rowKey]*row
	// earlier is what the readings before this one add to the totals.
	earlier hit.Totals
	// told counts, under Delta, the calls that were shown as abandoned and still
	// wait. The kernel counts each again when another call takes its place.
	told map[rowKey]uint64
	// observed is the reading's share of time with the probes in, or nil without a budget.
	observed *float64
}

type rowKey struct{ event, key, marks string }

type row struct {
	rowKey
	count uint64
	// tallies are indexed as the plan's are.
	tallies    []tally
	unfinished hit.Unfinished
}

// NewSummary returns an empty summary.
func NewSummary(plan *hit.Plan, o SummaryOptions) *Summary {
	return &Summary{encoder: encoder{json: o.JSON, counters: o.Counters}, o: o, plan: plan, told: map[rowKey]uint64{}}
}

// Begin starts a reading.
func (s *Summary) Begin() {
	if s.o.Delta {
		s.earlier = s.Totals()
		s.earlier.Unfinished.Running, s.earlier.Unfinished.Oldest = 0, 0
	}
	s.rows = map[rowKey]*row{}
	if len(s.plan.By) == 0 {
		for _, event := range s.o.Events {
			s.row(rowKey{event: event})
		}
	}
}

// Observe gives the rows the share of the time that the probes were in.
func (s *Summary) Observe(share float64) { s.observed = &share }

func (s *Summary) row(key rowKey) *row {
	if s.rows[key] == nil {
		r := &row{rowKey: key, tallies: make([]tally, len(s.plan.Tallies))}
		for i := range r.tallies {
			r.tallies[i].Tally = &s.plan.Tallies[i]
		}
		s.rows[key] = r
	}
	return s.rows[key]
}

// Add takes in one key of the kernel's map, with its value.
func (s *Summary) Add(h *hit.Hit, sums hit.Record) {
	key, count := s.keyOf(h), sums.Uint64(hit.CountAt)
	if h.Layout.Stage == ir.Start {
		again := min(count, s.told[key])
		if s.told[key] -= again; s.told[key] == 0 {
			delete(s.told, key)
		}
		s.addUnfinished(key, hit.Unfinished{Abandoned: count - again})
		return
	}
	r := s.row(key)
	r.count += count
	for i := range r.tallies {
		if t := &r.tallies[i]; t.Name == "" && h.Layout.Stage.IsTailCall() {
			r.unfinished.TailCall += count
		} else {
			t.add(sums)
		}
	}
}

// AddUnfinished takes in calls that still wait in the kernel. Under Delta, it is
// given each abandoned call once.
func (s *Summary) AddUnfinished(h *hit.Hit, calls hit.Unfinished) {
	key := s.keyOf(h)
	if s.o.Delta && calls.Abandoned > 0 {
		s.told[key] += calls.Abandoned
	}
	s.addUnfinished(key, calls)
}

func (s *Summary) addUnfinished(key rowKey, calls hit.Unfinished) {
	if calls.Total() > 0 {
		s.row(key).unfinished.Add(calls)
	}
}

func (s *Summary) keyOf(h *hit.Hit) rowKey {
	s.reset(h)
	s.out = s.out[:0]
	shown := 0
	for _, name := range s.plan.By {
		if v := h.Value(name); v.Cell() != nil {
			s.member(shown, v)
			shown++
		}
	}
	keyLength := len(s.out)
	if s.json {
		s.marks()
	}
	return rowKey{h.Layout.Event, string(s.out[:keyLength]), string(s.out[keyLength:])}
}

// Totals returns the sums over all rows, since the run began.
func (s *Summary) Totals() hit.Totals {
	all := s.earlier
	all.Unread = map[string]uint64{}
	maps.Copy(all.Unread, s.earlier.Unread)
	for _, r := range s.rows {
		all.Hits += r.count
		all.Unfinished.Add(r.unfinished)
		for i := range r.tallies {
			all.Unread[r.tallies[i].Name] += r.tallies[i].unread
		}
	}
	return all
}

// tally returns what a row has of a value, or of the latency for "".
func (r *row) tally(name string) *tally {
	return &r.tallies[slices.IndexFunc(r.tallies, func(t tally) bool { return t.Name == name })]
}

// sum is nil if there were hits, and none had a value to add.
func (r *row) sum(name string) *big.Int {
	if t := r.tally(name); r.count == 0 || t.unread < r.count {
		return &t.sum
	}
	return nil
}

// rank returns the figure that a row is sorted by, or nil if it has none. That
// is of the first value that has such a figure, or else of the latency.
func (s *Summary) rank(r *row) *big.Int {
	switch s.o.Sort {
	case BySum:
		return r.sum(cmp.Or(slices.Concat(s.plan.Sums, s.plan.Hists)...))
	case ByP99, ByMax:
		t := r.tally(cmp.Or(s.plan.Hists...))
		if t.count > 0 && s.o.Sort == ByP99 {
			return t.quantile(0.99)
		}
		return t.max
	default:
		return signed(r.count, false)
	}
}

// shown returns the rows to show, in order.
func (s *Summary) shown() []*row {
	position, ranks := map[string]int{}, map[*row]*big.Int{}
	for i, event := range s.o.Events {
		position[event] = i
	}
	lowest := new(big.Int).Lsh(big.NewInt(-1), 128)
	for _, r := range s.rows {
		if r.count > 0 || s.o.Top == 0 {
			ranks[r] = cmp.Or(s.rank(r), lowest)
		}
	}
	rows := slices.SortedFunc(maps.Keys(ranks), func(a, b *row) int {
		first, second := ranks[b].Cmp(ranks[a]), position[a.event]-position[b.event]
		if s.o.Sort == "" && s.o.Top == 0 {
			first, second = second, first
		}
		return cmp.Or(first, second, cmp.Compare(b.count, a.count), cmp.Compare(a.key, b.key), cmp.Compare(a.marks, b.marks))
	})
	return rows[:min(len(rows), cmp.Or(s.o.Top, len(rows)))]
}
