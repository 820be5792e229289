package main

import (
	"fmt"
	"slices"
	"strings"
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

// hitFloat measures a hit that reads a vector register, and counts the values that it got.
func (b *bench) hitFloat() []row {
	l := b.cLoop("floating")
	command := l.command(hitCalls, 1)
	trace := func(values string) func() float64 {
		args := []string{b.goprobe, "trace", "-o", "hits", l.program, l.function + values, "--"}
		return b.perCall(hitCalls, b.timed(fmt.Sprint(hitCalls, " hits, 0 lost"), slices.Concat(args, command)...))
	}
	figures := medians(b.rounds, b.perCall(hitCalls, b.timed("", command...)), trace(" a=%di"), trace(" a=%di b=%xmm0:f64"),
		func() float64 { return float64(strings.Count(b.read(b.path("hits")), " b=0.5\n")) })
	return []row{
		{measure: "Time added to a hit: a `double` in a register", unit: " ns", ours: figures[2] - figures[0], peer: "an integer alone", theirs: figures[1] - figures[0]},
		{measure: "Values read in that run", ours: figures[3], peer: "hits", theirs: hitCalls, atLeast: 0.98},
	}
}
