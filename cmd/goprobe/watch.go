package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/tracer/launch"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// Why a run ended, other than by a signal.
var (
	errStopped     = errors.New("stopped as asked")
	errCommandDone = errors.New("the command ended")
	errProcessDone = errors.New("the process ended")
	errRemoved     = errors.New("the stream was removed")
)

// lookEvery is how soon a run notices a closed pipe or a removed stream.
const lookEvery = 50 * time.Millisecond

// watch is one run of trace or stat: its output, its target, and the many
// ways in which it ends.
type watch struct {
	cmd   *cobra.Command
	flags *targetFlags
	argv  []string

	out     *os.File
	stream  *stream.Stream
	command *launch.Command
	files   *stream.Files
	// stale is set once the probes no longer fit their file.
	stale error

	// signalled is the parent of ctx, which ends for any reason.
	signalled, ctx context.Context
	stop           context.CancelCauseFunc
	watchers       sync.WaitGroup
}

func newWatch(cmd *cobra.Command, flags *targetFlags, argv []string) (*watch, error) {
	w := &watch{cmd: cmd, flags: flags, argv: argv, out: os.Stdout}
	if flags.pid != 0 {
		if err := checkProcess(flags.pid); err != nil {
			return nil, err
		}
	}
	if flags.output != "" && flags.output != "-" {
		var err error
		if w.out, err = os.Create(flags.output); err != nil {
			return nil, err
		}
	}
	// A write to a closed pipe must fail, not kill. Ignoring the signal would
	// do that too, but the COMMAND would inherit it.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	var restore context.CancelFunc
	w.signalled, restore = signal.NotifyContext(cmd.Context(), unix.SIGINT, unix.SIGTERM)
	context.AfterFunc(w.signalled, restore) // a second signal kills
	w.ctx, w.stop = context.WithCancelCause(w.signalled)
	return w, nil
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

// attach loads a stream and attaches it to the target. A COMMAND is held
// until begin.
func (w *watch) attach(request *stream.Request) (*stream.Stream, error) {
	s, err := stream.Load(request)
	if err != nil {
		return nil, err
	}
	w.stream = s
	pid := w.flags.pid
	if w.argv != nil {
		options := launch.Options{Stdout: os.Stderr, AsRoot: w.flags.asRoot}
		if w.out != os.Stdout {
			options.Stdout = os.Stdout
		}
		if w.command, err = launch.Start(w.argv, options); err != nil {
			return nil, w.startFailed(err)
		}
		pid = w.command.PID()
	}
	if err := s.Attach(pid); err != nil {
		return nil, err
	}
	s.Start()
	return s, nil
}

func (w *watch) startFailed(err error) error {
	if failure, ok := errors.AsType[launch.StartError](err); ok {
		report(w.cmd, err)
		return exitStatus(failure.Status)
	}
	return err
}

// begin announces the run, lets the COMMAND go, and looks out for the end.
func (w *watch) begin() {
	s := w.stream
	printNotes(w.cmd, s.Notes)
	notef(w.cmd, "tracing %s", describeStream(s))
	w.files = s.Files()
	w.watchers.Go(func() { s.Supervise(w.ctx, w.warn) })
	w.watchers.Go(w.lookOut)
	if w.flags.duration > 0 {
		time.AfterFunc(w.flags.duration, func() { w.stop(errStopped) })
	}
	if w.command != nil {
		w.command.Release()
		go func() {
			<-w.command.Done()
			w.stop(errCommandDone)
		}()
	}
}

func (w *watch) warn(message string) { notef(w.cmd, "warning: %s", message) }

func describeStream(s *stream.Stream) string {
	what := s.Probes[0].Name()
	if len(s.Probes) > 1 {
		what = fmt.Sprintf("%d events", len(s.Probes))
	}
	if len(s.Layouts) > len(s.Probes) {
		what += fmt.Sprintf(" at %d sites", len(s.Layouts))
	}
	if s.PID != 0 {
		what += fmt.Sprintf(" in process %d", s.PID)
	}
	return what
}

// lookOut ends the run when its output, its process or its stream is gone, or
// its probes are stale.
func (w *watch) lookOut() {
	s := w.stream
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	// poll reports a pipe with no reader, though no event is asked for.
	out := []unix.PollFd{{Fd: int32(w.out.Fd())}}
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-tick.C:
		}
		w.stale = w.files.Check(w.warn)
		switch n, _ := unix.Poll(out, 0); {
		case w.stale != nil:
			w.stop(errStopped)
			return
		case n > 0 && out[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0:
			w.stop(errStopped)
		case s.Removed():
			w.stop(errRemoved)
		case w.command == nil && s.Deserted():
			w.stop(errProcessDone)
		}
	}
}

// settle waits for the watchers, once the run has been stopped.
func (w *watch) settle() { w.watchers.Wait() }

// conclude ends the COMMAND, prints the totals and returns the run's result.
// failure is what went wrong in writing the results, if anything.
func (w *watch) conclude(failure error, hits, lost uint64) error {
	cause := context.Cause(w.ctx)
	if errors.Is(cause, errProcessDone) || errors.Is(cause, errRemoved) {
		notef(w.cmd, "%v", cause)
	}
	commandDone := errors.Is(cause, errCommandDone)
	if commandDone && w.stream.Follow && !w.stream.Deserted() {
		w.warn("the command ended, and descendants that still run are traced no further")
	}
	if n := w.stream.Unreadable(); n > 0 {
		notef(w.cmd, "%d hits had an unreadable value in --where; each such comparison was false", n)
	}
	failure = errors.Join(failure, w.stale, w.files.Check(w.warn))
	w.close()
	if w.out != os.Stdout {
		failure = errors.Join(failure, w.out.Close())
	}
	status := 0
	if failure != nil && !errors.Is(failure, unix.EPIPE) {
		status = report(w.cmd, failure)
	} else if commandDone && !w.interrupted() {
		status = w.command.Status()
	}
	notef(w.cmd, "%d hits, %d lost", hits, lost)
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

// interrupted reports whether the COMMAND died of a Ctrl-C meant for both.
func (w *watch) interrupted() bool {
	if w.command.Status() == 128+int(unix.SIGINT) {
		select {
		case <-w.signalled.Done():
		case <-time.After(lookEvery):
		}
	}
	return w.signalled.Err() != nil
}

// close releases whatever the run still holds.
func (w *watch) close() {
	w.stop(errStopped)
	w.settle()
	if w.command != nil {
		w.command.End()
	}
	if w.stream != nil {
		w.stream.Close()
		w.stream = nil
	}
}
