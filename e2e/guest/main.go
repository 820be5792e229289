// Guest runs the kernel-facing tests under QEMU, on Debian's kernels:
//
//	go run ./e2e/guest [-pkg FOLDER] [-run PATTERN | -quick] [-v] [GUEST...]
//
// It is run from the top of the checkout. Inside a guest the same program stands
// in for the compilers, under their names.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

var guests = []guest{{"6.1", "amd64"}, {"6.12", "amd64"}, {"6.12", "arm64"}}

// quickAreas has the areas of scripts that -quick leaves to a guest. The oldest
// kernel runs them all, and the others those in which they differ most from it.
var quickAreas = map[guest]string{
	{"6.12", "amd64"}: "events|expressions|harm|kernel|trace",
	{"6.12", "arm64"}: "calls|doctor|events|harm|returns|stack|values",
}

// options are the same for every guest.
type options struct {
	run     string
	quick   bool
	pkg     string
	verbose bool
	timeout time.Duration
}

func main() {
	if tool := filepath.Base(os.Args[0]); slices.Contains(tools, tool) {
		status, err := forward(tool, os.Args[1:])
		exitOn(err)
		os.Exit(status)
	}
	var o options
	flag.StringVar(&o.run, "run", "", "run only the tests that match `pattern`")
	flag.BoolVar(&o.quick, "quick", false, "run only some of the scripts on the newer kernels")
	flag.StringVar(&o.pkg, "pkg", "", "test only the package in `folder`, such as ./e2e")
	flag.BoolVar(&o.verbose, "v", false, "log every test")
	flag.DurationVar(&o.timeout, "timeout", 30*time.Minute, "stop a guest after this long")
	flag.Parse()
	chosen, err := choose(flag.Args())
	exitOn(err)
	exitOn(testAll(chosen, o))
}

// pattern returns the tests that a guest runs.
func (o options) pattern(g guest) string {
	const all = "^TestKernel|^TestScript$"
	if areas, some := quickAreas[g]; some && o.quick && o.run == "" {
		return all + "/^(" + areas + ")$"
	}
	return cmp.Or(o.run, all)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]guest, error) {
	if len(names) == 0 {
		return guests, nil
	}
	var chosen []guest
	for _, name := range names {
		i := slices.IndexFunc(guests, func(g guest) bool { return g.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("no guest %q; there are %v", name, guests)
		}
		chosen = append(chosen, guests[i])
	}
	return chosen, nil
}

// testAll runs the guests side by side, and prints each one's console when it ends.
func testAll(chosen []guest, o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	errs := make([]error, len(chosen))
	var wg sync.WaitGroup
	for i, g := range chosen {
		wg.Go(func() {
			start := time.Now()
			console, err := g.test(ctx, o)
			verdict := "ok  "
			if err != nil {
				verdict, errs[i] = "FAIL", fmt.Errorf("%s: %w", g, err)
			}
			fmt.Printf("=== %s\n%s%s\t%s\t%.3fs\n", g, console, verdict, g, time.Since(start).Seconds())
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
