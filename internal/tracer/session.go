package tracer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/unwind"
	"github.com/goprobe/goprobe/internal/tracer/stream"
	"github.com/goprobe/goprobe/internal/tracer/survey"
)

// Session is a run with probes in place. It takes over the run, which it closes.
//
// The order of calls is NewReader (unless it sums), Begin, Reader.Read or
// Summarize, Finish and Close.
type Session struct {
	*Run
	Stream *stream.Stream

	files *stream.Files
	// stale is set once the probes no longer fit their file.
	stale error
	// survey is nil for a stream that was joined.
	survey *survey.Survey
	// watched is set if the hits are writes to it.
	watched *watched
	// names is set if some value is an address that gets a name, by files in debugDirs too.
	names     *unwind.Unwinder
	debugDirs []string
	// budget is nil without one. remedy is then what to do about dear probes.
	budget *budget
	remedy string
	// stayAttached calls off detachWhenLate, or waits for it.
	stayAttached func()
}

// Attach puts a plan's probes in place, or joins the stream that already has
// them under the plan's shared name.
func (r *Run) Attach(p *Plan) (*Session, error) {
	s := &Session{Run: r, debugDirs: p.debugDirs}
	if p.share == "" {
		return s.adopt(s.create(p))
	}
	return s.adopt(stream.Share(p.share, p.request, r.Scope.PID, func() (*stream.Stream, error) { return s.create(p) }))
}

// Join takes a place in another process's shared stream.
func (r *Run) Join(name string) (*Session, error) {
	return (&Session{Run: r}).adopt(stream.Join(name))
}

func (s *Session) adopt(opened *stream.Stream, err error) (*Session, error) {
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Stream = opened
	if err := s.followMappings(); err != nil {
		s.Close()
		return nil, err
	}
	s.Log.Notes(opened.Notes)
	return s, nil
}

func (s *Session) create(p *Plan) (_ *stream.Stream, err error) {
	if s.Stream, err = stream.Load(p.request); err != nil {
		return nil, err
	}
	if err := s.planCost(p); err != nil {
		return nil, err
	}
	pid, err := s.Hold()
	if err != nil {
		return nil, err
	}
	if p.watched != nil {
		return s.Stream, s.watch(p.watched, pid)
	}
	if s.survey, err = p.survey(s.Log); err != nil {
		return nil, err
	}
	if err := s.survey.Check(survey.Scope{PID: pid, Launched: s.command != nil, Follow: s.Scope.Follow}); err != nil {
		return nil, err
	}
	if err := s.Stream.Attach(pid); err != nil {
		return nil, err
	}
	if err := s.survey.RaiseSemaphores(); err != nil {
		return nil, err
	}
	s.Stream.Start()
	return s.Stream, nil
}

// Describe says what is traced, and in which process.
func (s *Session) Describe() string {
	d := &s.Stream.Description
	what := d.Probes[0].Name()
	if len(d.Probes) > 1 {
		what = fmt.Sprintf("%d events", len(d.Probes))
	}
	sites := 0
	for i := range d.Layouts {
		if d.Layouts[i].Stage != ir.Start {
			sites++
		}
	}
	if sites > len(d.Probes) {
		what += fmt.Sprintf(" at %d sites", sites)
	}
	if d.PID != 0 {
		what += fmt.Sprintf(" in process %d", d.PID)
	}
	return what
}

// Begin announces the run, looks out for its end, and begins it.
func (s *Session) Begin(limit time.Duration) {
	if w := s.watched; w != nil {
		s.Log.Printf(Status, "watching %s at %#x in process %d", w.Source, w.addr, s.Stream.PID)
	} else {
		s.Log.Printf(Status, "tracing %s", s.Describe())
	}
	s.files = s.Stream.Files()
	s.Go(func(ctx context.Context) { s.Stream.Supervise(ctx, s.Log.Warn) })
	s.Poll(s.look)
	s.watchCost()
	s.Run.Begin(limit)
	s.detachWhenLate()
}

// detachWhenLate takes the probes out if the session is not closed soon after the
// run's end, as when nobody reads its output. The program should not pay for that.
func (s *Session) detachWhenLate() {
	const late = 250 * time.Millisecond
	closing := make(chan struct{})
	var detaching sync.WaitGroup
	detaching.Go(func() {
		s.Wait()
		select {
		case <-closing:
		case <-time.After(late):
			s.Stream.Detach()
		}
	})
	s.stayAttached = sync.OnceFunc(func() {
		close(closing)
		detaching.Wait()
	})
}

// look ends the run when its process or its stream is gone, or its probes are stale.
func (s *Session) look() error {
	if s.survey != nil {
		s.survey.Watch()
	}
	switch s.stale = s.files.Check(s.Log.Warn); {
	case s.stale != nil:
		return ErrStopped
	case s.Stream.Removed():
		return ErrRemoved
	case s.command == nil && s.Stream.Deserted():
		return ErrProcessDone
	}
	return nil
}

// Finish logs how the run ended and what its results leave out. It fails if
// they cannot be trusted.
func (s *Session) Finish() error {
	s.Stop()
	s.Wait()
	switch cause := s.Cause(); {
	case errors.Is(cause, ErrProcessDone) || errors.Is(cause, ErrRemoved):
		s.Log.Printf(Status, "%v", cause)
	case errors.Is(cause, ErrCommandDone) && s.Stream.Follow && !s.Stream.Deserted():
		s.Log.Warn("the command ended, and descendants that still run are traced no further")
	}
	if errors.Is(s.Cause(), ErrCommandDone) {
		s.logDeath(s.command.Signal())
	}
	if calls, room := s.Stream.Forgotten(); calls > 0 {
		s.Log.Printf(Warning, "%d calls were dropped from the kernel's table of %d that wait to return: each shows 'entry not seen' if it returned, "+
			"gave no hit if it had left by a tail call, and is in no count otherwise; a lower --max-string makes room for more", calls, room)
	}
	if n := s.Stream.Unreadable(); n > 0 {
		s.Log.Printf(Info, "%d hits had an unreadable value in --where; each such comparison was false", n)
	}
	if n := s.Stream.Unkeyed(); n > 0 {
		s.Log.Printf(Warning, "%d ends of spans were not paired: their key was unreadable, or text past --max-string or %d bytes", n, bpfgen.MaxSpanKey)
	}
	return errors.Join(s.budget.finish(s.Log), s.stale, s.files.Check(s.Log.Warn))
}

// logDeath says what a shell would have, had the command been its own child.
func (s *Session) logDeath(signal unix.Signal) {
	if signal == 0 || signal == unix.SIGINT {
		return
	}
	s.Log.Printf(Info, "the command died of %s (%v)", cmp.Or(unix.SignalName(signal), "a real-time signal"), signal)
	if signal == unix.SIGTRAP {
		s.Log.Printf(Note, "a program that copies its own code, as to huge pages, copies the probes' traps too; start it first, and trace it with -p")
	}
}

// Close ends the run and lets go of the probes. It may be called again.
func (s *Session) Close() {
	s.Stop()
	if s.stayAttached != nil {
		s.stayAttached()
	}
	s.Run.Close()
	if s.names != nil {
		s.names.Close()
		s.names = nil
	}
	if s.survey != nil {
		s.survey.Close()
	}
	if s.Stream != nil {
		s.Stream.Close()
		s.Stream = nil
	}
}
