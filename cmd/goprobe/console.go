package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/tracer"
)

// console ties a run to this process: its signals, its output and its exit status.
type console struct {
	cmd *cobra.Command
	run *tracer.Run
	out *os.File
	// results writes to out.
	results io.Writer
	// signalled ends at SIGINT or SIGTERM, and the run with it.
	signalled context.Context
}

// newConsole starts a run, which the caller closes. Results go to the file
// called output, or to stdout.
func newConsole(cmd *cobra.Command, scope tracer.Scope, output string) (_ *console, err error) {
	c := &console{cmd: cmd, out: os.Stdout}
	// A write to a closed pipe must fail, not kill. Ignoring the signal would
	// do that too, but the COMMAND would inherit it.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	toFile := output != "" && output != "-"
	if scope.Launch.Stdout = os.Stderr; toFile {
		scope.Launch.Stdout = os.Stdout
	}
	// Ctrl-C waits for a pager to take what is left. SIGTERM does not.
	terminated := make(chan struct{})
	cmd.SetErr(&stallWriter{w: cmd.ErrOrStderr(), impatient: terminated})
	var interrupt context.CancelFunc
	c.signalled, interrupt = context.WithCancel(cmd.Context())
	if c.run, err = tracer.NewRun(c.signalled, scope, logTo(cmd.ErrOrStderr())); err == nil && toFile {
		c.out, err = os.Create(output)
	}
	if err != nil {
		interrupt()
		return nil, err
	}
	// Only now, as opening a FIFO may wait for ever.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM)
	go func() {
		if <-signals == unix.SIGTERM {
			close(terminated)
		}
		interrupt()
		signal.Stop(signals) // a second signal kills
	}()
	c.results = &stallWriter{w: c.out, impatient: terminated}
	c.run.Poll(c.checkOutput)
	return c, nil
}

// checkOutput ends the run once nobody reads its results.
func (c *console) checkOutput() error {
	// poll reports a pipe with no reader, though no event is asked for.
	out := []unix.PollFd{{Fd: int32(c.out.Fd())}}
	if n, _ := unix.Poll(out, 0); n > 0 && out[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
		return tracer.ErrStopped
	}
	return nil
}

// conclude closes the session, prints the totals and returns the run's result.
// failure is what went wrong in writing the results, if anything.
func (c *console) conclude(s *tracer.Session, failure error, hits, lost uint64) error {
	failure = errors.Join(failure, s.Finish())
	s.Close()
	if c.out != os.Stdout {
		failure = errors.Join(failure, c.out.Close())
	}
	status := c.run.Status()
	if failure != nil && !errors.Is(failure, unix.EPIPE) {
		status = report(c.cmd, failure)
	} else if c.interrupted() {
		status = 0
	}
	notef(c.cmd, "%d hits, %d lost", hits, lost)
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

// interrupted reports whether the COMMAND died of a Ctrl-C meant for both.
func (c *console) interrupted() bool {
	if c.run.Status() == 128+int(unix.SIGINT) {
		select {
		case <-c.signalled.Done():
		case <-time.After(tracer.LookEvery):
		}
	}
	return c.signalled.Err() != nil
}
