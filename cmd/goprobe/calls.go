package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/tracer"
)

func init() { verbs = append(verbs, newCallsCommand) }

// callsBorrowed are the flags of trace that calls has too.
var callsBorrowed = []string{
	"pid", "follow", "cgroup", "as-root", "debug-dir", "spec", "file", "exact", "returns", "max-probes",
	"where", "max-string", "depth", "max-items", "types", "floats",
	"json", "perfetto", "output", "duration", "count", "buffer", "fail-on-loss", "budget",
}

type callsFlags struct {
	traceFlags
	which   compile.TreeOptions
	minTime time.Duration
}

func newCallsCommand() *cobra.Command {
	f := &callsFlags{}
	cmd := &cobra.Command{
		Use:   "calls [flags] BINARY SPEC [-- COMMAND...]",
		Short: "Show what each call of a function called, and how long each took",
		Long: `Show what each call of a function called, and how long each took, as a tree.

It probes the functions that the SPEC's function calls directly, and those that
they call, to --levels. They count only beneath it, in its thread or goroutine.
The SPEC's values are read when the call begins, and --where tests them.`,
		Example: `  goprobe calls ./app main -- ./app
  goprobe calls ./srv 'handle req->path' --min-time 1ms -p 4711
  goprobe calls ./srv handle --also 'on_*' --skip 'log_*' -c 10 -p 4711
  goprobe calls ./app main --perfetto out.json -- ./app`,
		RunE: f.run,
	}
	f.borrow(cmd, callsBorrowed)
	flags := cmd.Flags()
	flags.IntVar(&f.which.Levels, "levels", 3, "probe what is up to `N` direct calls away")
	flags.StringArrayVar(&f.which.Also, "also", nil, "add the functions that match `GLOB`, such as those called through pointers (repeatable)")
	flags.StringArrayVar(&f.which.Skip, "skip", nil, "leave out the functions that match `GLOB` (repeatable)")
	flags.DurationVar(&f.minTime, "min-time", 0, "hide the calls that take less than `D`, such as 1ms")
	for _, name := range []string{"also", "skip"} {
		_ = cmd.RegisterFlagCompletionFunc(name, completeCallee) // the flag is there
	}
	flags.Lookup("count").Usage = "stop after `N` trees"
	flags.Lookup("where").Usage = "keep only the root calls for which `EXPR` holds"
	flags.Lookup("max-probes").Usage = "refuse a tree of more than `N` functions"
	return cmd
}

func (f *callsFlags) options(cmd *cobra.Command, args []string) (o tracer.Options, err error) {
	target, command, err := f.split(cmd, args)
	switch {
	case err != nil:
		return o, err
	case len(target) == 0 && (len(f.exprs)+len(f.files) == 0 || f.pid == 0 && command == nil),
		len(target) > 0 && (target[0] == "-" || isEventPattern(target[0])):
		return o, usageErrorf("name a BINARY and a SPEC")
	case f.which.Levels < 0:
		return o, usageErrorf("--levels must be at least 0")
	case f.minTime < 0:
		return o, usageErrorf("--min-time must be at least 0")
	}
	if err := f.check(cmd, target, command); err != nil {
		return o, err
	}
	return f.traceOptions(cmd, target, command)
}

func (f *callsFlags) run(cmd *cobra.Command, args []string) error {
	o, err := f.options(cmd, args)
	if err != nil {
		return err
	}
	plan, tree, err := tracer.PrepareCalls(cmd.Context(), o, f.which)
	if err != nil {
		return asUsage(err)
	}
	defer plan.Close()
	c, err := newConsole(cmd, o.Scope, f.results())
	if err != nil {
		return err
	}
	s, err := c.run.Attach(plan)
	if err != nil {
		return err
	}
	defer s.Close()
	sink, err := newSink(&f.traceFlags, &s.Stream.Description, c)
	if err != nil {
		return err
	}
	trees, err := s.NewTrees(tree, sink.printer, f.minTime, f.count)
	if err != nil {
		return err
	}
	reader, err := s.NewReader(tracer.ReadOptions{Buffer: int(f.buffer)})
	if err != nil {
		return err
	}
	s.Begin(f.duration)
	hits, lost, failure := trees.Read(reader)
	return f.conclude(c, s, sink, failure, hits, lost)
}
