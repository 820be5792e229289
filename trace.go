package goprobe

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"sync/atomic"

	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/probespec"
)

// TraceOptions are the flags of "goprobe trace" that choose hits and size them.
// The zero value traces every process that runs the binary.
type TraceOptions struct {
	Options
	// PID keeps to one process, and to the binary that it has mapped.
	PID int
	// Follow adds the descendants of PID.
	Follow bool
	// Cgroup keeps to the cgroup at that path and those below it.
	Cgroup string
	// Where keeps only the hits for which it holds, as in "latency > 10ms".
	Where string
	// MaxString is the most bytes of a string that are read. Zero means 256.
	MaxString int
	// Depth, if not zero, shows values by their meaning, and follows that many
	// levels of pointers.
	Depth int
	// MaxItems is the most elements of a container that are read. Zero means 64.
	MaxItems int
	// Buffer is the bytes of each CPU's ring, in which hits wait for the loop.
	// Zero means 8 MiB, or less beyond 8 CPUs.
	Buffer int
	// Budget, if not zero, is the most that the probes may cost, as a percentage
	// of one CPU. They are taken out for stretches to keep it; see [Hit.Paused].
	Budget float64
}

func (o TraceOptions) check(specs []string) error {
	switch {
	case len(specs) == 0:
		return errors.New("there is no spec to trace")
	case o.PID < 0:
		return fmt.Errorf("PID must be a process id, not %d", o.PID)
	case o.PID == os.Getpid():
		return errors.New("a process cannot trace itself")
	case o.Follow && o.PID == 0:
		return errors.New("following descendants needs a PID")
	case o.MaxString < 0 || o.MaxString > hit.MaxString:
		return fmt.Errorf("MaxString must be from 0 to %d", hit.MaxString)
	case o.Depth < 0 || o.Depth > fetch.MaxDepth:
		return fmt.Errorf("the Depth must be from 0 to %d", fetch.MaxDepth)
	case o.MaxItems < 0 || o.MaxItems > fetch.MaxItems:
		return fmt.Errorf("MaxItems must be from 0 to %d", fetch.MaxItems)
	case o.Buffer < 0 || o.Buffer > tracer.MaxBuffer:
		return fmt.Errorf("the size of Buffer must be from 0 to %d", tracer.MaxBuffer)
	case !(o.Budget >= 0 && o.Budget <= tracer.MaxBudget):
		return fmt.Errorf("the Budget must be from 0 to %d", tracer.MaxBudget)
	}
	return nil
}

// Stream is a trace in progress. Its methods may be called from any goroutine.
type Stream struct {
	plan    *tracer.Plan
	session *tracer.Session
	reader  *tracer.Reader
	lost    atomic.Uint64
	// hit belongs to the loop.
	hit Hit

	mu sync.Mutex
	// While a loop is reading, it is the one to release the stream.
	reading, closed bool
	release         func() error
}

// Trace puts probes in a binary, which is named as for [Compile], and returns
// once they are in. It needs the privilege of "goprobe trace". The caller's own
// hits are left out. The trace lasts until ctx ends, the process PID and those
// followed have exited, or the stream is closed, which it always must be.
//
// A fault in a spec or in Where is a *probespec.Error.
func Trace(ctx context.Context, binary string, specs []string, o TraceOptions) (*Stream, error) {
	if err := o.check(specs); err != nil {
		return nil, err
	}
	source, err := o.source(binary, specs...)
	if err != nil {
		return nil, err
	}
	source.PID, source.Process.PID = o.PID, o.PID
	source.Extent = fetch.Extent{Deep: o.Depth > 0, Depth: o.Depth, MaxItems: o.MaxItems}
	options := tracer.Options{
		Source: source, Scope: tracer.Scope{PID: o.PID, Follow: o.Follow, Cgroup: o.Cgroup}, MaxString: o.MaxString,
		Budget: o.Budget, Log: o.log(),
	}
	if o.Where != "" {
		if options.Where, err = probespec.ParseFilter(o.Where); err != nil {
			return nil, err
		}
	}
	s := &Stream{hit: Hit{boot: monotonic.Boot()}}
	if s.plan, err = tracer.Prepare(ctx, options); err != nil {
		return nil, err
	}
	if err := s.start(ctx, options, o.Buffer); err != nil {
		s.plan.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) start(ctx context.Context, o tracer.Options, buffer int) error {
	run, err := tracer.NewRun(ctx, o.Scope, o.Log)
	if err != nil {
		return err
	}
	if s.session, err = run.Attach(s.plan); err != nil {
		return err
	}
	if s.reader, err = s.session.NewReader(tracer.ReadOptions{Buffer: buffer}); err != nil {
		s.session.Close()
		return err
	}
	s.session.Begin(0)
	s.release = sync.OnceValue(func() error {
		defer s.plan.Close()
		defer s.session.Close()
		_, lost := s.reader.Close()
		s.lost.Store(lost)
		return s.session.Finish()
	})
	return nil
}

// Hits returns the hits in time order. Once the trace has ended, the loop gets
// those that were waiting, and ends too. An error comes last, with a nil hit;
// the end of the context is none.
//
// A hit and its values are valid until the next turn of the loop. One loop runs
// at a time, and a later one goes on where an earlier one broke off.
func (s *Stream) Hits() iter.Seq2[*Hit, error] {
	return func(yield func(*Hit, error) bool) {
		s.mu.Lock()
		busy, closed := s.reading, s.closed
		s.reading = busy || !closed
		s.mu.Unlock()
		if busy {
			yield(nil, errors.New("another loop is reading the stream"))
		} else if !closed {
			s.read(yield)
		}
	}
}

var errBreak = errors.New("the loop broke off")

func (s *Stream) read(yield func(*Hit, error) bool) {
	defer func() {
		s.mu.Lock()
		s.reading = false
		closed := s.closed
		s.mu.Unlock()
		if closed {
			_ = s.release() // a later Close returns it
		}
	}()
	if err := s.reader.Read(loop{s, yield}); !errors.Is(err, errBreak) {
		s.Close()
		if err = errors.Join(err, s.release()); err != nil {
			yield(nil, err)
		}
	}
}

// loop is the caller's loop as a sink.
type loop struct {
	*Stream
	yield func(*Hit, error) bool
}

func (l loop) Take(h *hit.Hit, _ *ir.Stack) error {
	l.lost.Add(h.LostBefore)
	// The record is copied, so that a hit kept by mistake never points into a ring that is gone.
	buffer := l.hit.raw.Record[:0]
	l.hit.raw = *h
	l.hit.raw.Record = append(buffer, h.Record...) //nolint:gocritic // buffer is the same slice, from the last turn.
	if !l.yield(&l.hit, nil) {
		return errBreak
	}
	return nil
}

func (loop) Flush() error { return nil }

// Lost returns how many hits found the buffer full: those before the latest
// hit and, once the trace is over, those after it too.
func (s *Stream) Lost() uint64 { return s.lost.Load() }

// Close ends the trace and takes the probes out. If a loop is running, that
// first gets the hits that were waiting, and Close does not wait for it.
// Close fails if the binary was overwritten, so that hits may have been wrong.
func (s *Stream) Close() error {
	s.session.Stop()
	s.mu.Lock()
	reading := s.reading
	s.closed = true
	s.mu.Unlock()
	if reading {
		return nil
	}
	return s.release()
}
