package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/probespec"
)

func init() { verbs = append(verbs, newWatchCommand) }

// watchFlags are those of trace that watch has too.
var watchFlags = []string{
	"pid", "debug-dir", "as-root", "where", "max-string", "depth", "types", "stack", "stack-depth",
	"json", "output", "duration", "count", "buffer", "fail-on-loss", "folded", "pprof",
}

func newWatchCommand() *cobra.Command {
	f := &traceFlags{watching: true}
	cmd := &cobra.Command{
		Use:   "watch [flags] BINARY VALUE {-p PID | -- COMMAND...}",
		Short: "Show each write to a variable, and the code that made it",
		Long: `Show each write to a variable of 1, 2, 4 or 8 bytes, in any thread of a process,
with its old and new values and the code that wrote. It uses one of the CPU's
four debug registers, and needs x86-64.

With -p, VALUE may go through pointers, which are followed once, at the start.
Writes by system calls and by other processes are not shown.`,
		Example: `  goprobe watch ./app counter -- ./app
  goprobe watch ./srv 'config->limit' --stack -p 4711
  goprobe watch ./srv state --where 'new < 0' -c 1 -p 4711`,
		RunE: f.run,
	}
	f.borrow(cmd, watchFlags)
	cmd.Flags().Lookup("pid").Usage = "watch process `PID`, and use the BINARY that it has mapped"
	return cmd
}

// borrow gives cmd some of the flags of trace.
func (f *traceFlags) borrow(cmd *cobra.Command, names []string) {
	all := &cobra.Command{}
	f.register(all)
	for _, name := range names {
		if flag := all.Flags().Lookup(name); flag != nil {
			cmd.Flags().AddFlag(flag)
		}
	}
}

// watchOptions is traceOptions for BINARY VALUE.
func (f *traceFlags) watchOptions(cmd *cobra.Command, target, command []string) (o tracer.Options, err error) {
	o = tracer.Options{Watch: true, Scope: f.scope(command), MaxString: f.maxString, Log: logTo(cmd.ErrOrStderr())}
	switch {
	case len(target) < 2:
		return o, usageErrorf("name a BINARY and a VALUE")
	case f.pid == 0 && command == nil:
		return o, usageErrorf("name a process to watch, with -p or a COMMAND after --")
	}
	if o.Source, err = f.values(target[0], target[1:]); err != nil {
		return o, err
	}
	if spec := o.Source.Specs[0]; len(spec.Args) > 1 {
		return o, spec.Errorf(spec.Args[1].Span, "watch takes one VALUE").Hint("run a watch for each; a process has room for four")
	}
	if cmd.Flags().Changed("where") {
		o.Where, err = probespec.ParseFilter(f.where)
	}
	return o, err
}

// values returns a source whose one spec has values and no point.
func (f *binaryFlags) values(binary string, words []string) (s tracer.Source, err error) {
	spec, err := probespec.ParseValues(strings.Join(words, " "))
	if err != nil {
		return s, err
	}
	s = tracer.Source{Binary: binary, Specs: []tracer.Spec{{Spec: spec}}}
	s.Lookup, err = f.lookup()
	return s, err
}
