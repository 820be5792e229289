package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/goprobe/goprobe/internal/testenv"
)

// fetch returns the folder that holds a large program, which is kept between runs.
func (b *bench) fetch(name string) string {
	root := testenv.Root(b)
	dir := filepath.Join(root, ".cache", "bench", name)
	b.run(filepath.Join(root, "scripts", "large-programs.sh"), name, dir)
	return dir
}

// addCeph compiles one probe on 230 MB of compressed DWARF, with an empty cache and then a full one.
func (b *bench) addCeph() []row {
	dir, cache := b.fetch("ceph"), b.path("cache")
	add := func(goprobe, function string) []string {
		return []string{
			"env", "XDG_CACHE_HOME=" + cache, goprobe, "add", "-n", "--debug-dir", filepath.Join(dir, "usr/lib/debug"),
			filepath.Join(dir, "usr/bin/ceph-osd"), function + " this->whoami",
		}
	}
	const function, want = "OSD::dequeue_op", "whoami=+"
	var first, release usage
	figures := medians(b.rounds,
		func() float64 { release = b.use(0, want, add(b.release(), function)...); return release.ms },
		func() float64 { return release.peakMB },
		func() float64 {
			b.check(os.RemoveAll(cache))
			first = b.use(0, want, add(b.goprobe, function)...)
			return first.ms
		},
		func() float64 { return first.peakMB },
		b.timed(want, add(b.goprobe, function)...),
		func() float64 { return b.use(2, "did you mean "+function, add(b.goprobe, "OSD::dequeu_op")...).ms })
	const peer = "the release"
	return []row{
		{measure: "`add -n` on ceph-osd: the first run", unit: " ms", ours: figures[2], peer: peer, theirs: figures[0], atMost: 1.5},
		{measure: "Peak memory in that run", unit: " MB", ours: figures[3], peer: peer, theirs: figures[1], atMost: 0.33},
		{measure: "The same again", unit: " ms", ours: figures[4], peer: peer, theirs: figures[0], atMost: 0.1},
		{measure: "The same with a mistyped name", unit: " ms", ours: figures[5], peer: "the release, typed right", theirs: figures[0], atMost: 0.5},
	}
}

func (b *bench) listGo() []row {
	program := filepath.Join(b.fetch("rclone"), "conda/bin/rclone")
	info, err := os.Stat(program)
	b.check(err)
	ms := medians(b.rounds, b.timed("main.main", b.goprobe, "funcs", program), b.timed("main.main", b.release(), "funcs", program))
	measure := fmt.Sprintf("`funcs` on a Go program of %d MB", info.Size()/1e6)
	return []row{{measure: measure, unit: " ms", ours: ms[0], peer: "the release", theirs: ms[1], atMost: 0.4}}
}

// explainAll compiles a probe on every function of Python, whose debug file is Debian's.
func (b *bench) explainAll() []row {
	b.run("cp", "/usr/bin/python3.11", ".")
	explain := func(want string, flags ...string) func() float64 {
		return b.timed(want, slices.Concat([]string{b.goprobe, "explain", "--max-probes", "100000"}, flags, []string{b.path("python3.11"), "* $arg1"})...)
	}
	ms := medians(b.rounds, explain("inlined"), explain("PyList_Append", "--no-inlines"))
	return []row{{measure: "`explain` of every function of python3.11", unit: " ms", ours: ms[0], peer: "with `--no-inlines`", theirs: ms[1], atMost: 5}}
}
