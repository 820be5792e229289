package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
)

// Print writes the rows of a reading that was taken at a time.
func (s *Summary) Print(w io.Writer, at time.Time) error {
	s.out = s.out[:0]
	for _, r := range s.shown() {
		if s.json {
			s.jsonRow(r, at)
		} else {
			s.textRow(r, at)
		}
	}
	_, err := w.Write(s.out)
	return err
}

func (s *Summary) jsonRow(r *row, at time.Time) {
	s.raw("{")
	if s.o.Delta {
		s.raw(at.UTC().Format(`"time":"2006-01-02T15:04:05.000000000Z",`))
	}
	s.raw(`"event":`)
	s.word(r.event)
	s.raw(`,"key":{` + r.key + `},"count":`)
	s.uint(r.count)
	if s.observed != nil {
		s.raw(`,"observed":` + share(*s.observed, 1, 4))
	}
	if s.plan.Timed {
		s.raw(`,"latency_ns":`)
		s.out = r.tally("").appendJSON(s.out)
	}
	s.object("sum", s.plan.Sums, func(name string) {
		if sum := r.sum(name); sum != nil {
			s.raw(sum.String())
		} else {
			s.raw("null")
		}
	})
	s.object("hist", s.plan.Hists, func(name string) { s.out = r.tally(name).appendJSON(s.out) })
	s.object("unreadable", r.unreadable(), func(name string) { s.uint(r.tally(name).unread) })
	if u := r.unfinished; u.Total() > 0 {
		s.out = fmt.Appendf(s.out, `,"unfinished":{"abandoned":%d,"running":%d,"tail_call":%d,"oldest_ns":%d}`, u.Abandoned, u.Running, u.TailCall, u.Oldest)
	}
	s.raw(r.marks + "}\n")
}

// share formats a part of a whole to some digits. It never rounds up to the whole.
func share(part, whole float64, digits int) string {
	if part < 1 {
		part = min(part, 1-math.Pow10(-digits))
	}
	return strconv.FormatFloat(part*whole, 'g', digits, 64)
}

// object adds a JSON object to a row, unless it would be empty.
func (s *Summary) object(key string, names []string, value func(name string)) {
	if len(names) == 0 {
		return
	}
	s.raw(`,"` + key + `":{`)
	for i, name := range names {
		s.key(i, name)
		value(name)
	}
	s.raw("}")
}

// unreadable returns the names of the values that some of the row's hits lacked.
func (r *row) unreadable() (names []string) {
	for i := range r.tallies {
		if t := &r.tallies[i]; t.Name != "" && t.unread > 0 {
			names = append(names, t.Name)
		}
	}
	return names
}

// figure is a number in a row of text.
type figure struct{ name, value string }

func of(function, name string) string {
	return function + "(" + string(appendBare(nil, bytesOf(name))) + ")"
}

// counts returns a row's figures, other than those of its histograms.
func (s *Summary) counts(r *row) []figure {
	figures := []figure{{"count", fmt.Sprint(r.count)}}
	if s.observed != nil {
		figures = append(figures, figure{"observed", share(*s.observed, 100, 3) + "%"})
	}
	for _, name := range s.plan.Sums {
		value := "<unreadable>"
		if sum := r.sum(name); sum != nil {
			value = r.tally(name).format(sum)
		}
		figures = append(figures, figure{of("sum", name), value})
	}
	for _, name := range r.unreadable() {
		figures = append(figures, figure{of("unreadable", name), fmt.Sprint(r.tally(name).unread)})
	}
	return append(figures, unfinishedFigures(r.unfinished)...)
}

func unfinishedFigures(u hit.Unfinished) []figure {
	return slices.DeleteFunc([]figure{
		{"abandoned", fmt.Sprint(u.Abandoned)}, {"running", fmt.Sprint(u.Running)}, {"oldest", duration(u.Oldest)}, {"tail_call", fmt.Sprint(u.TailCall)},
	}, func(f figure) bool { return f.value == "0" || f.name == "oldest" && u.Running == 0 })
}

func (s *Summary) textRow(r *row, at time.Time) {
	if s.o.Delta {
		s.raw(at.Format("15:04:05.000000 "))
	}
	s.word(r.event)
	if r.key != "" {
		s.raw(" " + r.key)
	}
	for _, f := range s.counts(r) {
		s.raw(" " + f.name + "=" + f.value)
	}
	if s.plan.Timed {
		s.out = r.tally("").appendText(s.out)
	} else {
		s.raw("\n")
	}
	for _, name := range s.plan.Hists {
		if t := r.tally(name); t.count > 0 {
			s.raw("  ")
			s.word(name)
			s.raw(":")
			s.out = t.appendText(s.out)
		}
	}
}
