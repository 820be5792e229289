package main

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/launch"
	"github.com/goprobe/goprobe/internal/tracer/stream"
	"github.com/goprobe/goprobe/probespec"
)

// The exit statuses of a run that fails.
const (
	statusFailure = 1
	statusUsage   = 2 // also a spec that does not compile
)

// usageError is a command line that means nothing.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// asUsage makes a request that no machine could meet bad usage.
func asUsage(err error) error {
	if errors.Is(err, stream.ErrRequest) {
		return usageError{err}
	}
	return err
}

// exitStatus ends the run with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// report prints the error that ended cmd, if any, and returns the exit status.
func report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if specErr, ok := errors.AsType[*probespec.Error](err); ok {
		notef(cmd, "%v", err)
		cmd.PrintErr(specErr.Detail())
		return statusUsage
	}
	// Lines after the first are ways forward.
	lines := strings.Split(err.Error(), "\n")
	if errors.Is(err, unix.EMFILE) { // any step of any verb can meet it
		lines = append(lines, "raise the limit on open files (ulimit -n)")
	}
	notef(cmd, "%s", lines[0])
	for _, line := range lines[1:] {
		cmd.PrintErrln("  " + text.Escape(line))
	}
	if _, ok := errors.AsType[usageError](err); ok || errors.Is(err, path.ErrBadPattern) {
		cmd.PrintErrf("  see '%s --help'\n", cmd.CommandPath())
		return statusUsage
	}
	if failure, ok := errors.AsType[launch.StartError](err); ok {
		return failure.Status
	}
	return statusFailure
}
