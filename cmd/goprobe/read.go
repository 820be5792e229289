package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/internal/tracer/memory"
)

func init() { verbs = append(verbs, newReadCommand) }

type readFlags struct {
	traceFlags
	in       string
	interval time.Duration
}

func newReadCommand() *cobra.Command {
	f := &readFlags{}
	cmd := &cobra.Command{
		Use:   "read [flags] -p PID [--in BINARY] VALUE...",
		Short: "Print the globals of a running process, with no probe",
		Long: `Print globals of a running process, and whatever hangs from them, once or at an
interval. A VALUE is written as in a spec. The process is not stopped or changed,
so this needs only the right to read its memory.

The values are sought in the executable and, failing that, in the library that
defines them.`,
		Example: `  goprobe read -p 4711 counter 'config->name'
  goprobe read -p 4711 'len(main.sessions)' --interval 1s --json
  goprobe read -p 4711 --in libc @optind:s32`,
		RunE: f.run,
	}
	f.borrow(cmd, []string{"pid", "debug-dir", "max-string", "depth", "max-items", "types", "json", "duration", "count"})
	flags := cmd.Flags()
	flags.Lookup("pid").Usage = "read process `PID`"
	flags.Lookup("count").Usage = "with --interval, stop after `N` readings"
	flags.Lookup("duration").Usage = "with --interval, stop after `D`, such as 500ms or 10s"
	flags.StringVar(&f.in, "in", "", "seek the values in this `BINARY` of the process")
	flags.DurationVar(&f.interval, "interval", 0, "read every `D`, such as 1s, until the process ends")
	return cmd
}

func (f *readFlags) check(cmd *cobra.Command, args []string) error {
	values, command, err := f.split(cmd, args)
	switch changed := cmd.Flags().Changed; {
	case f.pid == 0 || command != nil:
		return usageErrorf("name a running process with -p")
	case err != nil:
		return err
	case len(values) == 0:
		return usageErrorf("name a VALUE")
	case changed("in") && f.in == "":
		return usageErrorf("--in needs a BINARY")
	case changed("interval") && f.interval <= 0:
		return usageErrorf("--interval must be longer than 0")
	case changed("count") && f.count == 0:
		return usageErrorf("-c must be at least 1")
	case !changed("interval") && firstChanged(cmd, "count", "duration") != "":
		return usageErrorf("--%s needs --interval", firstChanged(cmd, "count", "duration"))
	}
	return nil
}

func (f *readFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(cmd, args); err != nil {
		return err
	}
	source, err := f.values(f.in, args)
	if err != nil {
		return err
	}
	globals, err := tracer.OpenGlobals(cmd.Context(), source, hit.Options{MaxString: f.maxString}, logTo(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	defer globals.Close()
	c, err := newConsole(cmd, tracer.Scope{}, "")
	if err != nil {
		return err
	}
	defer c.run.Close()
	c.run.Begin(f.duration)
	printer := render.NewPrinter(c.results, render.Options{JSON: f.json, Boot: monotonic.Boot()})
	switch err := globals.Each(c.run, f.interval, f.count, printer.PrintReading); {
	case errors.Is(err, memory.ErrGone) && f.interval > 0:
		notef(cmd, "%v", err)
	case !errors.Is(err, unix.EPIPE):
		return err
	}
	return nil
}
