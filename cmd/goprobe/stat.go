package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/tracer"
)

func init() { verbs = append(verbs, newStatCommand) }

type statFlags struct {
	targetFlags
	by       []string
	latency  bool
	interval time.Duration
}

func newStatCommand() *cobra.Command {
	var f statFlags
	cmd := &cobra.Command{
		Use:   "stat [flags] {BINARY SPEC | EVENT... | -} [-- COMMAND...]",
		Short: "Count hits and time calls in the kernel",
		Long: `Count the hits of probes, for each event or for each value, and time their calls.

The sums are kept in the kernel, so they are exact at any rate. They are printed
when the run ends and, with --interval, as they grow.`,
		Example: `  goprobe stat ./app 'parse*' -- ./app
  goprobe stat ./srv 'handle req->path' --by path -p 4711 -d 10s
  goprobe stat ./srv 'handle%return' --latency --interval 1s`,
		RunE: f.run,
	}
	f.register(cmd)
	cmd.Flags().StringSliceVar(&f.by, "by", nil, "count each value of `NAME` apart (repeatable)")
	cmd.Flags().BoolVar(&f.latency, "latency", false, "time each call from its entry to its return")
	cmd.Flags().DurationVar(&f.interval, "interval", 0, "print the sums so far every `D`")
	return cmd
}

func (f *statFlags) run(cmd *cobra.Command, args []string) error {
	target, command, err := f.split(cmd, args)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("interval") && f.interval <= 0 {
		return usageErrorf("--interval must be longer than 0")
	}
	o, err := f.traceOptions(cmd, target, command)
	if err != nil {
		return err
	}
	o.Summary, o.Timed, o.By = true, f.latency, f.by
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
	newTable := func() *render.Summary {
		return render.NewSummary(s.Events(), f.by, f.latency, render.Options{JSON: f.json, Counters: s.Stream.Counters})
	}
	hits, lost, err := tracer.Summarize(s, f.interval, newTable, func(table *render.Summary) error {
		if f.interval > 0 && !f.json && term.IsTerminal(int(c.out.Fd())) {
			fmt.Fprint(c.results, "\x1b[H\x1b[J") // home, and clear
		}
		return table.Print(c.results)
	})
	return c.conclude(s, err, hits, lost)
}
