package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/internal/tracer/namefilter"
	"github.com/goprobe/goprobe/internal/tracer/registry"
)

func init() { verbs = append(verbs, newProbeCommand) }

// probeFlags are perf probe's own, as far as they concern user programs.
type probeFlags struct {
	specFlags
	exec, line, filter            string
	add, del, definition, vars    []string
	list, funcs                   string
	force, dryRun, quiet, all     bool
	externs, ranges, keepMangling bool
	verbose                       int
}

// noRule is the value of -l and -F when no filter is joined to them.
const noRule = "*"

func newProbeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe [flags] [SPEC]",
		Short: "Do what perf probe does for user programs, with its flags",
		Long: `Probe takes perf probe's flags for user programs and prints in its forms, so a
script that says perf probe works with the first word changed.

A FILTER is globs joined by |, & and !, with parentheses.`,
		Example: `  goprobe probe -x ./app 'handle req->path'
  goprobe probe -x ./app -V handle
  goprobe probe -l
  goprobe probe -d 'probe_app:*'`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.exec, "exec", "x", "", "the `BINARY` to probe")
	flags.StringArrayVarP(&f.add, "add", "a", nil, "define the events of a `SPEC` (repeatable)")
	flags.StringArrayVarP(&f.del, "del", "d", nil, "remove the events that match a `FILTER` (repeatable)")
	flags.StringArrayVarP(&f.definition, "definition", "D", nil, "print the uprobe_events lines of a `SPEC` (repeatable)")
	flags.StringVarP(&f.list, "list", "l", "", "list the events, or those that match a `FILTER`")
	flags.StringVarP(&f.funcs, "funcs", "F", "", "list the functions, or those that match a `FILTER`")
	flags.Lookup("list").NoOptDefVal, flags.Lookup("funcs").NoOptDefVal = noRule, noRule
	flags.StringArrayVarP(&f.vars, "vars", "V", nil, "list the variables at a `POINT` (repeatable)")
	flags.StringVarP(&f.line, "line", "L", "", "show the source of `FUNC|FILE[:A[-B]]`")
	flags.StringVar(&f.filter, "filter", "", "with -F or -V, list only the names that match a `FILTER`")
	flags.BoolVar(&f.externs, "externs", false, "with -V, list globals too")
	flags.BoolVar(&f.ranges, "range", false, "with -V, show where each variable has a value")
	flags.BoolVar(&f.keepMangling, "no-demangle", false, "with -F, print names as they are linked")
	flags.BoolVarP(&f.force, "force", "f", false, "add an event whose name is taken as NAME_1")
	flags.BoolVar(&f.all, "all", false, "with -d, let a glob match other tools' events too")
	flags.BoolVarP(&f.dryRun, "dry-run", "n", false, "only say what -a and -d would do")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no messages but errors")
	flags.CountVarP(&f.verbose, "verbose", "v", "also print the lines that -a writes")
	flags.IntVar(&f.pid, "target-ns", 0, "use the BINARY that process `PID` has mapped")
	flags.StringArrayVar(&f.debugDirs, "debug-dir", nil, "look for debug files in `DIR` first (repeatable)")
	f.registerSiteFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("add", "definition", "list", "funcs", "vars", "line")
	cmd.MarkFlagsMutuallyExclusive("del", "definition", "list", "funcs", "vars", "line")
	cmd.MarkFlagsMutuallyExclusive("quiet", "verbose")
	return cmd
}

func (f *probeFlags) run(cmd *cobra.Command, args []string) error {
	if f.quiet {
		// The error that ends the run goes to the usual place again.
		cmd.SetErr(io.Discard)
		defer cmd.SetErr(nil)
	}
	operand := strings.Join(args, " ")
	switch {
	case f.list != "":
		return listLikePerf(cmd, cmp.Or(operand, f.list))
	case f.funcs != "" || f.vars != nil || f.line != "":
		return f.discover(cmd, operand)
	}
	specs := slices.Concat(f.add, f.definition)
	if operand != "" {
		specs = append(specs, operand)
	}
	if len(specs) == 0 && len(f.del) == 0 {
		return usageErrorf("give a SPEC, or one of -a, -d, -l, -D, -F, -V and -L")
	}
	if len(specs) > 0 && f.exec == "" {
		return errNoExec
	}
	if err := f.remove(cmd); err != nil || len(specs) == 0 {
		return err
	}
	return f.define(cmd, specs)
}

