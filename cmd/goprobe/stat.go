package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/tracer"
)

func init() { verbs = append(verbs, newStatCommand) }

type statFlags struct {
	targetFlags
	span            spanFlags
	by, sums, hists []string
	latency, delta  bool
	interval        time.Duration
	sort            string
	top             int
}

func newStatCommand() *cobra.Command {
	var f statFlags
	cmd := &cobra.Command{
		Use:   "stat [flags] {BINARY SPEC | BINARY --from SPEC --to SPEC | EVENT... | -} [-- COMMAND...]",
		Short: "Count hits, add up values and time calls in the kernel",
		Long: `Count the hits of probes, for each event or for each value. Add up their
values, and time their calls, or the spans from one point to another.

The sums are kept in the kernel, so they are exact at any rate. They are printed
when the run ends and, with --interval, as they grow.`,
		Example: `  goprobe stat ./app 'parse*' -- ./app
  goprobe stat ./srv 'handle req->path' --by path -p 4711 -d 10s
  goprobe stat ./srv 'handle%return' --latency --interval 1s
  goprobe stat libc 'malloc n=$arg1:u64' --by '$caller' --sum n --sort sum --top 10 -p 4711
  goprobe stat ./srv --from 'enqueue id' --to dequeue --key id`,
		RunE: f.run,
	}
	f.register(cmd)
	f.span.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.by, "by", nil, "count each `[NAME=]VALUE[:TYPE]` apart (repeatable)")
	flags.StringArrayVar(&f.sums, "sum", nil, "add up `[NAME=]VALUE[:TYPE]` in each row (repeatable)")
	flags.StringArrayVar(&f.hists, "hist", nil, "keep a histogram of `[NAME=]VALUE[:TYPE]` in each row (repeatable)")
	flags.BoolVar(&f.latency, "latency", false, "time each call from its entry to its return")
	flags.DurationVar(&f.interval, "interval", 0, "print the sums so far every `D`")
	flags.BoolVar(&f.delta, "delta", false, "with --interval, print each interval's own figures")
	flags.StringVar(&f.sort, "sort", "", "put the rows with the largest `FIGURE` first: count, sum, p99 or max")
	flags.IntVar(&f.top, "top", 0, "show only the first `N` rows; with --interval, a terminal gets a live table")
	return cmd
}

func (f *statFlags) check(cmd *cobra.Command) error {
	changed, order := cmd.Flags().Changed, render.Order(f.sort)
	f.latency = f.latency || f.span.from != ""
	hasHistogram := f.latency || len(f.hists) > 0
	switch {
	case changed("interval") && f.interval <= 0:
		return usageErrorf("--interval must be longer than 0")
	case f.delta && f.interval == 0:
		return usageErrorf("--delta needs --interval")
	case changed("top") && f.top < 1:
		return usageErrorf("--top must be at least 1")
	case changed("sort") && !slices.Contains([]render.Order{render.ByCount, render.BySum, render.ByP99, render.ByMax}, order):
		return usageErrorf("--sort takes count, sum, p99 or max, not %q", f.sort)
	case order == render.BySum && !hasHistogram && len(f.sums) == 0:
		return usageErrorf("--sort sum needs --sum, --hist or --latency")
	case (order == render.ByP99 || order == render.ByMax) && !hasHistogram:
		return usageErrorf("--sort %s needs --hist or --latency", order)
	}
	return nil
}

func (f *statFlags) run(cmd *cobra.Command, args []string) error {
	target, command, err := f.split(cmd, args)
	if err == nil {
		err = f.check(cmd)
	}
	if err != nil {
		return err
	}
	o, err := f.span.options(cmd, &f.targetFlags, target, command)
	if err != nil {
		return err
	}
	o.Summary, o.Timed, o.Delta = true, f.latency, f.delta
	o.By, o.Sums, o.Hists = f.by, f.sums, f.hists
	plan, err := tracer.Prepare(cmd.Context(), o)
	if err != nil {
		return asUsage(err)
	}
	defer plan.Close()
	c, err := newConsole(cmd, o.Scope, f.output)
	if err != nil {
		return err
	}
	s, err := c.run.Attach(plan)
	if err != nil {
		return err
	}
	s.Begin(f.duration)
	table := render.NewSummary(s.Stream.Plan(), render.SummaryOptions{
		Options: render.Options{JSON: f.json, Counters: s.Stream.Counters},
		Events:  s.Events(), Sort: render.Order(f.sort), Top: f.top, Delta: f.delta,
	})
	hits, lost, err := tracer.Summarize(s, f.interval, table, func(at time.Time) error { return f.show(c, table, at) })
	return c.conclude(s, err, hits, lost)
}

// show prints one reading. At an interval, it takes the place of the last on a terminal.
func (f *statFlags) show(c *console, table *render.Summary, at time.Time) error {
	width, height, err := term.GetSize(int(c.out.Fd()))
	switch live := err == nil && f.interval > 0 && !f.json; {
	case live && f.top > 0:
		return table.Draw(c.results, at, cmp.Or(width, 80), cmp.Or(height, 24)) // a serial line has no size
	case live && !f.delta:
		fmt.Fprint(c.results, render.ClearScreen)
	}
	return table.Print(c.results, at)
}
