package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/backend/definition"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/registry"
	"github.com/goprobe/goprobe/internal/tracer/survey"
)

func init() { verbs = append(verbs, newAddCommand) }

type addFlags struct {
	specFlags
	dryRun, force, json bool
}

func newAddCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add [flags] BINARY SPEC",
		Short: "Define events in the kernel's uprobe_events",
		Long: `Add defines events that goprobe trace, perf and ftrace can all use, and prints
their names. It defines all of them or none. Adding the same thing again changes
nothing.

A SPEC is [[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...
Put it in single quotes if it holds $, ->, * or brackets.`,
		Example: `  goprobe add ./app main var=@counter
  goprobe add ./app -e 'parse text' -e 'parse%return $retval'
  goprobe add -n libc 'malloc size=$arg1:u64'
  goprobe add ./app 'handle req->path' | goprobe trace - -- ./app`,
		RunE: f.run,
	}
	f.register(cmd)
	cmd.Flags().BoolVarP(&f.dryRun, "dry-run", "n", false, "print the uprobe_events lines and touch nothing")
	cmd.Flags().BoolVarP(&f.force, "force", "f", false, "replace an event of the same name")
	cmd.Flags().BoolVar(&f.json, "json", false, "print each event as list --json does")
	return cmd
}

func (f *addFlags) run(cmd *cobra.Command, args []string) error {
	f.options.Tracefs = true
	binary, probes, err := f.compile(cmd, args)
	if err != nil {
		return err
	}
	defer binary.Close()
	events, err := f.events(cmd, binary.File(), probes)
	if err != nil {
		return err
	}
	if !f.dryRun {
		if err := surveyAll(cmd, binary.File(), probes); err != nil {
			return err
		}
		err = registry.Add(events, f.force)
	}
	switch {
	case errors.Is(err, registry.ErrNameTaken):
		return fmt.Errorf("%w\nreplace it with -f, or choose another name with [GROUP:]EVENT= before the spec", err)
	case err != nil:
		return err
	case f.json:
		return printEventsJSON(cmd.OutOrStdout(), events)
	case f.dryRun:
		return printDefinitions(cmd, events)
	default:
		return printEach(cmd.OutOrStdout(), events, func(e registry.Event) string { return e.Probe.Name() })
	}
}

// surveyAll looks at every process, since any may come to be traced.
func surveyAll(cmd *cobra.Command, file *os.File, probes []ir.Probe) error {
	s := survey.New(logTo(cmd.ErrOrStderr()).Warn)
	defer s.Close()
	for i := range probes {
		if err := s.Add(file, &probes[i]); err != nil {
			return err
		}
	}
	return s.Check(survey.Scope{})
}

// events gives compiled probes their definitions, which reach file for as long
// as it is open, and prints what tracefs loses of them.
func (f *specFlags) events(cmd *cobra.Command, file *os.File, probes []ir.Probe) ([]registry.Event, error) {
	var events []registry.Event
	var notes []string
	for _, p := range probes {
		encoded, err := definition.FromProbe(&p)
		if err != nil {
			return nil, f.origins[p.Name()].Locate(err)
		}
		notes = append(notes, encoded.Notes...)
		events = append(events, registry.Event{Probe: p, Definitions: registry.ForFile(encoded.Definitions, p.Binary.Path, file)})
	}
	printNotes(cmd, notes)
	return events, nil
}

func printDefinitions(cmd *cobra.Command, events []registry.Event) error {
	if written, path := events[0].Definitions[0].Path, events[0].Probe.Binary.Path; written != path {
		notef(cmd, "note: uprobe_events cannot name %s, so %s stands for a descriptor that is open on it", path, written)
	}
	var lines []string
	for _, e := range events {
		for _, d := range e.Definitions {
			lines = append(lines, d.String())
		}
	}
	return printEach(cmd.OutOrStdout(), lines, func(line string) string { return line })
}
