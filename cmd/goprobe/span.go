package main

import (
	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/tracer"
)

// spanFlags give two specs in place of SPEC, for the time from one to the other.
type spanFlags struct{ from, to, key string }

var spanFlagNames = []string{"from", "to", "key"}

func (f *spanFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "", "time the span from `SPEC` to that of --to, in one thread or goroutine")
	cmd.Flags().StringVar(&f.to, "to", "", "the `SPEC` at which a span ends")
	cmd.Flags().StringVar(&f.key, "key", "", "pair --from and --to by `VALUE`, in any thread of a process")
}

// options is t.traceOptions, for a span if there is one.
func (f *spanFlags) options(cmd *cobra.Command, t *targetFlags, target, command []string) (o tracer.Options, err error) {
	switch {
	case firstChanged(cmd, spanFlagNames...) == "":
		return t.traceOptions(cmd, target, command)
	case f.from == "" || f.to == "":
		return o, usageErrorf("a span needs both --from SPEC and --to SPEC")
	case cmd.Flags().Changed("key") && f.key == "":
		return o, usageErrorf("--key needs a VALUE; if it starts with $, use single quotes")
	case len(target) == 0 || target[0] == "-" || isEventPattern(target[0]):
		return o, usageErrorf("name the BINARY that --from and --to are in")
	case len(target) > 1 || firstChanged(cmd, "spec", "file") != "":
		return o, usageErrorf("--from and --to take the place of a SPEC: give only the BINARY, and quote each of them whole")
	}
	t.exprs = []string{f.from, f.to}
	o, err = t.traceOptions(cmd, target, command)
	o.Source.Span, o.Source.Key = true, f.key
	return o, err
}
