package main

import (
	"fmt"
	"slices"
	"strings"
)

func (b *bench) sums() []row {
	return []row{b.sum("C that starts with `endbr64`", b.cLoop("movable"), 0.5), b.sum("C that cannot move", b.cLoop("stepped"), 1.1)}
}

// sum measures the time that adding up one value by another adds to a call.
func (b *bench) sum(what string, l loop, target float64) row {
	command := l.command(hitCalls, 1)
	stat := []string{b.goprobe, "stat", "-o", "sums", l.program, fmt.Sprintf("%s n=%s:s64 k=%s:u8", l.function, l.a.fetch, l.b.fetch), "--sum", "n", "--by", "k", "--"}
	script := fmt.Sprintf(`uprobe:%s:"%s" { @[%s & 255] = sum(%s); }`, l.program, l.function, l.b.bpftrace, l.a.bpftrace)
	ns := medians(b.rounds,
		b.perCall(hitCalls, b.timed("", command...)),
		b.perCall(hitCalls, b.timed(fmt.Sprint(hitCalls, " hits, 0 lost"), slices.Concat(stat, command)...)),
		b.perCall(hitCalls, b.timed("@[", "bpftrace", "-e", script, "-c", strings.Join(command, " "))))
	return row{measure: "Time added by `stat --sum --by`: " + what, unit: " ns", ours: ns[1] - ns[0], peer: "bpftrace", theirs: ns[2] - ns[0], atMost: target}
}