var errNoExec = usageErrorf("name the program or library with -x: goprobe does not probe the kernel")

// perfSDT is how perf's event list spells a USDT probe.
var perfSDT = regexp.MustCompile(`^(\w+(?::\w+)?=)?%?sdt_(\w+):([A-Za-z_]\w*)`)

func (f *probeFlags) define(cmd *cobra.Command, specs []string) error {
	for _, spec := range specs {
		if m := perfSDT.FindStringSubmatch(spec); m != nil {
			spec = fmt.Sprintf("%s%%%s:%s%s", cmp.Or(m[1], "sdt_"+m[2]+":"+m[3]+"="), m[2], m[3], spec[len(m[0]):])
		}
		f.exprs = append(f.exprs, spec)
	}
	f.options.Tracefs = true
	binary, probes, err := f.compile(cmd, []string{f.exec})
	if err != nil {
		return err
	}
	defer binary.Close()
	if f.force && f.definition == nil {
		if err := avoidDefinedNames(probes); err != nil {
			return err
		}
	}
	events, err := f.events(cmd, binary.File(), probes)
	if err != nil {
		return err
	}
	if f.definition != nil {
		return printDefinitions(cmd, events)
	}
	if !f.dryRun {
		if err := registry.Add(events, false); errors.Is(err, registry.ErrNameTaken) {
			return fmt.Errorf("%w\nremove it with -d, or add this one beside it with -f", err)
		} else if err != nil {
			return err
		}
	}
	f.announce(cmd, events)
	return nil
}

func avoidDefinedNames(probes []ir.Probe) error {
	defined, err := registry.List(nil)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, e := range defined {
		taken[e.Probe.Name()] = true
	}
	for i := range probes {
		if p := &probes[i]; taken[p.Name()] {
			if err := tracer.Renumber(p, func(name string) bool { return taken[name] }); err != nil {
				return err
			}
		}
		taken[probes[i].Name()] = true
	}
	return nil
}

func (f *probeFlags) announce(cmd *cobra.Command, events []registry.Event) {
	heading := "Added new event:"
	if len(events) > 1 {
		heading = "Added new events:"
	}
	for _, e := range events {
		for _, d := range e.Definitions {
			if f.verbose > 0 {
				cmd.PrintErrln("Writing event:", d)
			}
		}
	}
	cmd.PrintErrln(heading)
	for _, e := range events {
		cmd.PrintErrln(describeLikePerf(e))
	}
	cmd.PrintErrf("\nYou can now use it in all perf tools, such as:\n\n\tperf record -e %s -aR sleep 1\n\n", events[len(events)-1].Probe.Name())
}

func (f *probeFlags) remove(cmd *cobra.Command) error {
	if len(f.del) == 0 {
		return nil
	}
	rule := "(" + strings.Join(f.del, ") | (") + ")"
	events, err := eventsByRule(rule)
	if err != nil {
		return err
	}
	var names []string
	for _, e := range events {
		if name := e.Probe.Name(); !e.Foreign || f.all || slices.Contains(f.del, name) {
			names = append(names, name)
		}
	}
	switch {
	case len(names) == 0 && len(events) > 0:
		return fmt.Errorf("%s matches only other tools' events\nname each as GROUP:EVENT, or add --all", strings.Join(f.del, " | "))
	case len(names) == 0:
		return fmt.Errorf("%q does not hit any event", strings.Join(f.del, " | "))
	case !f.dryRun:
		names, err = registry.Remove(names, false)
	}
	for _, name := range names {
		cmd.PrintErrln("Removed event:", text.Escape(name))
	}
	return err
}

func eventsByRule(rule string) ([]registry.Event, error) {
	wanted, err := namefilter.Parse(rule)
	if err != nil {
		return nil, usageError{err}
	}
	events, err := registry.List(nil)
	return slices.DeleteFunc(events, func(e registry.Event) bool { return !wanted(e.Probe.Name(), e.Probe.Event) }), err
}
