package main

import "slices"

// budgetCalls take a second or two with no probe.
const budgetCalls = 500_000_000

// budget compares a busy loop's own time under --budget 10 with its time untraced.
func (b *bench) budget() []row {
	var rows []row
	for _, c := range []struct {
		what, function string
		verb           []string
	}{
		{"`trace`", "emulated", []string{"trace", "-o", "hits"}},
		{"`stat --latency`, on a stepped instruction", "stepped", []string{"stat", "--latency"}},
	} {
		l := b.cLoop(c.function)
		command := l.command(budgetCalls, 1)
		traced := slices.Concat([]string{b.goprobe}, c.verb, []string{"--budget", "10", l.program, l.spec(), "--"}, command)
		ns := medians(b.rounds, b.perCall(1, b.timed("to keep the budget", traced...)), b.perCall(1, b.timed("", command...)))
		rows = append(rows, row{measure: "A busy loop under `--budget 10`: " + c.what, unit: " s", ours: ns[0] / 1e9, peer: "untraced", theirs: ns[1] / 1e9, atMost: 1.3})
	}
	return rows
}
