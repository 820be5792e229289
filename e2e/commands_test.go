package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/testenv"
)

// commands are what scripts have besides testscript's own. docs/internals/testing.md lists them.
var commands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"kernel":   command(0, "", func(s script, _ []string) { testenv.Tracefs(s) }),
	"vm":       command(0, "", script.vm),
	"wide":     command(0, "", func(script, []string) {}), // scriptsFor acts on it
	"sh":       shell,
	"status":   command(2, "N COMMAND...", script.status),
	"record":   command(2, "EVENT[,EVENT] COMMAND...", script.record),
	"start":    command(2, "NAME COMMAND...", script.start),
	"await":    command(2, "FILE PATTERN [COUNT]", script.await),
	"send":     command(1, "NAME [TEXT...]", script.send),
	"signal":   command(2, "NAME SIGNAL", script.signal),
	"finish":   command(1, "NAME [STATUS]", script.finish),
	"holds":    command(1, "NAME", script.holds),
	"released": command(1, "NAME", script.released),
	"capture":  command(1, "VARIABLE", script.capture),

	"toolchain": command(1, "NAME...", script.toolchain),
}

// script is a running script as a testenv.T.
type script struct{ *testscript.TestScript }

func (script) Helper()            {}
func (s script) Cleanup(f func()) { s.Defer(f) }

func command(minArgs int, usage string, run func(script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		if neg || len(args) < minArgs {
			ts.Fatalf("this command takes no '!', and the arguments: %s", usage)
		}
		run(script{ts}, args)
	}
}

// shell runs its argument, text or a .sh file, in a bash that stops at any failure.
func shell(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) == 0 {
		ts.Fatalf("usage: sh 'TEXT' | sh FILE.sh [ARG...]")
	}
	if !strings.HasSuffix(args[0], ".sh") || strings.Contains(args[0], " ") {
		args = []string{"-c", strings.Join(args, " ")}
	}
	err := ts.Exec("bash", append([]string{"-euo", "pipefail"}, args...)...)
	if neg && err == nil {
		ts.Fatalf("unexpected command success")
	} else if !neg {
		ts.Check(err)
	}
}

func (s script) vm([]string) {
	if !testenv.InVM() {
		s.Fatalf("this script changes the whole machine; run it with 'make test-kernels'")
	}
}

func (s script) status(args []string) {
	got := 0
	err := s.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = testenv.Status(exit.ProcessState)
	} else {
		s.Check(err)
	}
	s.wantStatus(got, args[0])
}

func (s script) wantStatus(got int, want string) {
	if strconv.Itoa(got) != want {
		s.Fatalf("exit status %d, want %s", got, want)
	}
}

func (s script) record(args []string) {
	hits := testenv.Record(s, strings.Split(args[0], ","), func() { s.Check(s.Exec(args[1], args[2:]...)) })
	fmt.Fprint(s.Stderr(), s.ReadFile("stdout"), s.ReadFile("stderr"))
	fmt.Fprint(s.Stdout(), hits)
}

func (s script) capture(args []string) {
	s.Setenv(args[0], strings.TrimSpace(s.ReadFile("stdout")))
}

// process is a command that a script has started.
type process struct {
	*testenv.Process
	held []testenv.BPFObject
}

type processesKey struct{}

func (s script) processes() map[string]*process {
	all, _ := s.Value(processesKey{}).(map[string]*process)
	return all
}

func (s script) process(name string) *process {
	p := s.processes()[name]
	if p == nil {
		s.Fatalf("no process was started as %q", name)
	}
	return p
}

func (s script) start(args []string) {
	// env finds the command on the script's PATH, and keeps its pid.
	cmd := exec.Command("env", args[1:]...)
	cmd.Dir, cmd.Env = s.MkAbs("."), s.environ()
	p := testenv.Start(s, cmd, s.MkAbs(args[0]))
	s.processes()[args[0]] = &process{Process: p}
	s.Setenv(args[0]+"_PID", strconv.Itoa(p.PID))
}

// environ asks a child for the script's variables, which testscript does not list.
func (s script) environ() []string {
	s.Check(s.Exec("sh", "-c", `env -0 >"$TMPDIR/environ"`))
	vars := strings.Split(s.ReadFile(s.Getenv("TMPDIR")+"/environ"), "\x00")
	return slices.DeleteFunc(vars, func(v string) bool { return v == "" })
}

func (s script) await(args []string) {
	path, count := s.MkAbs(args[0]), 1
	if len(args) > 2 {
		var err error
		count, err = strconv.Atoi(args[2])
		s.Check(err)
	}
	var writer *testenv.Process
	for _, p := range s.processes() {
		if p.Stdout == path || p.Stderr == path {
			writer = p.Process
		}
	}
	testenv.Await(s, writer, path, args[1], count)
}

func (s script) send(args []string) {
	_, err := fmt.Fprintln(s.process(args[0]).Stdin, strings.Join(args[1:], " "))
	s.Check(err)
}

func (s script) signal(args []string) {
	sig := unix.SignalNum("SIG" + strings.TrimPrefix(args[1], "SIG"))
	if sig == 0 {
		s.Fatalf("unknown signal %q", args[1])
	}
	s.process(args[0]).Signal(s, sig)
}

func (s script) finish(args []string) {
	p := s.process(args[0])
	status := p.Wait(s)
	fmt.Fprint(s.Stdout(), s.ReadFile(p.Stdout))
	fmt.Fprint(s.Stderr(), s.ReadFile(p.Stderr))
	s.wantStatus(status, append(args, "0")[1])
}

func (s script) holds(args []string) {
	p := s.process(args[0])
	if p.held = testenv.BPFObjects(s, p.PID); len(p.held) == 0 {
		s.Fatalf("%s holds no BPF object", args[0])
	}
}

func (s script) released(args []string) {
	p := s.process(args[0])
	if len(p.held) == 0 {
		s.Fatalf("'holds %s' must come first, while it runs", args[0])
	}
	testenv.AwaitReleased(s, p.held)
}
