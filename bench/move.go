package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func (b *bench) hitCanary() []row {
	return b.hit("C that starts with `endbr64` and a stack canary", b.cLoop("guarded"), targets{perf: 0.5})
}

// timedGo measures a call whose return follows an error check.
func (b *bench) timedGo() []row {
	l := loop{program: b.build("loop.go", "go", "build"), function: "main.checked"}
	command := l.command(hitCalls, 1)
	trace := func(goprobe string) func() float64 {
		args := []string{goprobe, "trace", "-o", "hits", l.program, l.function + "%return $latency", "--"}
		return b.perCall(hitCalls, b.timed(fmt.Sprint(hitCalls, " hits, 0 lost"), slices.Concat(args, command)...))
	}
	ns := medians(b.rounds, b.perCall(hitCalls, b.timed("", command...)), trace(b.goprobe), trace(b.release()))
	return []row{{
		measure: "Time added to a timed Go call whose return follows an error check", unit: " ns",
		ours: ns[1] - ns[0], peer: "the release", theirs: ns[2] - ns[0], atMost: 0.6,
	}}
}

var (
	entryStepped  = regexp.MustCompile(`; stays(:| short)`)
	returnStepped = regexp.MustCompile(`the return's probe stays`)
	returnMoved   = regexp.MustCompile(`the ret at \S+ is seen`)
)

// stepped counts the probes that explain leaves on a single-stepped instruction.
func (b *bench) stepped() (rows []row) {
	library := func(name string) string { return strings.TrimSpace(b.run("gcc", "-print-file-name="+name)) }
	b.run("cp", "/bin/bash", library("libc.so.6"), library("libstdc++.so.6"), ".")
	b.run("go", "build", "-o", "gofmt", "cmd/gofmt")
	explain := func(file string, args ...string) string {
		return b.run(append([]string{b.goprobe, "explain", "--no-inlines", "--max-probes=100000", filepath.Join(b.dir, file)}, args...)...)
	}
	for i, file := range []string{"bash", "libc.so.6", "libstdc++.so.6"} {
		text := explain(file, "*")
		rows = append(rows, row{
			measure: "Entries left on a stepped instruction: " + file, ours: float64(len(entryStepped.FindAllString(text, -1))),
			peer: "all", theirs: float64(strings.Count(text, "placement:")), atMost: []float64{0.16, 0.32, 0.36}[i],
		})
	}
	for _, file := range []string{"gofmt", "libstdc++.so.6"} {
		text, moved := explain(file, "--returns=instructions", "*%return $retval $latency"), 0
		for probe := range strings.SplitSeq(text, "  spec: ") {
			moved += len(slices.Compact(returnMoved.FindAllString(probe, -1)))
		}
		left := len(returnStepped.FindAllString(text, -1))
		rows = append(rows, row{
			measure: "Return instructions left stepped: " + file, ours: float64(left), peer: "all", theirs: float64(left + moved), atMost: 0.65,
		})
	}
	return rows
}
