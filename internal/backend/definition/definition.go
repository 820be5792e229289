// Package definition translates between probes and the kernel's definitions.
//
// tracefs can say less than a fetch tree. What it cannot say is refused, left
// out or given in a raw form under a note, and is never approximated.
package definition

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// Event is a probe as tracefs holds it.
type Event struct {
	// Definitions has one line for each of the probe's sites.
	Definitions []tracefs.Definition
	// Notes say where the kernel's fields differ from the probe's values.
	Notes []string
}

// encoder builds the Event of one probe.
type encoder struct {
	Event
	probe *ir.Probe
	// spec is the probe's own, parsed again for the positions that errors need.
	spec  *probespec.Spec
	names namer
}

// FromProbe returns the definitions of p. Errors are of type *probespec.Error.
func FromProbe(p *ir.Probe) (*Event, error) {
	spec, err := probespec.Parse(p.Spec)
	if err != nil {
		return nil, err
	}
	e := &encoder{probe: p, spec: spec, names: namer{}}
	if err := e.sites(); err != nil {
		return nil, err
	}
	for _, name := range argNames(p) {
		if err := e.arg(name); err != nil {
			return nil, err
		}
	}
	for _, d := range e.Definitions {
		if err := d.Validate(); err != nil {
			return nil, e.refuse(probespec.Span{Start: spec.Point.End + 1, End: len(spec.Text)}, err.Error(), "read fewer values")
		}
	}
	return &e.Event, nil
}

func (e *encoder) sites() error {
	p, spec := e.probe, e.spec
	if err := (tracefs.Definition{Group: p.Group, Event: p.Event}).Validate(); err != nil {
		at := spec.Event.Span
		if len(p.Group) > tracefs.MaxName {
			at = spec.Group.Span
		}
		return spec.Errorf(cmp.Or(at, spec.Point.Span), "%v", err).Hint("give a shorter name, as in GROUP:EVENT=%s", &spec.Point)
	}
	for _, site := range p.Sites {
		if site.Uretprobe != p.Sites[0].Uretprobe {
			return e.refuse(spec.Point.Span, "one event cannot have both uretprobes and plain probes", "name one function")
		}
		e.Definitions = append(e.Definitions, tracefs.Definition{
			Group: p.Group, Event: p.Event, Return: site.Uretprobe,
			Path: p.Binary.Path, Offset: site.Offset, Semaphore: site.Semaphore,
		})
	}
	return nil
}

// argNames returns the arguments of all sites, in order of first appearance.
func argNames(p *ir.Probe) []string {
	var names []string
	seen := map[string]bool{}
	for _, site := range p.Sites {
		for _, arg := range site.Args {
			if !seen[arg.Name] {
				names, seen[arg.Name] = append(names, arg.Name), true
			}
		}
	}
	return names
}

// column is one argument across the sites.
type column struct {
	// written is the argument in the spec. It is nil if $params or the like
	// brought it in, and then nothing about it is worth refusing the probe for.
	written *probespec.Arg
	// sites holds the fields at each site, which has none if it lacks the argument.
	sites [][]field
	// dynamic is what no site could do without a running tracer.
	dynamic obstacle
	// patchy is set if the compiler let the argument through with a site that
	// lacks it. The probe is still wanted for the rest, then.
	patchy bool
}

func (e *encoder) column(name string) column {
	c := column{sites: make([][]field, len(e.probe.Sites))}
	inVectors := 0
	for i, site := range e.probe.Sites {
		at := slices.IndexFunc(site.Args, func(a ir.Arg) bool { return a.Name == name })
		if at < 0 {
			c.patchy = true
			continue
		}
		arg := &site.Args[at]
		c.patchy = c.patchy || arg.Value.Kind == ir.Unavailable
		if arg.Value.UsesVectors() {
			inVectors++
		}
		c.written = cmp.Or(c.written, e.written(arg))
		c.dynamic = cmp.Or(c.dynamic, dynamicObstacle(arg))
		char := c.written != nil && c.written.Type != nil && c.written.Type.Kind == probespec.TypeChar
		c.sites[i] = flattener{fetcher{site.Place}, char}.fields(name, &arg.Value)
		if f := &c.sites[i][0]; site.Uretprobe && arg.Source == "$retval" && f.fetch == "%"+resultRegister(e.probe.Binary.Arch) {
			f.fetch = "$retval"
		}
	}
	c.patchy = c.patchy || 0 < inVectors && inVectors < len(c.sites)
	return c
}

// written finds the part of the spec that an argument comes from.
func (e *encoder) written(arg *ir.Arg) *probespec.Arg {
	for i := range e.spec.Args {
		w := &e.spec.Args[i]
		if w.Name.Text == arg.Name || w.Name.Text == "" && isSpelling(arg.Source, w.Value) {
			return w
		}
	}
	return nil
}

