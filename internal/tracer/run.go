package tracer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/tracer/launch"
)

// Why a run ended, other than by its context.
var (
	ErrStopped     = errors.New("stopped as asked")
	ErrCommandDone = errors.New("the command ended")
	ErrProcessDone = errors.New("the process ended")
	ErrRemoved     = errors.New("the stream was removed")
)

// LookEvery is how soon a run notices what it has to poll for.
const LookEvery = 50 * time.Millisecond

// Scope says whose hits count. The zero value is every process.
type Scope struct {
	// PID is a running process, and Command one to start. At most one is set.
	PID     int
	Command []string
	Launch  launch.Options
	// Follow adds the descendants of either.
	Follow bool
	Cgroup string
}

func (s Scope) hasProcess() bool { return s.PID != 0 || s.Command != nil }

// Run is the life of one trace: the process in scope, the goroutines that look
// after it, and the many ways in which it ends. It knows nothing of probes.
//
// The order of calls is Hold, Begin, Wait and Close, with Stop at any time.
type Run struct {
	Scope Scope
	Log   Log

	ctx      context.Context
	stop     context.CancelCauseFunc
	watchers sync.WaitGroup
	command  *launch.Command
}

// NewRun returns a run that ends with ctx at the latest.
func NewRun(ctx context.Context, scope Scope, log Log) (*Run, error) {
	if scope.PID != 0 {
		if err := checkProcess(scope.PID); err != nil {
			return nil, err
		}
	}
	r := &Run{Scope: scope, Log: log}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	return r, nil
}

func checkProcess(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case errors.Is(err, unix.ESRCH):
		return fmt.Errorf("there is no process %d", pid)
	case errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%d is a thread, not a process\ngive the Tgid from /proc/%[1]d/status; all its threads are traced", pid)
	case err != nil:
		return fmt.Errorf("process %d: %w", pid, err)
	}
	return unix.Close(fd)
}

// Hold returns the process in scope, or 0. A command is started for that, and
// is held before its first instruction until Begin.
func (r *Run) Hold() (pid int, err error) {
	if r.Scope.Command == nil {
		return r.Scope.PID, nil
	}
	if r.command, err = launch.Start(r.Scope.Command, r.Scope.Launch); err != nil {
		return 0, err
	}
	return r.command.PID(), nil
}

// Begin lets the command go. The run ends with it, or after limit if that is set.
func (r *Run) Begin(limit time.Duration) {
	var timeout <-chan time.Time
	var exited <-chan struct{}
	if limit > 0 {
		timeout = time.After(limit)
	}
	if r.command != nil {
		r.command.Release()
		exited = r.command.Done()
	}
	r.Go(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-timeout:
			r.stop(ErrStopped)
		case <-exited:
			r.stop(ErrCommandDone)
		}
	})
}

// Go starts a watcher, which must return soon after its context ends.
func (r *Run) Go(watch func(context.Context)) { r.watchers.Go(func() { watch(r.ctx) }) }

// Poll calls look every LookEvery. An error from it is the cause of the run's end.
func (r *Run) Poll(look func() error) {
	r.Go(func(ctx context.Context) {
		for tick := time.Tick(LookEvery); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				if cause := look(); cause != nil {
					r.stop(cause)
				}
			}
		}
	})
}

// Stop ends the run, unless it has ended. Any goroutine may call it.
func (r *Run) Stop() { r.stop(ErrStopped) }

// Done is closed once the run has ended.
func (r *Run) Done() <-chan struct{} { return r.ctx.Done() }

// Cause returns why the run ended, or nil while it lasts.
func (r *Run) Cause() error { return context.Cause(r.ctx) }

// Wait returns once the run has ended and its watchers have returned.
func (r *Run) Wait() {
	<-r.ctx.Done()
	r.watchers.Wait()
}

// Status returns the command's exit status, as a shell gives it, if its end
// was the run's. Otherwise it is 0.
func (r *Run) Status() int {
	if !errors.Is(r.Cause(), ErrCommandDone) {
		return 0
	}
	return r.command.Status()
}

// Close ends the run and its command. It may be called again.
func (r *Run) Close() {
	r.Stop()
	r.Wait()
	if r.command != nil {
		r.command.End()
	}
}
