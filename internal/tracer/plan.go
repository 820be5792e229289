package tracer

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/compile/span"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/registry"
	"github.com/goprobe/goprobe/internal/tracer/stream"
	"github.com/goprobe/goprobe/internal/tracer/survey"
	"github.com/goprobe/goprobe/probespec"
)

// DefaultMaxString is how many bytes of a string are read.
const DefaultMaxString = 256

// Options say what to probe, in whom, and what to keep of each hit.
type Options struct {
	// Events are patterns of defined events. Without any, Source is compiled.
	Events []string
	Source Source
	// Watch makes the hits the writes to the one value of Source's one spec.
	Watch bool
	Scope Scope

	Where *probespec.Filter
	// MaxString is DefaultMaxString if zero.
	MaxString int
	Counters  []stream.Counter
	Stack     bool
	// Weight is a [NAME=]VALUE[:TYPE] that each hit gets, for a profile to add up.
	Weight string

	// Summary sums hits in the kernel, for each [NAME=]VALUE[:TYPE] in By. Timed makes
	// each point a return, and sums the latencies too.
	Summary, Timed bool
	// Sums and Hists are values to add up, and to keep a histogram of.
	By, Sums, Hists []string
	// Delta makes each reading of a summary start afresh.
	Delta bool

	// Share is the name under which others may read the stream. A Backlog of
	// some bytes also makes it outlive them.
	Share   string
	Backlog int
	// Budget, unless 0, is the percentage of one CPU that the probes may cost.
	Budget float64

	Log Log
}

// Plan is a target's programs, not yet loaded, and the files that they are
// for. It must stay open for as long as its session.
type Plan struct {
	// Weight is the name that the value of Options.Weight has in a hit.
	Weight string

	request   *stream.Request
	share     string
	budget    float64
	debugDirs []string
	sources   []stream.Source
	files     []io.Closer
	watched   *watched
}

// Prepare resolves a target and generates its programs. Options that no
// machine could meet are a stream.ErrRequest.
func Prepare(ctx context.Context, o Options) (*Plan, error) {
	p := &Plan{debugDirs: o.Source.DebugDirs, share: o.Share}
	if err := p.prepare(ctx, o); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plan) prepare(ctx context.Context, o Options) (err error) {
	if o.Scope.hasProcess() {
		bpfgen.Preload()
	}
	run, err := o.parseValues()
	if err != nil {
		return err
	}
	p.Weight, o.Source.Run = o.Weight, run
	switch {
	case o.Watch:
		err = p.addWatch(ctx, o)
	case len(o.Events) > 0:
		err = p.addEvents(o.Events)
	default:
		err = p.addSpecs(ctx, o)
	}
	if err != nil {
		return err
	}
	if o.Source.Span {
		if _, err := run.Bind(span.WithoutStarts(p.probes())); err != nil {
			return err
		}
	} else if o.Timed {
		for i := range p.sources {
			p.sources[i].Probe.Sites = ir.WithStarts(p.sources[i].Probe.Sites)
		}
	}
	if err := p.setBudget(o.Budget); err != nil {
		return err
	}
	request := stream.Options{
		Sources: p.sources, Where: o.Where, MaxString: cmp.Or(o.MaxString, DefaultMaxString), Counters: o.Counters, Stack: o.Stack,
		Process: o.Scope.hasProcess(), Launched: o.Scope.Command != nil, Follow: o.Scope.Follow, Cgroup: o.Scope.Cgroup,
		Summary: o.Summary, Timed: o.Timed, By: o.By, Sums: o.Sums, Hists: o.Hists, Delta: o.Delta,
		Shared: o.Share != "", Backlog: o.Backlog,
	}
	if request.Filters, err = run.Bind(p.probes()); err != nil {
		return err
	}
	if o.Watch {
		request.WatchSize = p.watched.Size
	}
	if p.request, err = stream.Prepare(request); err != nil {
		return err
	}
	return p.request.CheckMachine()
}

// Close closes the probed files.
func (p *Plan) Close() {
	for _, file := range p.files {
		file.Close()
	}
	p.files = nil
}

func (p *Plan) probes() []ir.Probe {
	probes := make([]ir.Probe, len(p.sources))
	for i := range p.sources {
		probes[i] = p.sources[i].Probe
	}
	return probes
}

// survey covers every probe but those of other tools, whose files are unknown.
func (p *Plan) survey(log Log) (*survey.Survey, error) {
	s := survey.New(log.Warn)
	for i := range p.sources {
		if source := &p.sources[i]; source.File != nil {
			if err := s.Add(source.File, &source.Probe); err != nil {
				s.Close()
				return nil, err
			}
		}
	}
	return s, nil
}

func (p *Plan) addSpecs(ctx context.Context, o Options) error {
	if o.Timed && !o.Source.Span {
		for _, spec := range o.Source.Specs {
			point := &spec.Point
			if point.Kind != probespec.AtEntry && point.Kind != probespec.AtAddress {
				return spec.Locate(spec.Errorf(point.Span, "only a whole call has a latency").Hint("name a function, with no offset or line"))
			}
			point.Return = true
		}
	}
	o.Source.Process = returns.Process{PID: o.Scope.PID, Follow: o.Scope.Follow, Unfiltered: o.Share != ""}
	if len(o.Scope.Command) > 0 {
		o.Source.Process.Command = o.Scope.Command[0]
	}
	homes, err := o.Source.homes(ctx)
	if err != nil {
		return err
	}
	all, err := compileAll(ctx, homes, o.Log)
	for _, compiled := range all {
		p.files = append(p.files, compiled.Binary)
		if !o.Stack { // its first frame would be the jump's
			compiled.Probes = compiled.Binary.Anticipate(compiled.Probes, o.Source.Options)
		}
		p.sources = append(p.sources, sourcesIn(compiled.Binary, compiled.Probes)...)
	}
	return err
}

func sourcesIn(binary *compile.Binary, probes []ir.Probe) []stream.Source {
	sources := make([]stream.Source, len(probes))
	for i := range probes {
		sources[i] = stream.Source{Probe: probes[i], File: binary.File(), Others: map[ir.Binary]*os.File{}}
		for _, site := range probes[i].Sites {
			if site.Elsewhere != nil {
				sources[i].Others[*site.Elsewhere] = binary.Beside(*site.Elsewhere)
			}
		}
	}
	return sources
}

func (p *Plan) addEvents(patterns []string) error {
	events, err := registry.Match(patterns)
	if err != nil {
		return err
	}
	files := map[ir.Binary]*os.File{} // events of one file share their links
	for i := range events {
		event := &events[i]
		source := stream.Source{Probe: event.Probe, File: files[event.Probe.Binary]}
		if event.Foreign {
			source.EventID, err = event.ID()
		} else if source.File == nil {
			if source.File, err = event.OpenFile(); err == nil {
				files[event.Probe.Binary] = source.File
				p.files = append(p.files, source.File)
			}
		}
		if err != nil {
			return err
		}
		p.sources = append(p.sources, source)
	}
	return nil
}

// Programs returns what a trace of the probes would load, for people to read.
func Programs(binary *compile.Binary, probes []ir.Probe) ([]bpfgen.Program, error) {
	request, err := stream.Prepare(stream.Options{Sources: sourcesIn(binary, probes), MaxString: DefaultMaxString})
	if err != nil {
		return nil, err
	}
	return request.Programs(), nil
}