func isRange(v probespec.Value) bool {
	_, ok := v.(*probespec.Slice)
	return ok
}

// isSpelling reports whether source is v, give or take the base of its numbers.
func isSpelling(source string, v probespec.Value) bool {
	spec, err := probespec.Parse("f " + source)
	return err == nil && len(spec.Args) == 1 && spec.Args[0].Value.String() == v.String()
}

// arg adds to every definition those of an argument's fields that all can have.
func (e *encoder) arg(name string) error {
	c := e.column(name)
	if c.dynamic != "" {
		return e.omit(c, name, c.dynamic)
	}
	if c.written != nil && isRange(c.written.Value) {
		return e.omit(c, name, "is a range")
	}
	if w := c.written; w != nil && w.Name.Text != "" {
		if err := (tracefs.Arg{Name: name, Fetch: "_"}).Validate(); err != nil {
			return e.spec.Errorf(w.Name.Span, "%v", err).Hint("choose another NAME=")
		}
	}
	var omitted []field
	defined := false
	for _, f := range c.union() {
		if f.fetch == "" && f.obstacle == "" {
			e.notef("%s %s", f.path, f.caveat)
			continue
		}
		fields, why := c.across(f)
		if why != "" {
			omitted = append(omitted, field{path: f.key(), obstacle: why})
			continue
		}
		e.define(fields)
		defined = true
	}
	if !defined {
		return e.omit(c, name, omitted[0].obstacle)
	}
	for _, f := range omitted {
		e.notef("%s is left out, as it %s", f.path, f.obstacle)
	}
	return nil
}

// union returns each field that some site has, in order of first appearance.
func (c column) union() []field {
	var all []field
	seen := map[string]bool{}
	for _, f := range slices.Concat(c.sites...) {
		if !seen[f.key()] {
			all, seen[f.key()] = append(all, f), true
		}
	}
	return all
}

// across returns the counterparts of f at all sites, or why there are none.
func (c column) across(f field) ([]field, obstacle) {
	var fields []field
	var why obstacle
	for _, site := range c.sites {
		i := slices.IndexFunc(site, func(g field) bool { return g.key() == f.key() && (g.fetch != "" || g.obstacle != "") })
		if i < 0 {
			continue
		}
		g := site[i]
		if err := (tracefs.Arg{Name: "_", Fetch: g.fetch, Type: g.typ}).Validate(); err != nil && g.obstacle == "" {
			g.obstacle = obstacle("cannot be spelt: " + err.Error())
		}
		if why = cmp.Or(why, g.obstacle); g.obstacle == "" {
			fields = append(fields, g)
		}
	}
	if missing := len(c.sites) - len(fields); missing > 0 {
		if len(c.sites) > 1 {
			why = obstacle(fmt.Sprintf("%s at %d of %d sites", cmp.Or(why, "is absent or of another type"), missing, len(c.sites)))
		}
		return nil, why
	}
	for _, g := range fields {
		if g.storage() != fields[0].storage() {
			return nil, obstacle(fmt.Sprintf("is %s at one site and %s at another", fields[0].storage(), g.storage()))
		}
	}
	return fields, ""
}

func (e *encoder) define(fields []field) {
	f := fields[0]
	name := e.names.name(f)
	if name != strings.ReplaceAll(f.key(), ".", "_") {
		e.notef("%s is called %s", f.key(), name)
	}
	for i, f := range fields {
		e.Definitions[i].Args = append(e.Definitions[i].Args, tracefs.Arg{Name: name, Fetch: f.fetch, Type: f.typ})
		if f.caveat != "" {
			e.notef("%s %s", f.path, f.caveat)
		}
	}
}

// omit leaves a whole argument out, or refuses the probe if the spec names it.
// The kernel has no mark for a missing value, and a zero would be believed.
func (e *encoder) omit(c column, name string, why obstacle) error {
	if c.written == nil || c.patchy && c.dynamic == "" {
		e.notef("%s is left out, as it %s", name, why)
		return nil
	}
	return e.refuse(c.written.Value.Pos(), fmt.Sprintf("tracefs cannot express %s, which %s", c.written.Value, why), "leave it out")
}

func (e *encoder) notef(format string, args ...any) {
	if note := "in tracefs, " + fmt.Sprintf(format, args...); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

func (e *encoder) refuse(at probespec.Span, msg, remedy string) error {
	return e.spec.Errorf(at, "%s", msg).
		Hint("%s, or use: %s", remedy, text.Command(e.probe.Command("trace")...))
}
