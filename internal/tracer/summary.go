package tracer

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
)

// Table gathers the readings of a summary.
type Table interface {
	// Begin starts a reading.
	Begin()
	// Observe gives a reading the share of its time that the probes were in, under a budget.
	Observe(share float64)
	// Add is given a key, as the hit that it stands for, and its sums.
	Add(*hit.Hit, hit.Record)
	// AddUnfinished is given calls that still wait, as the hit that they would be.
	AddUnfinished(*hit.Hit, hit.Unfinished)
	// Totals covers the whole run so far.
	Totals() hit.Totals
}

// Summarize reads the sums at each interval, if that is set, and once more when
// the run has ended. After each reading it calls show, with the time of it.
func Summarize(s *Session, interval time.Duration, table Table, show func(time.Time) error) (hits, lost uint64, err error) {
	read := func() (err error) {
		table.Begin()
		at := time.Now()
		if s.budget != nil {
			table.Observe(s.budget.observed(s.Stream.Delta()))
		}
		if lost, err = s.Stream.Summary(func(h *hit.Hit, sums hit.Record) { table.Add(s.named(h), sums) }); err != nil {
			return err
		}
		if err = s.Stream.Unfinished(func(h *hit.Hit, calls hit.Unfinished) { table.AddUnfinished(s.named(h), calls) }); err != nil {
			return err
		}
		return show(at)
	}
	for ticks := time.Tick(interval); s.Cause() == nil; {
		select {
		case <-s.Done():
		case <-ticks:
			s.Stream.FindAbandoned()
			if err = read(); err != nil {
				s.Stop()
			}
		}
	}
	s.Wait()
	s.Stream.FindAbandoned()
	s.Stream.Stop()
	err = cmp.Or(err, read())
	totals := table.Totals()
	s.logTotals(totals, lost)
	return totals.Hits, lost, err
}

// logTotals says what the rows leave out.
func (s *Session) logTotals(totals hit.Totals, lost uint64) {
	for _, t := range s.Stream.Plan().Tallies {
		switch n := totals.Unread[t.Name]; {
		case n == 0:
		case t.Name == "":
			s.Log.Printf(Info, "%d hits have no latency: their entry was not seen", n)
		default:
			s.Log.Printf(Info, "%d hits had an unreadable %s: they are counted, but not added up", n, t.Name)
		}
	}
	if keys, full := s.Stream.SummaryFull(); lost > 0 && full {
		s.Log.Printf(Warning, "the map is full at %d keys, and hits with other values are counted as lost; narrow them with --where", keys)
	}
	noun := "call"
	if s.Stream.Plan().Sites[0].Span != "" {
		noun = "span"
	}
	if totals.Unfinished.Total() > 0 {
		s.Log.Printf(Info, "%s", describeUnfinished(totals.Unfinished, noun))
	}
}

func describeUnfinished(u hit.Unfinished, noun string) string {
	var parts []string
	if u.Abandoned > 0 {
		parts = append(parts, fmt.Sprintf("%d abandoned", u.Abandoned))
	}
	if u.Running > 0 {
		parts = append(parts, fmt.Sprintf("%d running for up to %v", u.Running, time.Duration(u.Oldest).Round(time.Microsecond)))
	}
	if u.TailCall > 0 {
		parts = append(parts, fmt.Sprintf("%d left by a tail call", u.TailCall))
	}
	if u.Total() != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s did not finish: %s", u.Total(), noun, strings.Join(parts, ", "))
}

// Events returns the names of the events that are traced.
func (s *Session) Events() []string {
	names := make([]string, len(s.Stream.Probes))
	for i := range names {
		names[i] = s.Stream.Probes[i].Name()
	}
	return names
}
