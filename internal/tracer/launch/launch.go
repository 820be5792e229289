// Package launch starts a command and holds it before its first instruction,
// so that probes can be attached to the program itself, with no wrapper.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The shell's statuses for a command that cannot start.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

// grace is how long a command that was told to end is waited for.
const grace = time.Second

// StartError is a command that could not be started.
type StartError struct {
	error
	// Status is what a shell would exit with.
	Status int
}

// Options say how a command runs.
type Options struct {
	Stdout *os.File
	// AsRoot keeps the caller's identity under sudo.
	AsRoot bool
}

// Command is a child process.
type Command struct {
	cmd     *exec.Cmd
	release chan bool
	done    chan struct{}
	// errands are run on the tracing thread while the command is held.
	errands chan func()
}

// Start returns once the command has been loaded, and is held.
func Start(argv []string, o Options) (*Command, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, o.Stdout, os.Stderr
	// A traced child stops when its exec completes.
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if !o.AsRoot {
		if err := runAsInvoker(cmd); err != nil {
			return nil, err
		}
	}
	c := &Command{cmd: cmd, release: make(chan bool, 1), done: make(chan struct{}), errands: make(chan func())}
	started := make(chan error)
	go c.run(started)
	if err := <-started; err != nil {
		return nil, startError(cmd, err)
	}
	return c, nil
}

func startError(cmd *exec.Cmd, err error) error {
	status, hint := statusNotExecutable, ""
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = statusNotFound
	} else if errors.Is(err, unix.EPERM) {
		hint = "\ngoprobe holds a command by ptrace, which strace -f or a sandbox prevents; start it yourself and use -p"
	} else if cmd.SysProcAttr.Credential != nil && errors.Is(err, fs.ErrPermission) {
		hint = "\nit runs as the user who called sudo; --as-root keeps root"
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return StartError{fmt.Errorf("cannot run %s: %w%s", cmd.Args[0], err, hint), status}
}

// run stays on one thread, since a tracee obeys only the one that started it.
func (c *Command) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.done)
	if err := c.cmd.Start(); err != nil {
		started <- err
		return
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, c.PID(), &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	if err == nil {
		// Should goprobe die now, the command must not run untraced.
		err = unix.PtraceSetOptions(c.PID(), unix.PTRACE_O_EXITKILL)
	}
	started <- err
	if err != nil || !c.hold() || unix.PtraceDetach(c.PID()) != nil {
		_ = c.cmd.Process.Kill() // it may be dead already
		_ = unix.Waitid(unix.P_PID, c.PID(), &info, unix.WEXITED|unix.WNOWAIT, nil)
	}
	_ = c.cmd.Wait() // Status reports how it ended
}

// hold reports, once that is decided, whether the command is to run.
func (c *Command) hold() bool {
	for {
		select {
		case errand := <-c.errands:
			errand()
		case run := <-c.release:
			return run
		}
	}
}

// PID returns the command's process id.
func (c *Command) PID() int { return c.cmd.Process.Pid }

// Release lets the command run.
func (c *Command) Release() { c.decide(true) }

func (c *Command) decide(run bool) {
	select {
	case c.release <- run:
	default:
	}
}

// Done is closed once the command has ended.
func (c *Command) Done() <-chan struct{} { return c.done }

// Signal returns, after Done, the signal that the command died of, or 0.
func (c *Command) Signal() syscall.Signal {
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return status.Signal()
	}
	return 0
}

// Status returns, after Done, the exit status as a shell gives it.
func (c *Command) Status() int {
	if signal := c.Signal(); signal != 0 {
		return 128 + int(signal)
	}
	return c.cmd.ProcessState.ExitCode()
}

// End kills a command that was never released, and sends a running one
// SIGTERM. It waits a moment for either to go.
func (c *Command) End() {
	c.decide(false)
	_ = c.cmd.Process.Signal(unix.SIGTERM) // it may have ended by itself
	_ = c.cmd.Process.Signal(unix.SIGCONT)
	select {
	case <-c.done:
	case <-time.After(grace):
	}
}
