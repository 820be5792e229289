// Package render turns hits and summaries into text and JSON.
package render

import (
	"io"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// flushAt is how much output gathers before a write.
const flushAt = 256 << 10

// Options choose the form of the output.
type Options struct {
	JSON bool
	// Sites ends each line of text with the hit's site.
	Sites bool
	// Counters are the names of the counters in each record.
	Counters []string
	// Boot is the time at which CLOCK_MONOTONIC read zero.
	Boot time.Time
}

// Printer writes hits, one a line. Every write is of whole lines.
type Printer struct {
	encoder
	w     io.Writer
	boot  int64
	sites bool
	// stamp is the time of day, formatted once for each second.
	second  int64
	stamp   []byte
	origins [64]origin
	// keys has, by site, what comes before each argument.
	keys [][]string
}

// NewPrinter returns a printer that writes to w.
func NewPrinter(w io.Writer, o Options) *Printer {
	return &Printer{encoder: encoder{json: o.JSON, counters: o.Counters}, w: w, boot: o.Boot.UnixNano(), sites: o.Sites, second: -1}
}

// Print buffers a hit, with its stack unless that is nil.
func (p *Printer) Print(hit *hit.Hit, stack *ir.Stack) error {
	p.reset(hit)
	if p.json {
		p.jsonHit(stack)
	} else {
		p.textHit(stack)
	}
	return p.flushIfFull()
}

// Flush writes out the buffered hits.
func (p *Printer) Flush() error {
	if len(p.out) == 0 {
		return nil
	}
	_, err := p.w.Write(p.out)
	p.out = p.out[:0]
	return err
}

func (p *Printer) jsonHit(stack *ir.Stack) {
	layout := p.hit.Layout
	p.raw(`{"time":"`)
	p.clock()
	p.raw(`Z","ns":`)
	p.uint(p.hit.Time)
	p.origin()
	p.args()
	p.raw("}")
	if layout.Counters != 0 {
		p.raw(`,"counters":{`)
		p.allCounters()
		p.raw("}")
	}
	if stack != nil {
		p.jsonStack(stack)
	}
	p.marks()
	if p.hit.LostBefore > 0 {
		p.raw(`,"lost_before":`)
		p.uint(p.hit.LostBefore)
	}
	p.jsonPause(p.hit.Paused)
	p.raw("}\n")
}

// marks writes the JSON keys that qualify the values written so far.
func (e *encoder) marks() {
	e.mark(`,"errors":{`, e.errors, "}")
	e.mark(`,"truncated":[`, e.truncated, "]")
	e.mark(`,"scaled":[`, e.scaled, "]")
}

func (e *encoder) mark(start string, members []byte, end string) {
	if len(members) > 0 {
		e.out = append(append(append(e.out, start...), members...), end...)
	}
}

func (p *Printer) textHit(stack *ir.Stack) {
	layout := p.hit.Layout
	p.clock()
	p.origin()
	p.args()
	if layout.Counters != 0 {
		p.raw(" ")
		p.allCounters()
	}
	if p.sites {
		p.raw(" by ")
		p.word(layout.Site)
	}
	if p.hit.LostBefore > 0 {
		p.raw(" lost_before=")
		p.uint(p.hit.LostBefore)
	}
	p.textPause(p.hit.Paused)
	p.raw("\n")
	if stack != nil {
		p.textStack(stack)
	}
}

func (p *Printer) jsonPause(ns uint64) {
	if ns > 0 {
		p.number("paused_ns", ns)
	}
}

func (p *Printer) textPause(ns uint64) {
	if ns > 0 {
		p.raw(" paused=" + duration(ns))
	}
}

// clock writes the hit's time: UTC to the nanosecond in JSON, and local time
// to the microsecond in text.
func (p *Printer) clock() {
	now := p.boot + int64(p.hit.Time)
	if second := now / 1e9; second != p.second {
		p.second = second
		if t := time.Unix(second, 0); p.json {
			p.stamp = t.UTC().AppendFormat(p.stamp[:0], "2006-01-02T15:04:05")
		} else {
			p.stamp = t.AppendFormat(p.stamp[:0], time.TimeOnly)
		}
	}
	p.out = append(p.out, p.stamp...)
	// A leading 1 pads the fraction with zeros, and then becomes the point.
	point, fraction := len(p.out), uint64(1e9+now%1e9)
	if !p.json {
		fraction /= 1000
	}
	p.uint(fraction)
	p.out[point] = '.'
}
