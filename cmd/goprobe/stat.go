package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/goprobe/goprobe/internal/compile/filter"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/tracer/stream"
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
	f.returns = f.latency
	o, err := f.resolve(cmd, target, command)
	if err != nil {
		return err
	}
	o.Summary, o.Timed, o.By = true, f.latency, f.by
	for _, name := range f.by {
		if err := promote(name, probesOf(o.Sources)); err != nil {
			return err
		}
	}
	request, err := prepare(o)
	if err != nil {
		return err
	}
	w, err := newWatch(cmd, &f.targetFlags, command)
	if err != nil {
		return err
	}
	defer w.close()
	if _, err := w.attach(request); err != nil {
		return err
	}
	w.begin()
	return f.count(w)
}

// promote makes what a --by name means an argument of that name at each site,
// where it is a member of one.
func promote(name string, probes []ir.Probe) error {
	paths, err := filter.Paths(name, probes)
	if err != nil {
		return err
	}
	for i := range probes {
		for j, path := range paths[i] {
			site := &probes[i].Sites[j]
			if path != nil && !slices.ContainsFunc(site.Args, func(arg ir.Arg) bool { return arg.Name == name }) {
				member := ir.Arg{Name: name, AtEntry: site.Args[path[0]].AtEntry, Value: *ir.Resolve(site.Args, path)}
				site.Args = append(slices.Clip(site.Args), member)
			}
		}
	}
	return nil
}

func (f *statFlags) count(w *watch) error {
	var ticks <-chan time.Time
	if f.interval > 0 {
		ticks = time.Tick(f.interval)
	}
	for w.ctx.Err() == nil {
		select {
		case <-w.ctx.Done():
		case <-ticks:
			if _, _, err := f.show(w); err != nil {
				w.stop(errStopped) // the last attempt below reports it
			}
		}
	}
	w.settle()
	w.stream.Stop()
	summary, lost, failure := f.show(w)
	hits, untimed := summary.Totals()
	if untimed > 0 {
		notef(w.cmd, "%d hits have no latency: their entry was not seen", untimed)
	}
	if keys, full := w.stream.SummaryFull(); lost > 0 && full {
		notef(w.cmd, "warning: the map is full at %d keys, and hits with other values are counted as lost; narrow them with --where", keys)
	}
	return w.conclude(failure, hits, lost)
}

func (f *statFlags) show(w *watch) (*render.Summary, uint64, error) {
	summary := render.NewSummary(eventNames(w.stream), f.by, f.latency, render.Options{JSON: f.json, Counters: w.stream.Counters})
	lost, err := w.stream.Summary(summary.Add)
	if err != nil {
		return summary, lost, err
	}
	if f.interval > 0 && !f.json && term.IsTerminal(int(w.out.Fd())) {
		fmt.Fprint(w.out, "\x1b[H\x1b[J") // home, and clear
	}
	return summary, lost, summary.Print(w.out)
}

func eventNames(s *stream.Stream) []string {
	names := make([]string, len(s.Probes))
	for i := range s.Probes {
		names[i] = s.Probes[i].Name()
	}
	return names
}
