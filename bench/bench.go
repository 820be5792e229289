package main

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/goprobe/goprobe/internal/testenv"
)

//go:embed testdata
var sources embed.FS

// bench is what the measures share. It is a testenv.T: like a test, a measure
// ends at its first failure, and is cleaned up after.
type bench struct {
	dir, goprobe string
	rounds       int
	cleanups     []func()
}

type failure struct{ error }

func (*bench) Helper()            {}
func (b *bench) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

func (*bench) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (b *bench) check(err error) {
	if err != nil {
		b.Fatalf("%w", err)
	}
}

// attempt calls f, and returns its failure.
func (b *bench) attempt(name string, f func()) (err error) {
	defer func() {
		r := recover()
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
		b.cleanups = nil
		if failed, ok := r.(failure); ok {
			err = fmt.Errorf("%s: %w", name, failed.error)
		} else if r != nil {
			panic(r)
		}
	}()
	f()
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) read(path string) string {
	text, err := os.ReadFile(path)
	b.check(err)
	return string(text)
}

func (b *bench) write(name, text string) { b.check(os.WriteFile(b.path(name), []byte(text), 0o644)) }

func (b *bench) number(text string) float64 {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	b.check(err)
	return x
}

// run runs a command and returns its standard output.
func (b *bench) run(args ...string) string { return testenv.Run(b, b.dir, args[0], args[1:]...) }

// build compiles one of the embedded sources, once, and returns the program's path.
func (b *bench) build(source string, compiler ...string) string {
	program := b.path(strings.ReplaceAll(source, ".", "_"))
	if _, err := os.Stat(program); err != nil {
		text, err := sources.ReadFile("testdata/" + source)
		b.check(err)
		b.write(source, string(text))
		b.run(append(compiler, "-o", program, source)...)
	}
	return program
}

// usage is what a command took: wall time, and the most that it had resident.
type usage struct{ ms, peakMB float64 }

// use runs a command. It must end with that status and print want, so that a
// quick failure does not win.
func (b *bench) use(status int, want string, args ...string) usage {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = b.dir
	start := time.Now()
	out, err := cmd.CombinedOutput()
	took := time.Since(start)
	if cmd.ProcessState.ExitCode() != status || !bytes.Contains(out, []byte(want)) {
		b.Fatalf("%s: %v; want %q in:\n%s", cmd, err, want, out[max(0, len(out)-2000):])
	}
	return usage{took.Seconds() * 1000, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6}
}

// timed is a trial that gives a command's wall time in milliseconds.
func (b *bench) timed(want string, args ...string) func() float64 {
	return func() float64 { return b.use(0, want, args...).ms }
}

// perf is a perf command line that keeps its cache out of the home folder.
func (b *bench) perf(args ...string) []string {
	return append([]string{"perf", "--buildid-dir", b.path("buildid")}, args...)
}
