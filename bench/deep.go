package main

import (
	"fmt"
	"slices"
)

// hitDeep measures a hit with three levels of structs and a map of 16 entries.
func (b *bench) hitDeep() []row {
	const calls, stops = 20_000, 200
	l := loop{program: b.build("deep.cc", "g++", "-O2", "-g", "-fcf-protection"), function: "serve"}
	trace := func(args ...string) func() float64 {
		command := slices.Concat([]string{b.goprobe, "trace", "-o", "hits", "--buffer", "32M", l.program}, args, []string{"--"}, l.command(calls, 1))
		return b.perCall(calls, b.timed(fmt.Sprint(calls, " hits, 0 lost"), command...))
	}
	b.write("deep.gdb", "break serve\ncommands\nsilent\nprint *request\nprint *request->session\nprint *request->session->limits\ncontinue\nend\nrun\n")
	gdb := slices.Concat([]string{"gdb", "-nx", "-batch", "-x", "deep.gdb", "--args"}, l.command(stops, 1))
	ns := medians(b.rounds,
		b.perCall(calls, b.timed("", l.command(calls, 1)...)),
		trace("--depth", "3", "serve request"), trace("serve request->method n"), b.perCall(stops, b.timed("[15] = 115", gdb...)))
	deep := ns[1] - ns[0]
	return []row{
		{measure: "Time added to a hit: three levels of structs, and a map of 16", unit: " ns", ours: deep, peer: "two scalars", theirs: ns[2] - ns[0], atMost: 4},
		{unit: " ns", ours: deep, peer: "gdb", theirs: ns[3] - ns[0], atMost: 0.05},
	}
}
