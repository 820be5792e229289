// Bench measures goprobe beside perf and bpftrace, and prints a Markdown table:
//
//	bench [-rounds N] [-release] [-write PAGE] [MEASURE...]
//
// It needs root, and goprobe in its own folder. docs/reference/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// measure makes some rows of the table.
type measure struct {
	name string
	run  func(*bench) []row
}

var measures = []measure{
	{"hit-go", (*bench).hitGo},
	{"hit-movable", (*bench).hitMovable},
	{"hit-emulated", (*bench).hitEmulated},
	{"hit-memory", (*bench).hitMemory},
	{"hit-stepped", (*bench).hitStepped},
	{"hit-canary", (*bench).hitCanary},
	{"timed-go", (*bench).timedGo},
	{"stepped", (*bench).stepped},
	{"hit-deep", (*bench).hitDeep},
	{"hit-float", (*bench).hitFloat},
	{"calls", (*bench).callTree},
	{"sum", (*bench).sums},
	{"budget", (*bench).budget},
	{"print", (*bench).printing},
	{"flood", (*bench).flood},
	{"add-python", (*bench).addPython},
	{"add-go", (*bench).addGo},
	{"add-ceph", (*bench).addCeph},
	{"funcs", (*bench).listGo},
	{"explain", (*bench).explainAll},
	{"read", (*bench).readGlobal},
	{"run", (*bench).wholeRun},
	{"functions", (*bench).manyFunctions},
	{"units", (*bench).manyUnits},
}

// released is set to compare a run with the last release's.
var released bool

func main() {
	rounds := flag.Int("rounds", 5, "take each median over `N` rounds")
	page := flag.String("write", "", "also replace the table in this Markdown `page`")
	flag.BoolVar(&released, "release", false, "measure the last release instead of this checkout")
	flag.Parse()
	if err := run(max(*rounds, 1), *page, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds int, page string, names []string) error {
	var known []string
	for _, m := range measures {
		known = append(known, m.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no measure %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, goprobe: filepath.Join(filepath.Dir(self), "goprobe"), rounds: rounds}

	report := tableHeader
	fmt.Print(report)
	emit := func(text string) {
		fmt.Print(text)
		report += text
	}
	var errs []error
	if released {
		errs = append(errs, b.attempt("release", func() { b.goprobe = b.release() }))
	}
	for _, m := range measures {
		if len(names) > 0 && !slices.Contains(names, m.name) {
			continue
		}
		errs = append(errs, b.attempt(m.name, func() {
			for _, r := range m.run(b) {
				emit(r.String())
			}
		}))
	}
	errs = append(errs, b.attempt("versions", func() { emit(b.machine()) }))
	if err := errors.Join(errs...); err != nil || page == "" {
		return err
	}
	return replaceTable(page, report)
}

var cpuModel = regexp.MustCompile(`model name\s*: (.*)`)

func (b *bench) machine() string {
	model := runtime.GOARCH
	if m := cpuModel.FindStringSubmatch(b.read("/proc/cpuinfo")); m != nil {
		model = m[1]
	}
	version := func(args ...string) string { return strings.TrimSpace(b.run(args...)) }
	return fmt.Sprintf("\nMedians of %d rounds on %d CPUs (%s), Linux %s, with %s, %s and %s.\n", b.rounds, runtime.NumCPU(), model,
		version("uname", "-r"), version("perf", "--version"), version("bpftrace", "--version"), runtime.Version())
}

func replaceTable(page, table string) error {
	const begin, end = "<!-- begin: make bench -->\n", "<!-- end: make bench -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return fmt.Errorf("%s lacks the lines %q and %q", page, begin, end)
	}
	return os.WriteFile(page, []byte(before+begin+table+end+after), 0o644)
}
