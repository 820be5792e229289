package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// Start-up is short and noisy, so these measures take more rounds.
func (b *bench) startRounds() int { return 3 * b.rounds }

func (b *bench) addPython() []row {
	b.run("cp", "/usr/bin/python3.11d", ".")
	return b.dryRun("python3.11d", b.path("python3.11d"), "PyList_Append", "ob_type", "op->ob_type", 0.33)
}

// addGo probes the go command, in its last unit.
func (b *bench) addGo() []row {
	b.run("go", "build", "-o", "gocmd", "cmd/go")
	info, err := os.Stat(b.path("gocmd"))
	b.check(err)
	what := fmt.Sprintf("a Go program of %d MB", info.Size()/1e6)
	return b.dryRun(what, b.path("gocmd"), "main.invoke", "CustomFlags", "cmd->CustomFlags", 0.75)
}

func (b *bench) dryRun(what, program, function, field, value string, target float64) []row {
	ms := medians(b.startRounds(),
		b.timed(field+"=+", b.goprobe, "add", "-n", program, "e="+function, value),
		b.timed(field+"=+", b.perf("probe", "-x", program, "-D", "e="+perfName(function)+" "+value)...))
	return []row{{measure: "`add -n` with a struct member: " + what, unit: " ms", ours: ms[0], peer: "perf probe -D", theirs: ms[1], atMost: target}}
}

// functions builds a program that calls f0 to f999 once each.
func (b *bench) functions() string {
	var definitions, calls strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&definitions, "__attribute__((noipa)) void f%d(int n) { sink = n; }\n", i)
		fmt.Fprintf(&calls, "f%d(41);\n", i)
	}
	b.write("functions.c", "volatile int sink;\n"+definitions.String()+"int main(void) {\n"+calls.String()+"}\n")
	b.run("gcc", "-O1", "-o", "functions", "functions.c")
	return b.path("functions")
}

func (b *bench) traceRun(program, point string, hits int) func() float64 {
	return b.timed(fmt.Sprintf("goprobe: %d hits, 0 lost", hits), b.goprobe, "trace", program, point, "n=$arg1", "--", program)
}

func (b *bench) wholeRun() []row {
	program := b.functions()
	ms := medians(b.startRounds(),
		b.traceRun(program, "f0", 1),
		b.timed("n=41", "bpftrace", "-e", "uprobe:"+program+`:f0 { printf("n=%d\n", arg0); }`, "-c", program))
	return []row{{measure: "Whole run of `trace` on a trivial command", unit: " ms", ours: ms[0], peer: "bpftrace", theirs: ms[1], atMost: 0.33}}
}

func (b *bench) manyFunctions() []row {
	program := b.functions()
	ms := medians(b.rounds, b.traceRun(program, "f[0-9]*", 1000), b.traceRun(program, "f0", 1))
	return []row{{measure: "Whole run with 1,000 functions probed", unit: " ms", ours: ms[0], peer: "one function", theirs: ms[1], atMost: 5}}
}

// manyUnits links one filler unit many times, ahead of the unit that is probed.
func (b *bench) manyUnits() []row {
	filler := "#include <stdio.h>\n#include <sys/stat.h>\n"
	for i := range 20 {
		filler += fmt.Sprintf("__attribute__((used)) static long f%d(FILE *f, struct stat *s) { return ftell(f) + s->st_size + %[1]d; }\n", i)
	}
	b.write("filler.c", filler)
	b.write("last.c", "struct s { int a, member; };\nint target(struct s *p) { return p->member; }\nint main(void) {}\n")
	b.run("gcc", "-O2", "-g", "-c", "filler.c", "last.c")
	trial := func(units int) func() float64 {
		program := b.path(fmt.Sprint("units", units))
		b.run(slices.Concat([]string{"gcc", "-o", program}, slices.Repeat([]string{"filler.o"}, units-1), []string{"last.o"})...)
		return b.timed("member=+4", b.goprobe, "add", "-n", program, "target p->member")
	}
	ms := medians(b.startRounds(), trial(2000), trial(200))
	return []row{{measure: "`add -n` in a binary of 2,000 units", unit: " ms", ours: ms[0], peer: "200 units", theirs: ms[1], atMost: 3}}
}
