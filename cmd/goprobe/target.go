package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/internal/tracer/launch"
	"github.com/goprobe/goprobe/internal/tracer/stream"
	"github.com/goprobe/goprobe/probespec"
)

// targetFlags are the flags that trace and stat share.
type targetFlags struct {
	specFlags
	follow, asRoot bool
	cgroup, where  string
	maxString      int
	counters       []string
	budget         float64

	json     bool
	duration time.Duration
	output   string
}

// compileFlags mean something only with a BINARY and a SPEC.
var compileFlags = []string{"spec", "file", "exact", "returns", "no-inlines", "max-probes", "depth", "max-items", "types", "floats"}

func (f *targetFlags) register(cmd *cobra.Command) {
	f.specFlags.register(cmd)
	f.registerExtent(cmd)
	f.registerFloats(cmd)
	flags := cmd.Flags()
	flags.Lookup("pid").Usage = "trace only process `PID`, and use the BINARY that it has mapped"
	flags.BoolVar(&f.follow, "follow", false, "trace the descendants of the COMMAND or PID too")
	flags.BoolVar(&f.asRoot, "as-root", false, "under sudo, run the COMMAND as root and not as the user who called sudo")
	flags.StringVar(&f.cgroup, "cgroup", "", "trace only the cgroup at `PATH` and those below it")
	flags.StringVar(&f.where, "where", "", "keep only the hits for which `EXPR` holds")
	flags.IntVar(&f.maxString, "max-string", tracer.DefaultMaxString, "read at most `N` bytes of a string")
	flags.StringSliceVar(&f.counters, "counter", nil, "read the perf counters in `LIST` at each hit, such as task-clock,page-faults,cycles:u")
	flags.Float64Var(&f.budget, "budget", 0, "keep the probes' cost within `PERCENT` of one CPU, by taking them out for stretches")
	flags.BoolVar(&f.json, "json", false, "print JSON, one object a line")
	flags.DurationVarP(&f.duration, "duration", "d", 0, "stop after `D`, such as 500ms or 10s")
	flags.StringVarP(&f.output, "output", "o", "", "write results to `FILE`, and leave stdout to the COMMAND")
}

// split parts the TARGET from the COMMAND, and checks the flags against them.
func (f *targetFlags) split(cmd *cobra.Command, args []string) (target, command []string, err error) {
	target = args
	dash := cmd.ArgsLenAtDash()
	if dash >= 0 {
		target, command = args[:dash], args[dash:]
	}
	switch {
	case dash >= 0 && len(command) == 0:
		err = usageErrorf("name a COMMAND after --")
	case cmd.Flags().Changed("pid") && f.pid <= 0:
		err = usageErrorf("-p needs a process id, not %d", f.pid)
	case f.pid != 0 && command != nil:
		err = usageErrorf("give -p or a COMMAND, not both")
	case f.follow && f.pid == 0 && command == nil:
		err = usageErrorf("--follow needs -p or a COMMAND")
	case f.asRoot && command == nil:
		err = usageErrorf("--as-root needs a COMMAND")
	case f.maxString < 1 || f.maxString > hit.MaxString:
		err = usageErrorf("--max-string must be from 1 to %d", hit.MaxString)
	case cmd.Flags().Changed("duration") && f.duration <= 0:
		err = usageErrorf("-d must be longer than 0")
	case cmd.Flags().Changed("budget") && !(f.budget > 0 && f.budget <= tracer.MaxBudget):
		err = usageErrorf("--budget is a percentage of one CPU, above 0 and up to %d", tracer.MaxBudget)
	case cmd.Flags().Changed("cgroup") && f.cgroup == "":
		err = usageErrorf("--cgroup needs a PATH")
	}
	return target, command, err
}

// firstChanged returns the first of the flags that the user gave, or "".
func firstChanged(cmd *cobra.Command, names ...string) string {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return names[i]
	}
	return ""
}

func (f *targetFlags) scope(command []string) tracer.Scope {
	return tracer.Scope{PID: f.pid, Command: command, Launch: launch.Options{AsRoot: f.asRoot}, Follow: f.follow, Cgroup: f.cgroup}
}

// traceOptions reads a TARGET and the flags.
func (f *targetFlags) traceOptions(cmd *cobra.Command, target, command []string) (o tracer.Options, err error) {
	o = tracer.Options{Scope: f.scope(command), MaxString: f.maxString, Budget: f.budget, Log: logTo(cmd.ErrOrStderr())}
	if o.Counters, err = stream.ParseCounters(f.counters); err != nil {
		return o, usageError{err}
	}
	switch compileFlag := firstChanged(cmd, compileFlags...); {
	case len(target) == 0 && len(f.exprs)+len(f.files) > 0 && (f.pid != 0 || command != nil):
		o.Source, err = f.source(cmd, []string{""}) // the process has the binaries
	case len(target) == 0:
		err = usageErrorf("name a BINARY and a SPEC, or defined events")
	case target[0] != "-" && !isEventPattern(target[0]):
		o.Source, err = f.source(cmd, target)
	case compileFlag != "":
		err = usageErrorf("--%s is for a BINARY and a SPEC; defined events are already compiled", compileFlag)
	case target[0] != "-":
		o.Events = target
	case len(target) > 1:
		err = usageErrorf("'-' reads the events from stdin, so name no others")
	default:
		o.Events, err = readEventNames(cmd)
	}
	if err == nil && cmd.Flags().Changed("where") {
		o.Where, err = probespec.ParseFilter(f.where)
	}
	return o, err
}

// isEventPattern tells a TARGET of defined events from one that starts with a BINARY.
func isEventPattern(first string) bool {
	return strings.Contains(first, ":") && !strings.Contains(first, "/")
}
