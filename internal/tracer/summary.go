package tracer

import (
	"fmt"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
)

// Table gathers one reading of a summary.
type Table interface {
	// Add is given a key, as the hit that it stands for, and its sums.
	Add(*hit.Hit, hit.Record)
	// AddUnfinished is given calls that still wait, as the hit that they would be.
	AddUnfinished(*hit.Hit, hit.Unfinished)
	Unfinished() hit.Unfinished
	// Totals returns the hits so far, and how many of them have no latency.
	Totals() (hits, untimed uint64)
}

// Summarize shows the sums at each interval, if that is set, and once more when
// the run has ended. Each reading goes into a table of its own.
func Summarize[T Table](s *Session, interval time.Duration, newTable func() T, show func(T) error) (hits, lost uint64, err error) {
	var table T
	read := func() (err error) {
		table = newTable()
		if lost, err = s.Stream.Summary(table.Add); err != nil {
			return err
		}
		if err = s.Stream.Unfinished(table.AddUnfinished); err != nil {
			return err
		}
		return show(table)
	}
	for ticks := time.Tick(interval); s.Cause() == nil; {
		select {
		case <-s.Done():
		case <-ticks:
			if s.Stream.FindAbandoned(); read() != nil {
				s.Stop() // the last attempt below reports it
			}
		}
	}
	s.Wait()
	s.Stream.FindAbandoned()
	s.Stream.Stop()
	err = read()
	hits, untimed := table.Totals()
	if untimed > 0 {
		s.Log.Printf(Info, "%d hits have no latency: their entry was not seen", untimed)
	}
	if keys, full := s.Stream.SummaryFull(); lost > 0 && full {
		s.Log.Printf(Warning, "the map is full at %d keys, and hits with other values are counted as lost; narrow them with --where", keys)
	}
	if calls := table.Unfinished(); calls.Total() > 0 {
		s.Log.Printf(Info, "%s", describeUnfinished(calls))
	}
	return hits, lost, err
}

func describeUnfinished(u hit.Unfinished) string {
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
	calls := "calls"
	if u.Total() == 1 {
		calls = "call"
	}
	return fmt.Sprintf("%d %s did not finish: %s", u.Total(), calls, strings.Join(parts, ", "))
}

// Events returns the names of the events that are traced.
func (s *Session) Events() []string {
	names := make([]string, len(s.Stream.Probes))
	for i := range names {
		names[i] = s.Stream.Probes[i].Name()
	}
	return names
}
