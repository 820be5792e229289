package tracer

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/span"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// Lookup says where a binary and its debug files are sought.
type Lookup struct {
	// PID, if set, is the process whose mapping of the binary is meant.
	PID       int
	DebugDirs []string
	// Progress, if set, is told of downloads. Offline forbids them.
	Progress io.Writer
	Offline  bool
	// Extent is how much of each value is shown.
	Extent fetch.Extent
	// Types are files with more DWARF, whose types casts may name.
	Types []string
}

// Open finds and opens a binary, whose downloads ctx cancels. The caller closes it.
func (l Lookup) Open(ctx context.Context, name string, log Log) (*compile.Binary, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	found, err := locate.Find(name, l.PID)
	if err != nil {
		return nil, err
	}
	if found.Warning != "" {
		log.Warn(found.Warning)
	}
	return compile.Open(found.File, found.Path, compile.OpenOptions{
		Name: name, DebugDirs: l.DebugDirs, Root: found.Root, Progress: l.Progress, Offline: l.Offline, Context: ctx, Extent: l.Extent, Types: l.Types,
	})
}

// Spec is a spec and, if it came from a file, its FILE:LINE.
type Spec struct {
	*probespec.Spec
	Origin string
}

// Locate starts an error with the spec's origin.
func (s Spec) Locate(err error) error {
	if s.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.Origin, err)
}

// Source is specs for one binary, and how to compile them.
type Source struct {
	// Binary may be empty in a Plan that has a process, whose files are then searched.
	Binary string
	Specs  []Spec
	// Span makes the two Specs the ends of a span. They pair by the value Key, if that is set.
	Span bool
	Key  string
	Lookup
	compile.Options
}

// Compiled is the probes of several specs, under distinct names.
type Compiled struct {
	Binary *compile.Binary
	Probes []ir.Probe
	// Origins holds the spec that each probe came from, by the probe's name.
	Origins map[string]Spec
	notes   []string
}

// Compile compiles the specs and logs their notes. The caller closes the binary.
func (s Source) Compile(ctx context.Context, log Log) (*Compiled, error) {
	all, err := compileAll(ctx, []Source{s}, log)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// compileAll is Compile for sources that share their names and their Run.
func compileAll(ctx context.Context, sources []Source, log Log) (_ []*Compiled, err error) {
	var all []*Compiled
	defer func() {
		for i := 0; err != nil && i < len(all); i++ {
			all[i].Binary.Close()
		}
	}()
	for _, s := range sources {
		binary, err := s.Open(ctx, s.Binary, log)
		if err != nil {
			return nil, err
		}
		all = append(all, &Compiled{Binary: binary})
	}
	for again := true; again; {
		var probes []ir.Probe
		origins := map[string]Spec{}
		for i, s := range sources {
			all[i] = &Compiled{Binary: all[i].Binary, Origins: origins}
			if err := all[i].compile(ctx, s); err != nil {
				return nil, err
			}
			probes = append(probes, all[i].Probes...)
		}
		again = sources[0].Run != nil && sources[0].Run.Seek(span.WithoutStarts(probes))
	}
	for _, c := range all {
		log.Notes(c.notes)
	}
	return all, nil
}

func (c *Compiled) compile(ctx context.Context, s Source) error {
	specs, probesOf := s.Specs, c.Binary.Compile
	if s.Span {
		specs, probesOf = s.Specs[1:], func(to *probespec.Spec, o compile.Options) ([]ir.Probe, error) {
			return span.Compile(c.Binary, s.Specs[0].Spec, to, s.Key, o)
		}
	}
	for _, spec := range specs {
		probes, err := probesOf(spec.Spec, s.Options)
		if err == nil {
			err = c.add(spec, probes)
		}
		// Whatever came of a download that was cut short is not the answer.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return spec.Locate(err)
		}
	}
	return nil
}

// add drops a probe that is there already. It numbers one whose default name
// is taken, and refuses one whose given name is.
func (c *Compiled) add(s Spec, probes []ir.Probe) error {
	taken := func(name string) bool { return c.Origins[name].Spec != nil }
	for _, p := range probes {
		if name := p.Name(); taken(name) {
			if slices.ContainsFunc(c.Probes, func(q ir.Probe) bool { return q.Spec == p.Spec }) {
				continue
			}
			if s.Event.Text != "" {
				return s.Errorf(s.Event.Span, "two specs are named %s", name).Hint("give each its own EVENT=")
			}
			if err := Renumber(&p, taken); err != nil {
				return err
			}
			c.notes = append(c.notes, fmt.Sprintf("%s is taken, so %s is called %s", name, s.Spec, p.Name()))
		}
		c.Origins[p.Name()] = s
		c.Probes = append(c.Probes, p)
		c.notes = append(c.notes, p.Notes...)
	}
	return nil
}

// Renumber gives p the first free name of EVENT_1, EVENT_2 and so on, as perf does.
func Renumber(p *ir.Probe, taken func(name string) bool) error {
	spec, err := probespec.Parse(p.Spec)
	if err != nil {
		return err
	}
	for n, stem := 1, p.Event; taken(p.Name()); n++ {
		suffix := fmt.Sprintf("_%d", n)
		p.Event = stem[:min(len(stem), tracefs.MaxName-len(suffix))] + suffix
	}
	spec.Event.Text = p.Event
	p.Spec = spec.String()
	return nil
}
