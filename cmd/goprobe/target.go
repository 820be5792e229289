package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/compile/filter"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/registry"
	"github.com/goprobe/goprobe/internal/tracer/stream"
	"github.com/goprobe/goprobe/probespec"
)

// defaultMaxString is how many bytes of a string are read.
const defaultMaxString = 256

// targetFlags are the flags that trace and stat share.
type targetFlags struct {
	specFlags
	follow, asRoot bool
	cgroup, where  string
	maxString      int
	counters       []string

	json     bool
	duration time.Duration
	output   string
}

// compileFlags mean something only with a BINARY and a SPEC.
var compileFlags = []string{"spec", "file", "exact", "no-inlines", "max-probes"}

func (f *targetFlags) register(cmd *cobra.Command) {
	f.specFlags.register(cmd)
	flags := cmd.Flags()
	flags.Lookup("pid").Usage = "trace only process `PID`, and use the BINARY that it has mapped"
	flags.BoolVar(&f.follow, "follow", false, "trace the descendants of the COMMAND or PID too")
	flags.BoolVar(&f.asRoot, "as-root", false, "under sudo, run the COMMAND as root and not as the user who called sudo")
	flags.StringVar(&f.cgroup, "cgroup", "", "trace only the cgroup at `PATH` and those below it")
	flags.StringVar(&f.where, "where", "", "keep only the hits for which `EXPR` holds")
	flags.IntVar(&f.maxString, "max-string", defaultMaxString, "read at most `N` bytes of a string")
	flags.StringSliceVar(&f.counters, "counter", nil, "read the perf counters in `LIST` at each hit, such as task-clock,page-faults,cycles:u")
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

// resolve turns a TARGET and the flags into a stream's options. The files that
// it opens stay open for as long as the process.
func (f *targetFlags) resolve(cmd *cobra.Command, target, command []string) (stream.Options, error) {
	o := stream.Options{
		MaxString: f.maxString, Cgroup: f.cgroup,
		Process: f.pid != 0 || command != nil, Launched: command != nil, Follow: f.follow,
	}
	if o.Process {
		bpfgen.Preload()
	}
	var err error
	if o.Counters, err = stream.ParseCounters(f.counters); err != nil {
		return o, usageError{err}
	}
	if o.Sources, err = f.sources(cmd, target); err != nil || !cmd.Flags().Changed("where") {
		return o, err
	}
	where, err := probespec.ParseFilter(f.where)
	if err == nil {
		o.Filters, err = filter.Bind(where, probesOf(o.Sources))
	}
	return o, err
}

func probesOf(sources []stream.Source) []ir.Probe {
	probes := make([]ir.Probe, len(sources))
	for i := range sources {
		probes[i] = sources[i].Probe
	}
	return probes
}

func (f *targetFlags) sources(cmd *cobra.Command, target []string) ([]stream.Source, error) {
	if len(target) == 0 {
		return nil, usageErrorf("name a BINARY and a SPEC, or defined events")
	}
	if first := target[0]; first != "-" && !isEventPattern(first) {
		binary, probes, err := f.compile(cmd, target)
		if err != nil {
			return nil, err
		}
		return sourcesIn(binary.File(), probes), nil
	}
	if name := firstChanged(cmd, compileFlags...); name != "" {
		return nil, usageErrorf("--%s is for a BINARY and a SPEC; defined events are already compiled", name)
	}
	if target[0] != "-" {
		return eventSources(target)
	}
	if len(target) > 1 {
		return nil, usageErrorf("'-' reads the events from stdin, so name no others")
	}
	names, err := readEventNames(cmd)
	if err != nil {
		return nil, err
	}
	return eventSources(names)
}

// isEventPattern tells a TARGET of defined events from one that starts with a BINARY.
func isEventPattern(first string) bool {
	return strings.Contains(first, ":") && !strings.Contains(first, "/")
}

func sourcesIn(file *os.File, probes []ir.Probe) []stream.Source {
	sources := make([]stream.Source, len(probes))
	for i := range probes {
		sources[i] = stream.Source{Probe: probes[i], File: file}
	}
	return sources
}

func eventSources(patterns []string) ([]stream.Source, error) {
	events, err := registry.Match(patterns)
	if err != nil {
		return nil, err
	}
	sources := make([]stream.Source, len(events))
	files := map[ir.Binary]*os.File{} // events of one file share their links
	for i := range events {
		event, source := &events[i], &sources[i]
		source.Probe, source.File = event.Probe, files[event.Probe.Binary]
		if event.Foreign {
			source.EventID, err = event.ID()
		} else if source.File == nil {
			source.File, err = event.OpenFile()
			files[event.Probe.Binary] = source.File
		}
		if err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// prepare generates a stream's programs; what cannot be done is bad usage.
func prepare(o stream.Options) (*stream.Request, error) {
	request, err := stream.Prepare(o)
	if err == nil {
		err = request.CheckMachine()
	}
	return request, asUsage(err)
}

func asUsage(err error) error {
	if errors.Is(err, stream.ErrRequest) {
		return usageError{err}
	}
	return err
}
