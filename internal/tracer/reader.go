package tracer

import (
	"context"
	"errors"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/unwind"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// drainEvery bounds how long a hit waits for a batch to fill.
const drainEvery = 25 * time.Millisecond

// MaxBuffer bounds the bytes of a ring or a backlog.
const MaxBuffer = 1 << 30

// Sink is where hits go.
type Sink interface {
	// Take is given a hit, and its stack or nil. Both are valid only during the call.
	Take(*hit.Hit, *ir.Stack) error
	// Flush is called whenever no more hits are waiting.
	Flush() error
}

// ReadOptions shape one reader of a stream.
type ReadOptions struct {
	// Buffer is the bytes of each CPU's ring, or 0 for the default.
	Buffer int
	// Count, if set, ends the run after that many hits.
	Count uint64
	// DebugDirs are searched for what names the frames of stacks.
	DebugDirs []string
	// StackDepth, if set, is the most frames in a stack.
	StackDepth int
}

// Reader takes a session's hits, in time order.
type Reader struct {
	session *Session
	rings   *stream.Reader
	count   uint64

	unwinder *unwind.Unwinder
	// sites is indexed as the stream's layouts are.
	sites []*ir.Site
	stack ir.Stack
	// writers is set for a watchpoint.
	writers *writers
}

// NewReader starts to gather hits. Close it before the session.
func (s *Session) NewReader(o ReadOptions) (_ *Reader, err error) {
	r := &Reader{session: s, count: o.Count}
	if s.watched != nil {
		r.writers = &writers{addr: s.watched.addr, sites: map[writerKey]*writerSite{}}
	}
	if d := &s.Stream.Description; d.Stack || r.writers != nil {
		for _, p := range d.Probes {
			for i := range p.Sites {
				r.sites = append(r.sites, &p.Sites[i])
			}
		}
		if r.unwinder, err = unwind.New(unwind.Options{DebugDirs: o.DebugDirs, PID: d.PID, Probes: d.Probes, Depth: o.StackDepth}); err != nil {
			return nil, err
		}
	}
	if r.rings, err = s.Stream.NewReader(o.Buffer); err != nil {
		r.Close()
		return nil, err
	}
	// The stop must not wait for a sink that a slow consumer is holding up.
	s.Go(func(ctx context.Context) {
		<-ctx.Done()
		r.rings.Stop()
	})
	return r, nil
}

// Read moves hits to the sink until the run has ended and they are all out, or
// until the sink fails. A later call goes on from there.
func (r *Reader) Read(sink Sink) error {
	r.rings.Resume()
	var failure error
	left, full := r.count, false
	take := func(h *hit.Hit) bool {
		if b := r.session.budget; b != nil {
			h.Paused = b.tell(h.Time)
		}
		failure = sink.Take(r.session.named(h), r.unwind(h))
		left--
		full = r.count > 0 && left == 0
		return failure == nil && !full
	}
	for {
		last := r.session.Cause() != nil
		if last {
			r.session.Wait()
			r.rings.Settle()
		}
		err := r.rings.Drain(take)
		if err = errors.Join(err, failure, sink.Flush()); err != nil || last || full {
			return err
		}
		if err := r.rings.Wait(drainEvery); err != nil {
			return err
		}
	}
}

func (r *Reader) unwind(h *hit.Hit) *ir.Stack {
	if r.unwinder == nil {
		return nil
	}
	if r.writers != nil {
		return r.blame(h)
	}
	r.stack = r.unwinder.Unwind(r.sample(h))
	return &r.stack
}

func (r *Reader) sample(h *hit.Hit) unwind.Sample {
	record, layout := h.Record, h.Layout
	return unwind.Sample{
		Arch: layout.Arch, PID: int(record.Uint32(hit.PIDAt)), Time: h.Time,
		Regs: record[layout.Regs.At:][:layout.Regs.Size], Stack: record.Span(layout.Stack),
		AfterReturn: layout.Uretprobe || layout.Stage == ir.Resumed, Site: r.sites[record.Uint32(hit.SiteAt)],
	}
}

// Close ends the run, and returns how many hits were passed on and how many missed.
func (r *Reader) Close() (hits, lost uint64) {
	r.session.Stop()
	r.session.Wait()
	if r.rings != nil {
		hits, lost = r.rings.Totals()
		if n := r.rings.Raced(); n > 0 {
			r.session.Log.Printf(Info, "%d writes raced with others, so their values are not known", n)
		}
		r.rings.Close()
	}
	if r.unwinder != nil {
		r.unwinder.Close()
	}
	return hits, lost
}
