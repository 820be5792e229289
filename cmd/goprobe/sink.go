package main

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/profile"
	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// pipeSize is the most that any user may ask for, by default.
const pipeSize = 1 << 20

// printer writes hits or call trees, as text, JSON or a timeline.
type printer interface {
	Print(*hit.Hit, *ir.Stack) error
	tracer.TreeSink
}

// sink is where the hits of a trace go: to the printer, or into a profile.
type sink struct {
	printer printer
	// timeline is the printer, under --perfetto.
	timeline *render.Timeline

	profile *profile.Profile
	scale   scale
	folded  io.Writer
	pprof   *os.File
}

func newSink(f *traceFlags, d *stream.Description, c *console) (*sink, error) {
	// In a pipe of the default size, writer and consumer would take turns.
	_, _ = unix.FcntlInt(c.out.Fd(), unix.F_SETPIPE_SZ, pipeSize) // it need not be a pipe
	k := &sink{printer: render.NewPrinter(c.results, render.Options{JSON: f.json, Sites: f.watching, Counters: d.Counters, Boot: monotonic.Boot()})}
	if f.perfetto != "" {
		k.timeline = render.NewTimeline(c.results, d.Probes, d.Counters)
		k.printer = k.timeline
	}
	if f.profiling() {
		k.profile, k.scale = profile.New(), scale{name: f.weight, counters: d.Counters, log: c.run.Log}
		if err := k.scale.describe(k.profile, d.Layouts); err != nil {
			return nil, usageError{err}
		}
	}
	if f.folded {
		k.folded = c.results
	}
	var err error
	if f.pprof != "" {
		k.pprof, err = os.Create(f.pprof)
	}
	return k, err
}

func (k *sink) Take(h *hit.Hit, stack *ir.Stack) error {
	if k.profile == nil {
		return k.printer.Print(h, stack)
	}
	k.profile.Add(h.Layout.Event, *stack, k.scale.weigh(h))
	return nil
}

func (k *sink) Flush() error { return k.printer.Flush() }

// finish ends a timeline, and writes the profiles, which need every hit.
func (k *sink) finish() error {
	var err error
	if k.timeline != nil {
		err = k.timeline.End()
	}
	k.scale.report()
	if k.folded != nil {
		err = k.profile.WriteFolded(k.folded)
	}
	if k.pprof != nil {
		err = errors.Join(err, k.profile.WritePprof(k.pprof), k.pprof.Close())
	}
	return err
}
