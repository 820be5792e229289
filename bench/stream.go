package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/goprobe/goprobe/internal/testenv"
)

const printCalls = 300_000

// printing measures decoding and printing alone: the hits are all waiting in
// a buffer, as perf script's are in a file.
func (b *bench) printing() []row {
	l := b.cLoop("emulated")
	b.perfRecord(l, printCalls, "-m", "32M")()
	rates := medians(b.rounds,
		func() float64 { return b.drainRate(l) },
		func() float64 { return b.drainRate(l, "--json") },
		func() float64 {
			p, pipe := b.startIntoPipe(b.perf("script", "-i", "perf.data"))
			defer p.Wait(b)
			return b.lineRate(pipe)
		})
	return []row{
		{measure: "Hits printed a second, text", unit: " M", ours: rates[0], peer: "perf script", theirs: rates[2], atLeast: 5},
		{measure: "Hits printed a second, JSON", unit: " M", ours: rates[1], peer: "perf script", theirs: rates[2], atLeast: 5},
	}
}

func (b *bench) drainRate(l loop, flags ...string) float64 {
	p, pipe := b.startIntoPipe(slices.Concat([]string{b.goprobe, "trace", "--buffer", "32M", l.program, l.spec()}, flags))
	testenv.Await(b, p, p.Stderr, "^goprobe: tracing", 1)
	p.Signal(b, syscall.SIGSTOP)
	b.run(l.command(printCalls, 1)...)
	p.Signal(b, syscall.SIGCONT)
	defer p.Wait(b)
	defer p.Signal(b, syscall.SIGINT)
	return b.lineRate(pipe)
}

// startIntoPipe starts a command, and returns a pipe from its standard output.
func (b *bench) startIntoPipe(args []string) (*testenv.Process, *os.File) {
	r, w, err := os.Pipe()
	b.check(err)
	defer w.Close()
	b.Cleanup(func() { r.Close() })
	b.check(r.SetReadDeadline(time.Now().Add(time.Minute)))
	cmd := exec.Command("sh", append([]string{"-c", `exec "$@" >&3`, "sh"}, args...)...)
	cmd.Dir, cmd.ExtraFiles = b.dir, []*os.File{w}
	return testenv.Start(b, cmd, b.path("printer")), r
}

// lineRate reads printCalls lines, and returns how many millions came a second
// after the first read, which leaves out the program's start.
func (b *bench) lineRate(r io.Reader) float64 {
	buf := make([]byte, 1<<16)
	read := func() int {
		n, err := r.Read(buf)
		b.check(err)
		return bytes.Count(buf[:n], []byte("\n"))
	}
	first := read()
	start := time.Now()
	for lines := first; lines < printCalls; {
		lines += read()
	}
	return float64(printCalls-first) / time.Since(start).Seconds() / 1e6
}

var (
	privateMemory = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)
	hitsLine      = regexp.MustCompile(`goprobe: (\d+) hits`)
)

// floodResult is one run with a busy thread on every CPU.
type floodResult struct{ calls, hits, megabytes, collections float64 }

func (b *bench) flood() []row {
	small, large := b.floodOf(500_000), b.floodOf(5_000_000)
	return []row{
		{measure: "Hits that reach a file, every CPU busy", ours: large.hits, peer: "calls made", theirs: large.calls, atLeast: 1},
		{measure: "Private memory at the end of that run", unit: " MB", ours: large.megabytes, peer: "a tenth of the hits", theirs: small.megabytes, atMost: 1},
		{measure: "Garbage collections in that run", ours: large.collections, peer: "a tenth of the hits", theirs: small.collections, atMost: 1},
	}
}

func (b *bench) floodOf(calls int) floodResult {
	l, threads := b.cLoop("emulated"), runtime.NumCPU()
	cmd := exec.Command(b.goprobe, "trace", "-o", b.path("hits"), l.program, l.spec())
	cmd.Env = append(os.Environ(), "GODEBUG=gctrace=1")
	p := testenv.Start(b, cmd, b.path("flood"))
	testenv.Await(b, p, p.Stderr, "^goprobe: tracing", 1)
	started := len(b.read(p.Stderr))
	b.run(l.command(calls/threads, threads)...)
	// The resident size would also count pages of the binary, which come in as its code first runs.
	private := privateMemory.FindStringSubmatch(b.read(fmt.Sprintf("/proc/%d/status", p.PID)))
	collections := strings.Count(b.read(p.Stderr)[started-1:], "\ngc ")
	p.Signal(b, syscall.SIGINT)
	status := p.Wait(b)

	reported := hitsLine.FindStringSubmatch(b.read(p.Stderr))
	lines := strings.Fields(b.run("wc", "-l", "hits"))[0]
	if status != 0 || private == nil || reported == nil || reported[1] != lines {
		b.Fatalf("status %d with %s lines written:\n%s", status, lines, b.read(p.Stderr))
	}
	b.check(os.Remove(b.path("hits")))
	return floodResult{float64(calls / threads * threads), b.number(lines), b.number(private[1]) / 1024, float64(collections)}
}
