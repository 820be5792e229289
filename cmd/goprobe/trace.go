package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

const (
	// statusLoss is the exit status for lost hits under --fail-on-loss.
	statusLoss     = 3
	defaultBacklog = 4 << 20
)

func init() { verbs = append(verbs, newTraceCommand) }

type traceFlags struct {
	targetFlags
	span spanFlags
	// watching is set for the verb watch.
	watching bool

	stack, keep, detach bool
	share, join         string
	backlog, buffer     byteSize
	count               uint64
	failOnLoss, folded  bool
	pprof, perfetto     string
	stackDepth          int
	weight              string
}

// The flags that shape a stream, and those that shape one reader's output.
var (
	creatorFlags = slices.Concat(compileFlags, spanFlagNames, []string{
		"pid", "follow", "cgroup", "where", "max-string", "counter", "as-root", "stack", "share", "keep", "detach", "backlog",
	})
	readerFlags = []string{"json", "duration", "output", "count", "buffer", "fail-on-loss", "folded", "pprof", "perfetto", "stack-depth"}
)

// otherFormats are the flags that --perfetto takes the place of.
var otherFormats = []string{"json", "output", "folded", "pprof"}

func newTraceCommand() *cobra.Command {
	f := traceFlags{backlog: defaultBacklog}
	cmd := &cobra.Command{
		Use:   "trace [flags] {BINARY SPEC | BINARY --from SPEC --to SPEC | EVENT... | - | --join NAME} [-- COMMAND...]",
		Short: "Stream the hits of probes",
		Long: `Stream the hits of probes, one a line, in time order.

The probes are a BINARY and a SPEC, which define nothing in tracefs; or defined
events, by pattern or (with -) by name on stdin; or a stream that another
goprobe shares. With no COMMAND, -p or --cgroup, every process is traced.

The last line on stderr counts the hits printed and the hits lost.`,
		Example: `  goprobe trace ./app main var=@counter -- ./app
  goprobe trace --json probe_app:main -p 4711 | jq .args.var
  goprobe trace ./srv 'handle%return req->path $latency' --where 'latency > 10ms'
  goprobe trace libc 'malloc bytes' --stack --folded --weight bytes -- ./app
  goprobe trace ./srv --from 'enqueue id' --to dequeue --key id --where 'latency > 5ms'
  goprobe trace --share web ./srv 'handle req->path'
  goprobe trace --join web`,
		RunE: f.run,
	}
	f.register(cmd)
	return cmd
}

func (f *traceFlags) register(cmd *cobra.Command) {
	f.targetFlags.register(cmd)
	f.span.register(cmd)
	flags := cmd.Flags()
	flags.Uint64VarP(&f.count, "count", "c", 0, "stop after `N` hits")
	flags.Var(&f.buffer, "buffer", "the ring of each CPU (default 8M, less beyond 8 CPUs)")
	flags.BoolVar(&f.failOnLoss, "fail-on-loss", false, "exit with status 3 if a hit was lost")
	flags.BoolVar(&f.stack, "stack", false, "add the callers to each hit")
	flags.IntVar(&f.stackDepth, "stack-depth", 0, "as --stack, with at most `N` frames")
	flags.BoolVar(&f.folded, "folded", false, "with --stack, print folded stacks at the end instead of hits")
	flags.StringVar(&f.pprof, "pprof", "", "with --stack, write a pprof profile to `FILE` instead of hits")
	flags.StringVar(&f.perfetto, "perfetto", "", "write a timeline to `FILE` instead, as Chrome's trace-event JSON")
	flags.StringVar(&f.weight, "weight", "", "with --folded or --pprof, add up `[NAME=]VALUE[:TYPE]` instead of counting hits")
	flags.StringVar(&f.share, "share", "", "let others read the stream as `NAME`")
	flags.StringVar(&f.join, "join", "", "read the shared stream `NAME`")
	flags.BoolVar(&f.keep, "keep", false, "with --share, keep the stream until 'goprobe stream rm'")
	flags.BoolVar(&f.detach, "detach", false, "with --share, create a kept stream and exit")
	flags.Var(&f.backlog, "backlog", "with --keep, room for hits that wait for a reader")
}

