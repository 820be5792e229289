package compile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// DefaultMaxProbes is the most sites that one spec may have, unless Options
// say otherwise.
const DefaultMaxProbes = 4096

// Options change where a spec's probes go. The zero value is the default.
type Options struct {
	// Exact keeps entry probes from moving to a cheaper instruction.
	Exact bool
	// Floats reads vector registers for $params and the like too.
	Floats bool
	// Run, if set, has a filter and flags that use values, and what they seek in the program.
	Run *check.Run
	// NoInlines leaves out inlined copies.
	NoInlines bool
	// MaxProbes limits the sites of one spec. Zero means DefaultMaxProbes.
	MaxProbes int
	// Returns overrides the choice between a uretprobe and return instructions.
	Returns returns.Means
	// Process is who will run the binary, as far as that is known.
	Process returns.Process
	// Tracefs asks for return sites that work with no program to pair them.
	Tracefs bool
}

// compilation is one spec being compiled.
type compilation struct {
	*Binary
	Options
	// spec is the written one, with the values that Run seeks.
	spec, written *probespec.Spec
	// wantsValues is set if anything is read at the sites, and wantsFrame if
	// that is best done after the prologue.
	wantsValues, wantsFrame bool
	// glob is set once the point is known to be one. A function that cannot be
	// probed is then left out with a note, and failures says why.
	glob     bool
	failures []failure
}

type failure struct {
	title string
	err   error
}

// Compile returns the probe that a spec means, or one for each function that
// its glob matches. What is wrong with the spec is a *probespec.Error.
func (b *Binary) Compile(spec *probespec.Spec, o Options) ([]ir.Probe, error) {
	c := &compilation{Binary: b, Options: o, spec: o.Run.Extend(spec), written: spec}
	c.wantsValues, c.wantsFrame = len(c.spec.Args) > 0, fetch.WantsFrame(c.spec)
	targets, err := c.targets()
	if err != nil {
		return nil, err
	}
	var probes []ir.Probe
	names := eventNames{}
	for _, t := range targets {
		p, err := c.probe(t)
		if err != nil {
			c.failures = append(c.failures, failure{t.title, err})
			continue
		}
		p.Event = names.claim(p.Event)
		p.Spec = c.narrowed(t, p.Event)
		probes = append(probes, p)
	}
	if len(probes) == 0 {
		return nil, c.failures[0].err
	}
	probes[0].Notes = append(probes[0].Notes, c.failureNotes()...)
	return probes, nil
}

// Sites returns the places that a spec's point means, before any move for
// speed, and where variables are best read.
func (b *Binary) Sites(spec *probespec.Spec, o Options) ([]fetch.Site, error) {
	c := &compilation{Binary: b, Options: o, spec: spec, wantsValues: true, wantsFrame: true}
	targets, err := c.targets()
	var sites []fetch.Site
	for _, t := range targets {
		sites = append(sites, t.places()...)
	}
	return sites, err
}

func (t *target) places() []fetch.Site {
	places := make([]fetch.Site, len(t.sites))
	for i := range t.sites {
		places[i] = t.sites[i].at
	}
	return places
}

// targets returns at least one target, each with sites that the kernel takes.
func (c *compilation) targets() ([]*target, error) {
	targets, err := c.resolve()
	if err != nil {
		return nil, err
	}
	sites := 0
	targets = keep(targets, func(t *target) bool {
		err := c.vet(t)
		if err != nil {
			c.failures = append(c.failures, failure{t.title, err})
		}
		sites += t.size()
		return err == nil
	})
	if len(targets) == 0 {
		return nil, c.failures[0].err
	}
	return targets, c.checkCount(sites, "sites")
}

// size is what t counts toward the limit on sites. The returns of one body
// count once, so that the limit does not depend on how they are caught.
func (t *target) size() int {
	n := 0
	for i, s := range t.sites {
		if s.Call == nil || i == 0 || s.body != t.sites[i-1].body {
			n++
		}
	}
	return n
}

func (c *compilation) checkCount(n int, what string) error {
	limit := cmp.Or(c.MaxProbes, DefaultMaxProbes)
	if n <= limit {
		return nil
	}
	return c.spec.Errorf(c.spec.Point.Span, "%s means %d %s, past the limit of %d", &c.spec.Point, n, what, limit).
		Hint("narrow it, leave out inlined copies with --no-inlines, or raise the limit with --max-probes")
}

func (c *compilation) probe(t *target) (ir.Probe, error) {
	c.checkResults(t)
	args, notes, err := c.values.ArgsFor(c.Run, c.written, t.places())
	if err != nil {
		return ir.Probe{}, err
	}
	c.doubtThreadLocals(t, args)
	c.spareVectors(args)
	p := ir.Probe{
		Flags:  c.flags(),
		Group:  cmp.Or(c.spec.Group.Text, defaultGroup(c.info.Path)),
		Event:  cmp.Or(c.spec.Event.Text, defaultEvent(t.title, &c.spec.Point)),
		Binary: c.info,
		Return: c.spec.Point.Return,
		Notes:  slices.Concat(t.notes, notes),
	}
	for i := range t.sites {
		if t.sites[i].Args = args[i]; t.sites[i].Stage.IsTailCall() {
			t.sites[i].Args = ir.BeforeReturn(args[i], ir.LeftByTailCall, false)
		} else if t.sites[i].Stage == ir.Start {
			t.sites[i].Args = ir.BeforeReturn(args[i], ir.NotReturned, true)
		}
		p.Sites = append(p.Sites, t.sites[i].Site)
	}
	c.advance(t, p.Sites)
	return p, nil
}

// flags returns the options in force, as a command line gives them.
func (c *compilation) flags() []string {
	flags := c.values.DebugFlags()
	for _, path := range c.options.Types {
		if whole, err := filepath.Abs(path); err == nil {
			flags = append(flags, "--types="+whole)
		}
	}
	if c.Exact {
		flags = append(flags, "--exact")
	}
	if c.Floats {
		flags = append(flags, "--floats")
	}
	if c.NoInlines {
		flags = append(flags, "--no-inlines")
	}
	if c.MaxProbes > DefaultMaxProbes {
		flags = append(flags, fmt.Sprintf("--max-probes=%d", c.MaxProbes))
	}
	if c.Returns != "" {
		flags = append(flags, "--returns="+string(c.Returns))
	}
	return flags
}

// narrowed returns a spec that compiles to t's probe alone.
func (c *compilation) narrowed(t *target, event string) string {
	spec := *c.written
	if c.glob {
		spec.Point = t.point
		if spec.Event.Text != "" {
			spec.Event.Text = event
		}
	}
	return spec.String()
}

// failureNotes reports the matches of a glob that were left out.
func (c *compilation) failureNotes() []string {
	const most = 5
	var notes, rest []string
	for i, f := range c.failures {
		if i >= most {
			rest = append(rest, f.title)
			continue
		}
		reason := strings.TrimPrefix(f.err.Error(), f.title+": ")
		if predicate, ok := strings.CutPrefix(reason, f.title+" "); ok {
			reason = "it " + predicate
		}
		notes = append(notes, fmt.Sprintf("%s is left out: %s", f.title, reason))
	}
	if len(rest) > 0 {
		notes = append(notes, "also left out: "+some(rest))
	}
	return notes
}
