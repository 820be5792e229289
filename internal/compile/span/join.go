package span

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

const latency = "latency"

// Causes of a value that only some sites of the start have.
const (
	absent    = "not at this site"
	otherType = "of another type at this site"
)

// carried is a value of the start, with the shape that it has at the end.
type carried struct {
	ir.Arg
	// own is its name in the start's spec.
	own string
}

// join gives the sites of both ends the same arguments: the start's, the
// end's, the latency and the key.
func (s *span) join(from, to []ir.Probe) ([]ir.Probe, error) {
	late := s.to.values(argsOf(to))
	if own := find(late, latency); own == nil {
		late = append(late, ir.Arg{Name: latency})
	} else if own.Source != "$latency" {
		return nil, fmt.Errorf("the span's own time is called %s: give that value of %s another NAME=", latency, &s.to.spec.Point)
	}
	early, err := carry(s.from.values(argsOf(from)), late)
	if err != nil {
		return nil, err
	}
	for _, site := range slices.Concat(sitesOf(from), sitesOf(to)) {
		if site.Stage == ir.Start {
			return nil, fmt.Errorf("%s never returns, so a span can neither start nor end there", site.Func)
		}
	}
	for _, site := range sitesOf(to) {
		s.rewrite(site, &s.to, ir.Closes, closingArgs(early, s.to.values(site.Args), site.Stage))
	}
	var opening []ir.Site
	for _, site := range sitesOf(from) {
		s.rewrite(site, &s.from, ir.Opens, openingArgs(early, late, site.Args))
		opening = append(opening, *site)
	}
	// Sites at one instruction fire in order. One point for both ends times each
	// hit from the one before.
	first := &to[0]
	if s.from.spec.Point.String() == s.to.spec.Point.String() {
		first.Sites = append(first.Sites, opening...)
	} else {
		first.Sites = append(opening, first.Sites...)
	}
	first.Spec = fmt.Sprintf("%s .. %s", s.from.spec, first.Spec)
	for i := range from {
		first.Notes = append(first.Notes, from[i].Notes...)
	}
	return to, checkKeys(to)
}

func (s *span) rewrite(site *ir.Site, e *end, part ir.SpanEnd, args []ir.Arg) {
	if e.key != "" {
		args = append(args, s.keyAt(e, site))
	}
	site.Span, site.Args = part, args
}

// values leaves out a key that was added.
func (e *end) values(args []ir.Arg) []ir.Arg {
	return slices.DeleteFunc(slices.Clone(args), func(arg ir.Arg) bool { return e.added && arg.Name == e.key })
}

// carry names the start's values apart from the end's.
func carry(early, late []ir.Arg) (all []carried, err error) {
	for _, arg := range early {
		c := carried{arg, arg.Name}
		if other := find(late, arg.Name); other != nil && arg.Hidden {
			continue // what was sought at both ends is the end's
		} else if other != nil {
			for c.Name, c.Source = "from_"+c.Name, ""; find(late, c.Name) != nil || find(early, c.Name) != nil; {
				c.Name = "from_" + c.Name
			}
		}
		if arg.AtEntry && !arg.Value.IsScalar() && arg.Value.Kind != ir.Unavailable {
			return nil, fmt.Errorf("%s is not a number, so it cannot be kept from a call's entry and then through a span: read it without @entry", arg.Source)
		}
		c.AtEntry, c.Carried, c.Value = false, true, shapeOf(arg.Value)
		all = append(all, c)
	}
	return all, nil
}

// shapeOf returns a value that is laid out and shown as v is, and reads nothing.
func shapeOf(v ir.Value) ir.Value { return v.MapExprs(func(*ir.Expr) *ir.Expr { return ir.Const(0) }) }

func openingArgs(early []carried, late, own []ir.Arg) (args []ir.Arg) {
	for _, c := range early {
		arg := c.Arg
		arg.Value = c.read(find(own, c.own))
		args = append(args, arg)
	}
	for _, arg := range late {
		arg.AtEntry, arg.Value = false, ir.Value{Kind: ir.Unavailable, Text: ir.NotClosed}
		args = append(args, arg)
	}
	return args
}

// read returns a site's own value, if that has the carried shape, and otherwise
// that shape with nothing readable in it.
func (c *carried) read(own *ir.Arg) ir.Value {
	cause := otherType
	switch {
	case own == nil:
		cause = absent
	case own.Value.Kind == ir.Unavailable:
		cause = own.Value.Text
	case !alike(own.Value, c.Value):
	case own.AtEntry:
		return own.Value.MapExprs(ir.Entry)
	default:
		return own.Value
	}
	return c.Value.MapExprs(func(*ir.Expr) *ir.Expr { return ir.Fail(cause) })
}

// alike goes by the kind of an integer, since a record holds all 64 bits of it.
func alike(v, shape ir.Value) bool {
	if v.Kind == ir.Signed || v.Kind == ir.Unsigned || v.Kind == ir.Hex {
		return v.Kind == shape.Kind && slices.Equal(v.Enum, shape.Enum)
	}
	v.TypeName = shape.TypeName
	return reflect.DeepEqual(shapeOf(v), shape)
}

func closingArgs(early []carried, own []ir.Arg, stage ir.Stage) (args []ir.Arg) {
	for _, c := range early {
		args = append(args, c.Arg)
	}
	if args = append(args, own...); find(own, latency) != nil {
		return args
	}
	time := []ir.Arg{{Name: latency, Source: "$latency", Value: ir.Value{Kind: ir.Latency, Size: 8}}}
	if stage.IsTailCall() {
		time = ir.BeforeReturn(time, ir.LeftByTailCall, false)
	}
	return append(args, time...)
}

func sitesOf(probes []ir.Probe) (sites []*ir.Site) {
	for i := range probes {
		for j := range probes[i].Sites {
			sites = append(sites, &probes[i].Sites[j])
		}
	}
	return sites
}

// argsOf returns each argument as it is at the first site that has it, or at
// the one where it is the widest integer.
func argsOf(probes []ir.Probe) (args []ir.Arg) {
	for _, site := range sitesOf(probes) {
		for _, arg := range site.Args {
			switch known := find(args, arg.Name); {
			case known == nil:
				args = append(args, arg)
			case known.Value.Kind == ir.Unavailable || arg.Value.Size > known.Value.Size && alike(arg.Value, known.Value):
				*known = arg
			}
		}
	}
	return args
}

func find(args []ir.Arg, name string) *ir.Arg {
	if i := slices.IndexFunc(args, func(arg ir.Arg) bool { return arg.Name == name }); i >= 0 {
		return &args[i]
	}
	return nil
}
