package testenv

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a command in the background, whose output goes to files.
type Process struct {
	PID            int
	Stdin          io.WriteCloser
	Stdout, Stderr string // paths

	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts cmd with its output in the files base.out and base.err. When the
// test ends, the process is killed with its process group.
func Start(t T, cmd *exec.Cmd, base string) *Process {
	t.Helper()
	p := &Process{Stdout: base + ".out", Stderr: base + ".err", cmd: cmd, done: make(chan struct{})}
	stdout, err := os.Create(p.Stdout)
	check(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.Stderr)
	check(t, err)
	defer stderr.Close()
	p.Stdin, err = cmd.StdinPipe()
	check(t, err)

	cmd.Stdout, cmd.Stderr = stdout, stderr
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	check(t, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // Wait reports the outcome.
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-p.PID, syscall.SIGKILL) // The group may be gone.
		<-p.done
	})
	return p
}

// Signal sends sig to the process alone. Threads run on for a while after
// SIGSTOP, so that one is waited for.
func (p *Process) Signal(t T, sig syscall.Signal) {
	t.Helper()
	check(t, p.cmd.Process.Signal(sig))
	if sig == syscall.SIGSTOP {
		Eventually(t, "the process to stop", func() bool {
			// A parent hears of the stop once the last thread has stopped.
			var info unix.Siginfo
			err := unix.Waitid(unix.P_PID, p.PID, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil)
			return err == nil && info.Signo != 0 || p.Exited()
		})
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait closes the process's standard input, waits for its end and returns its status.
func (p *Process) Wait(t T) int {
	t.Helper()
	p.Stdin.Close()
	if err := poll(p.Exited); err != nil {
		stderr, _ := os.ReadFile(p.Stderr)
		t.Fatalf("waiting for the end of %s: %v\n%s", p.cmd, err, stderr)
	}
	return Status(p.cmd.ProcessState)
}

// Status is an exit status as a shell gives it: 128 + N for death by signal N.
func Status(state *os.ProcessState) int {
	if ws, ok := state.Sys().(syscall.WaitStatus); ok && ws.Signaled() {
		return 128 + int(ws.Signal())
	}
	return state.ExitCode()
}

// Await waits until a file matches pattern at least count times; ^ and $ match at
// each line. It fails at once if writer, which may be nil, has ended before that.
func Await(t T, writer *Process, path, pattern string, count int) {
	t.Helper()
	re, err := regexp.Compile("(?m)" + pattern)
	check(t, err)
	var text []byte
	var found bool
	_ = poll(func() bool { // found tells the outcome.
		ended := writer != nil && writer.Exited()
		text, _ = os.ReadFile(path) // It may not exist yet.
		found = len(re.FindAllIndex(text, count)) == count
		return found || ended
	})
	if found {
		return
	}
	if writer != nil && path != writer.Stderr {
		stderr, _ := os.ReadFile(writer.Stderr)
		text = append(text, stderr...)
	}
	t.Fatalf("%s never had %d of %#q; it ends:\n%s", path, count, pattern, text[max(0, len(text)-4096):])
}
