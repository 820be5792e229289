package main

import (
	"fmt"
	"slices"
)

// treeCalls stays below the number at which calls drops a function as too hot.
const treeCalls = 9000

// callTree sets a call that a tree shows beside a timed return probe, for each
// way to catch a return.
func (b *bench) callTree() []row {
	l := b.cLoop("emulated")
	command := l.command(treeCalls, 1)
	perCall := func(want string, words ...string) func() float64 {
		return b.perCall(treeCalls, b.timed(want, slices.Concat(words, command)...))
	}
	var rows []row
	for _, means := range []string{"uretprobe", "instructions"} {
		flags := []string{"--returns", means, "-o", "hits", l.program}
		ns := medians(b.rounds,
			perCall(""),
			perCall(fmt.Sprint(2*treeCalls+2, " hits, 0 lost"),
				slices.Concat([]string{b.goprobe, "calls"}, flags, []string{"loop", "--levels", "0", "--also", l.function, "--"})...),
			perCall(fmt.Sprint(treeCalls, " hits, 0 lost"), slices.Concat([]string{b.goprobe, "trace"}, flags, []string{l.function + "%return $latency", "--"})...))
		rows = append(rows, row{
			measure: "Time added to a call that `calls` shows, by " + means, unit: " ns",
			ours: ns[1] - ns[0], peer: "`%return` with `$latency`", theirs: ns[2] - ns[0], atMost: 1,
		})
	}
	return rows
}
