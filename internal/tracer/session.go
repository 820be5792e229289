package tracer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goprobe/goprobe/internal/tracer/stream"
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
}

// Attach puts a plan's probes in place, or joins the stream that already has
// them under the plan's shared name.
func (r *Run) Attach(p *Plan) (*Session, error) {
	s := &Session{Run: r}
	if p.share == "" {
		return s.adopt(s.create(p.request))
	}
	return s.adopt(stream.Share(p.share, p.request, r.Scope.PID, func() (*stream.Stream, error) { return s.create(p.request) }))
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
	return s, nil
}

func (s *Session) create(request *stream.Request) (_ *stream.Stream, err error) {
	if s.Stream, err = stream.Load(request); err != nil {
		return nil, err
	}
	pid, err := s.Hold()
	if err != nil {
		return nil, err
	}
	if err := s.Stream.Attach(pid); err != nil {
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
	if len(d.Layouts) > len(d.Probes) {
		what += fmt.Sprintf(" at %d sites", len(d.Layouts))
	}
	if d.PID != 0 {
		what += fmt.Sprintf(" in process %d", d.PID)
	}
	return what
}

// Begin announces the run, looks out for its end, and begins it.
func (s *Session) Begin(limit time.Duration) {
	s.Log.Notes(s.Stream.Notes)
	s.Log.Printf(Info, "tracing %s", s.Describe())
	s.files = s.Stream.Files()
	s.Go(func(ctx context.Context) { s.Stream.Supervise(ctx, s.Log.Warn) })
	s.Poll(s.look)
	s.Run.Begin(limit)
}

// look ends the run when its process or its stream is gone, or its probes are stale.
func (s *Session) look() error {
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
		s.Log.Printf(Info, "%v", cause)
	case errors.Is(cause, ErrCommandDone) && s.Stream.Follow && !s.Stream.Deserted():
		s.Log.Warn("the command ended, and descendants that still run are traced no further")
	}
	if n := s.Stream.Unreadable(); n > 0 {
		s.Log.Printf(Info, "%d hits had an unreadable value in --where; each such comparison was false", n)
	}
	return errors.Join(s.stale, s.files.Check(s.Log.Warn))
}

// Close ends the run and lets go of the probes. It may be called again.
func (s *Session) Close() {
	s.Run.Close()
	if s.Stream != nil {
		s.Stream.Close()
		s.Stream = nil
	}
}
