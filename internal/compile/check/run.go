package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Run is what a run asks of its probes beyond their specs: a filter, and the values
// of flags. What they name is first sought among the values that the specs print.
// The rest moves sites just as those do, so the specs are compiled again with it:
//
//	for compile(specs, run); run.Seek(probes); { compile(specs, run) }
//	filters, err := run.Bind(probes)
//
// Defined events cannot be compiled again, and go straight to Bind.
type Run struct {
	Where *probespec.Filter
	Flags []Flag

	// Sought is for the compiler to add to each spec, as hidden arguments.
	Sought []*Sought
	// Printed is the names of the specs' own values, which are not sought.
	Printed []string
	// seeks is set if the program can be asked.
	seeks bool
}

// Sought is a value to find in the program.
type Sought struct {
	// Text is what the spans of Arg count in.
	Text string
	Arg  probespec.Arg
	// Err is why a spec does not have it.
	Err error
	// tested is set once the filter has asked for it.
	tested bool
}

// Flag is the [NAME=]VALUE[:TYPE] of a flag such as --by.
type Flag struct {
	// Name is that of the argument which each site gets: NAME, or the text as typed.
	Name string
	// Text is what the spans of Arg count in.
	Text string
	Arg  probespec.Arg
}

// ParseFlags parses the values of a flag, each of which may be a list with commas.
func ParseFlags(texts ...string) ([]Flag, error) {
	var flags []Flag
	for _, text := range texts {
		args, err := probespec.ParseArgs(text)
		if err != nil {
			return nil, err
		}
		for _, arg := range args {
			flags = append(flags, Flag{Name: cmp.Or(arg.Name.Text, strings.TrimSpace(text[arg.Start:arg.End])), Text: text, Arg: arg})
		}
	}
	return flags, nil
}

// Text returns the filter and the flags as they were typed. r may be nil.
func (r *Run) Text() string {
	var texts []string
	if r != nil && r.Where != nil {
		texts = append(texts, r.Where.Text)
	}
	for _, flag := range cmp.Or(r, &Run{}).Flags {
		texts = append(texts, flag.Text)
	}
	return strings.Join(texts, " ")
}

// Extend returns spec with the values that are sought, for choosing its sites. r may be nil.
func (r *Run) Extend(spec *probespec.Spec) *probespec.Spec {
	out := *spec
	for _, s := range cmp.Or(r, &Run{}).Sought {
		out.Args = append(slices.Clip(out.Args), s.Arg)
	}
	return &out
}

// Seek adds to Sought what the probes lack, and reports whether there is any.
func (r *Run) Seek(probes []ir.Probe) bool {
	r.seeks = true
	before := len(r.Sought)
	if r.Where != nil {
		for _, leaf := range comparisons(nil, r.Where.Cond) {
			_, _ = atEach(r, r.Where.Text, probes, func(c *checker) (*ir.Expr, *fault) { return c.comparison(leaf) })
		}
	}
	for _, flag := range r.Flags {
		_, _ = atEach(r, flag.Text, probes, flag.find)
	}
	return len(r.Sought) > before
}

// Bind returns the filter's test at each site of each probe, or nil for no filter,
// and gives each site that has a flag's value an argument for it.
//
// A comparison must make sense at one site at least, and is false at those that
// lack the name or give it another type. Errors are of type *probespec.Error.
func (r *Run) Bind(probes []ir.Probe) (filters [][]*ir.Expr, err error) {
	if r.Where != nil {
		if filters, err = r.filters(probes); err != nil {
			return nil, err
		}
	}
	for _, flag := range r.Flags {
		args, err := atEach(r, flag.Text, probes, flag.find)
		if err != nil {
			return nil, err
		}
		for i := range probes {
			for j := range probes[i].Sites {
				if site := &probes[i].Sites[j]; args[0] != nil {
					site.Args = append(slices.Clip(site.Args), *args[0])
				}
				args = args[1:]
			}
		}
	}
	for i := range probes {
		for j := range probes[i].Sites {
			r.dropUnused(&probes[i].Sites[j])
		}
	}
	return filters, nil
}

// dropUnused empties what was sought for flags alone, which have their own copies.
// It keeps its place, since the filter counts arguments.
func (r *Run) dropUnused(site *ir.Site) {
	for i, arg := range site.Args {
		if slices.ContainsFunc(r.Sought, func(s *Sought) bool { return s.Name() == arg.Name && !s.tested }) {
			site.Args = slices.Clone(site.Args)
			site.Args[i] = ir.Arg{Hidden: true, Value: ir.Value{Kind: ir.Null}}
		}
	}
}

