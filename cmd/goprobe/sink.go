package main

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/profile"
	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/output/unwind"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// pipeSize is the most that any user may ask for, by default.
const pipeSize = 1 << 20

// sink is where the hits of a trace go: to the printer, or into a profile.
type sink struct {
	printer  *render.Printer
	unwinder *unwind.Unwinder
	// sites is indexed as the stream's layouts are.
	sites []*ir.Site

	profile *profile.Profile
	folded  io.Writer
	pprof   *os.File
}

func newSink(f *traceFlags, s *stream.Stream, out *os.File) (*sink, error) {
	// In a pipe of the default size, writer and consumer would take turns.
	_, _ = unix.FcntlInt(out.Fd(), unix.F_SETPIPE_SZ, pipeSize) // it need not be a pipe
	boot := time.Now().Add(-time.Duration(monotonic.Now()))
	k := &sink{printer: render.NewPrinter(out, render.Options{JSON: f.json, Counters: s.Counters, Boot: boot})}
	if !s.Stack {
		return k, nil
	}
	for _, p := range s.Probes {
		for i := range p.Sites {
			k.sites = append(k.sites, &p.Sites[i])
		}
	}
	if f.profiling() {
		k.profile = profile.New()
	}
	if f.folded {
		k.folded = out
	}
	var err error
	if f.pprof != "" {
		if k.pprof, err = os.Create(f.pprof); err != nil {
			return nil, err
		}
	}
	k.unwinder, err = unwind.New(unwind.Options{DebugDirs: f.debugDirs, PID: s.PID, Probes: s.Probes})
	return k, err
}

func (k *sink) take(h *hit.Hit) error {
	if k.unwinder == nil {
		return k.printer.Print(h, nil)
	}
	r, layout := h.Record, h.Layout
	stack := k.unwinder.Unwind(unwind.Sample{
		Arch: layout.Arch, PID: int(r.Uint32(hit.PIDAt)), Time: h.Time,
		Regs: r[layout.Regs.At:][:layout.Regs.Size], Stack: r.Span(layout.Stack),
		AfterReturn: layout.Uretprobe, Site: k.sites[r.Uint32(hit.SiteAt)],
	})
	if k.profile == nil {
		return k.printer.Print(h, &stack)
	}
	k.profile.Add(layout.Event, stack)
	return nil
}

func (k *sink) flush() error { return k.printer.Flush() }

// finish writes the profiles, which need every hit.
func (k *sink) finish() error {
	var err error
	if k.folded != nil {
		err = k.profile.WriteFolded(k.folded)
	}
	if k.pprof != nil {
		err = errors.Join(err, k.profile.WritePprof(k.pprof), k.pprof.Close())
	}
	return err
}

func (k *sink) close() {
	if k.unwinder != nil {
		k.unwinder.Close()
	}
}