func (f *traceFlags) check(cmd *cobra.Command, target, command []string) error {
	changed := cmd.Flags().Changed
	f.keep, f.stack = f.keep || f.detach, f.stack || changed("stack-depth")
	switch {
	case changed("stack-depth") && f.stackDepth < 1:
		return usageErrorf("--stack-depth must be at least 1")
	case changed("count") && f.count == 0:
		return usageErrorf("-c must be at least 1")
	case f.folded && f.json:
		return usageErrorf("give --folded or --json, not both")
	case changed("perfetto") && f.perfetto == "":
		return usageErrorf("--perfetto needs a FILE")
	case changed("perfetto") && firstChanged(cmd, otherFormats...) != "":
		return usageErrorf("give --perfetto or --%s, not both", firstChanged(cmd, otherFormats...))
	case changed("weight") && f.weight == "":
		return usageErrorf("--weight needs a VALUE; if it starts with $, use single quotes")
	case changed("weight") && !f.profiling():
		return usageErrorf("--weight needs --folded or --pprof")
	case changed("join") && changed("budget"):
		return usageErrorf("a budget cannot be kept for a shared stream, whose probes are not this reader's to take out")
	case changed("join") && len(target)+len(command) > 0:
		return usageErrorf("--join takes no BINARY, event or COMMAND: the stream has its own")
	case changed("join") && firstChanged(cmd, creatorFlags...) != "":
		return usageErrorf("--%s is for the creator of a stream, not for --join", firstChanged(cmd, creatorFlags...))
	case changed("join"):
		return asUsage(stream.CheckName(f.join))
	case f.profiling() && !f.stack:
		return usageErrorf("--%s needs --stack", firstChanged(cmd, "folded", "pprof"))
	case changed("backlog") && !f.keep:
		return usageErrorf("--backlog needs --keep")
	case f.keep && !changed("share"):
		return usageErrorf("--%s needs --share NAME", firstChanged(cmd, "keep", "detach"))
	case f.detach && command != nil:
		return usageErrorf("--detach takes no COMMAND: create the stream, then run the command")
	case f.detach && firstChanged(cmd, readerFlags...) != "":
		return usageErrorf("--%s is for a reader, and --detach reads nothing", firstChanged(cmd, readerFlags...))
	case changed("share") && len(f.counters) > 0 && !f.keep:
		return usageErrorf("--counter on a shared stream needs --keep, or the counters would end with their creator")
	case changed("share"):
		return asUsage(stream.CheckName(f.share))
	}
	return nil
}

func (f *traceFlags) profiling() bool { return f.folded || f.pprof != "" }

// results names the file for the results, or is "" for stdout.
func (f *traceFlags) results() string { return cmp.Or(f.perfetto, f.output) }

func (f *traceFlags) run(cmd *cobra.Command, args []string) error {
	target, command, err := f.split(cmd, args)
	if err == nil {
		err = f.check(cmd, target, command)
	}
	var plan *tracer.Plan
	if err == nil && f.join == "" {
		if plan, err = f.prepare(cmd, target, command); err == nil {
			defer plan.Close()
		}
	}
	if err != nil {
		return err
	}
	c, err := newConsole(cmd, f.scope(command), f.results())
	if err != nil {
		return err
	}
	var s *tracer.Session
	if plan != nil {
		s, err = c.run.Attach(plan)
	} else {
		s, err = c.run.Join(f.join)
	}
	if err != nil {
		return err
	}
	defer s.Close()
	switch {
	case (f.profiling() || f.stack) && !s.Stream.Stack:
		return fmt.Errorf("stream %q has no stacks: its creator did not give --stack", f.join)
	case f.detach:
		notef(cmd, "tracing %s; read it with 'goprobe trace --join %s', end it with 'goprobe stream rm %[2]s'", s.Describe(), f.share)
		return nil
	}
	return f.read(c, s)
}

func (f *traceFlags) prepare(cmd *cobra.Command, target, command []string) (*tracer.Plan, error) {
	var o tracer.Options
	var err error
	if f.watching {
		o, err = f.watchOptions(cmd, target, command)
	} else {
		o, err = f.span.options(cmd, &f.targetFlags, target, command)
	}
	if err != nil {
		return nil, err
	}
	o.Stack, o.Weight, o.Share = f.stack, f.weight, f.share
	if f.keep {
		o.Backlog = int(f.backlog)
	}
	plan, err := tracer.Prepare(cmd.Context(), o)
	if err != nil {
		return nil, asUsage(err)
	}
	f.weight = plan.Weight
	return plan, nil
}

func (f *traceFlags) read(c *console, s *tracer.Session) error {
	sink, err := newSink(f, &s.Stream.Description, c)
	if err != nil {
		return err
	}
	reader, err := s.NewReader(tracer.ReadOptions{Buffer: int(f.buffer), Count: f.count, DebugDirs: f.debugDirs, StackDepth: f.stackDepth})
	if err != nil {
		return err
	}
	s.Begin(f.duration)
	failure := reader.Read(sink)
	hits, lost := reader.Close()
	return f.conclude(c, s, sink, failure, hits, lost)
}

// conclude completes the results and ends the run. failure is what stopped the reading, if anything.
func (f *traceFlags) conclude(c *console, s *tracer.Session, sink *sink, failure error, hits, lost uint64) error {
	err := c.conclude(s, errors.Join(failure, sink.finish()), hits, lost)
	if f.failOnLoss && lost > 0 && (failure == nil || err == nil) {
		return exitStatus(statusLoss)
	}
	return err
}