func (r *Run) filters(probes []ir.Probe) ([][]*ir.Expr, error) {
	var byLeaf [][]*ir.Expr
	for _, leaf := range comparisons(nil, r.Where.Cond) {
		tests, err := atEach(r, r.Where.Text, probes, func(c *checker) (*ir.Expr, *fault) { return c.comparison(leaf) })
		if err != nil {
			return nil, err
		}
		byLeaf = append(byLeaf, tests)
	}
	filters, site := make([][]*ir.Expr, len(probes)), 0
	for i := range probes {
		for range probes[i].Sites {
			var tests []*ir.Expr
			for _, leaf := range byLeaf {
				tests = append(tests, cmp.Or(leaf[site], ir.Truth(false)))
			}
			filters[i] = append(filters[i], joinAll(r.Where.Cond, tests))
			site++
		}
	}
	return filters, nil
}

const otherVariant = "it is another variant"

// find returns the flag's argument at a site, or nil if the site has it already.
func (flag Flag) find(c *checker) (*ir.Arg, *fault) {
	want := probespec.Arg{Value: flag.Arg.Value, Type: flag.Arg.Type}
	c.isFlag = true
	o, f := c.resolve(want.Value)
	switch {
	case want.Type != nil:
		o, f = c.sought(want, c.faultf(want.Type.Span, "the values of a defined event keep their types").hint("cast a number, as in (s32)%s", want.Value))
	case f != nil && c.inSpan && IsComputed(want.Value):
		o, f = c.derived(want.Value)
	case f != nil && c.run.seeks:
		o, f = c.sought(want, f)
	case f != nil:
		c.filter = false
		if o, f = c.operand(want.Value, AsShown, nil); f == nil && o.Value.X != nil {
			o.Value = new(*o.Value)
			o.Value.X = ir.Check(ir.And(o.guards...), o.Value.X, otherVariant)
		}
	}
	if f != nil {
		return nil, f
	}
	out := &ir.Arg{Name: flag.Name, Value: *o.Value}
	if o.path != nil {
		out.AtEntry, out.Carried = c.args[o.path[0]].AtEntry, c.args[o.path[0]].Carried
	}
	switch i := slices.IndexFunc(c.args, func(a ir.Arg) bool { return a.Name == flag.Name }); {
	case i < 0:
		return out, nil
	case slices.Equal(o.path, []int{i}):
		return nil, nil
	default:
		return nil, c.faultf(flag.Arg.Span, "two values are named %q", flag.Name).hint("give this one another NAME=")
	}
}

// derived computes v from the record, where alone the ends of a span meet.
func (c *checker) derived(v probespec.Value) (Operand, *fault) {
	c.isFlag, c.derives = false, true
	o, f := c.operand(v, AsShown, nil)
	if f != nil || o.path != nil {
		return o, f
	}
	value := *o.Value
	if value.X != nil {
		value.X = ir.Check(ir.And(o.guards...), value.X, otherVariant)
	}
	return Operand{Value: &value}, nil
}

func (r *Run) find(want probespec.Arg) *Sought {
	if i := slices.IndexFunc(r.Sought, func(s *Sought) bool { return s.Name() == soughtName(want) }); i >= 0 {
		return r.Sought[i]
	}
	return nil
}

// Name returns that of the hidden argument, which no other can have.
func (s *Sought) Name() string { return soughtName(s.Arg) }

func soughtName(want probespec.Arg) string { return "=" + want.String() }

// atEach calls try for each site, and leaves a zero result where it fails. If it
// fails everywhere, the error is the most telling fault, and what no site has is sought.
func atEach[T any](r *Run, text string, probes []ir.Probe, try func(*checker) (T, *fault)) ([]T, error) {
	var checkers []*checker
	for _, p := range probes {
		for _, site := range p.Sites {
			checkers = append(checkers, &checker{text: text, args: site.Args, filter: true, inSpan: site.Span != "", run: r})
			for _, arg := range site.Args {
				if at, known := slices.BinarySearch(r.Printed, arg.Name); !known && !arg.Hidden {
					r.Printed = slices.Insert(r.Printed, at, arg.Name)
				}
			}
		}
	}
	results := make([]T, len(checkers))
	var best *fault
	bound := len(checkers) == 0
	for i, c := range checkers {
		result, f := try(c)
		if f == nil {
			results[i], bound = result, true
		} else if best == nil || best.absent && !f.absent {
			best = f
		}
	}
	if bound {
		return results, nil
	}
	for _, c := range checkers {
		for _, want := range c.wants {
			if r.find(want) == nil {
				r.Sought = append(r.Sought, &Sought{Text: text, Arg: want})
			}
		}
	}
	return nil, best.error()
}
