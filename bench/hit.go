package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/tracefs"
)

const hitCalls = 50_000

// loop is a function that a fixture calls again and again, with two values.
type loop struct {
	program, function string
	a, b              value
}

// value is spelt in the fetch syntax that goprobe and perf probe share, and in bpftrace's.
type value struct{ fetch, bpftrace string }

func register(name string) value { return value{"%" + name, fmt.Sprintf("reg(%q)", name)} }

func (v value) load(offset int) value {
	return value{fmt.Sprintf("+%d(%s)", offset, v.fetch), fmt.Sprintf("*uptr((int64 *)(%s + %d))", v.bpftrace, offset)}
}

func (b *bench) cLoop(function string) loop {
	return loop{b.build("loop.c", "gcc", "-O2", "-fcf-protection", "-pthread"), function, register("di"), register("si")}
}

func (l loop) values() string { return fmt.Sprintf(" a=%s:s64 b=%s:s64", l.a.fetch, l.b.fetch) }

func (l loop) spec() string { return l.function + l.values() }

// command makes calls from each of some threads, and leaves their time in the file "took".
func (l loop) command(calls, threads int) []string {
	return []string{l.program, l.function, strconv.Itoa(calls), strconv.Itoa(threads), "took"}
}

func (b *bench) hitGo() []row {
	return b.hit("a Go function", loop{b.build("loop.go", "go", "build"), "main.work", register("ax"), register("bx")}, targets{perf: 0.5})
}

func (b *bench) hitMovable() []row {
	return b.hit("C that starts with `endbr64`", b.cLoop("movable"), targets{perf: 0.5})
}

func (b *bench) hitEmulated() []row {
	return b.hit("C that starts with `push` (need not move)", b.cLoop("emulated"), targets{1.15, 0.75, 1.4})
}

func (b *bench) hitMemory() []row {
	l := b.cLoop("pointed")
	l.a, l.b = register("di").load(0), register("di").load(8)
	return b.hit("the same, with both values in memory", l, targets{perf: 0.9, bpftrace: 0.75})
}

func (b *bench) hitStepped() []row {
	return b.hit("C that starts with a store (cannot move)", b.cLoop("stepped"), targets{perf: 1.15, bpftrace: 0.75})
}

// perCall turns a trial of a loop into one that gives the nanoseconds of each call.
func (b *bench) perCall(calls int, run func() float64) func() float64 {
	return func() float64 {
		b.check(os.RemoveAll(b.path("took")))
		run()
		return b.number(b.read(b.path("took"))) / float64(calls)
	}
}

// release returns the last release's goprobe.
func (b *bench) release() string { return filepath.Join(testenv.Release(b), "goprobe") }

// targets bound the cost of a hit, as a ratio to each peer's.
type targets struct{ perf, bpftrace, floor float64 }

// hit measures the time that each tool adds to a call, by the program's own clock.
func (b *bench) hit(what string, l loop, atMost targets) []row {
	command := l.command(hitCalls, 1)
	perCall := func(run func() float64) func() float64 { return b.perCall(hitCalls, run) }
	bare := b.timed("", command...)
	script := fmt.Sprintf(`uprobe:%s:"%s" { printf("a=%%ld b=%%ld\n", %s, %s); }`, l.program, l.function, l.a.bpftrace, l.b.bpftrace)
	ns := medians(b.rounds,
		perCall(bare),
		perCall(b.timed(fmt.Sprint(hitCalls, " hits, 0 lost"), slices.Concat([]string{b.goprobe, "trace", "-o", "hits", l.program, l.spec(), "--"}, command)...)),
		perCall(b.perfRecord(l, hitCalls)),
		perCall(b.timed("", "bpftrace", "-o", "hits", "-e", script, "-c", strings.Join(command, " "))),
		perCall(b.underEmptyProgram(l, bare)))
	added := func(i int) float64 { return ns[i] - ns[0] }
	return []row{
		{measure: "Time added to a hit: " + what, unit: " ns", ours: added(1), peer: "perf record", theirs: added(2), atMost: atMost.perf},
		{unit: " ns", ours: added(1), peer: "bpftrace", theirs: added(3), atMost: atMost.bpftrace},
		{unit: " ns", ours: added(1), peer: "kernel's floor", theirs: added(4), atMost: atMost.floor},
	}
}

// perfRecord defines a probe with perf, and returns a trial that records it in perf.data.
func (b *bench) perfRecord(l loop, calls int, flags ...string) func() float64 {
	event := testenv.Group(b) + ":hit"
	b.run(b.perf("probe", "-q", "-x", l.program, "-a", event+"="+perfName(l.function)+l.values())...)
	return b.timed("samples)", slices.Concat(b.perf("record", "-o", "perf.data", "-N", "--no-bpf-event", "-e", event), flags, []string{"--"}, l.command(calls, 1))...)
}

// perfName keeps perf from taking a Go function for a file.
func perfName(function string) string { return strings.ReplaceAll(function, ".", `\.`) }

// underEmptyProgram wraps a trial in a BPF program that only returns, on the
// instruction that goprobe chooses.
func (b *bench) underEmptyProgram(l loop, trial func() float64) func() float64 {
	site, err := tracefs.ParseDefinition(strings.TrimSpace(b.run(b.goprobe, "add", "-n", l.program, l.spec())))
	b.check(err)
	exe, err := link.OpenExecutable(l.program)
	b.check(err)
	prog, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}})
	b.check(err)
	b.Cleanup(func() { prog.Close() })
	return func() float64 {
		probe, err := exe.Uprobe("", prog, &link.UprobeOptions{Address: site.Offset})
		b.check(err)
		defer probe.Close()
		return trial()
	}
}
