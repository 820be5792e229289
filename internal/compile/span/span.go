// Package span compiles two specs into the probes that time the way from one to the other.
package span

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// addedKey names the key in a spec that does not print it.
const addedKey = "span_key"

// span is the two ends, in one binary.
type span struct {
	binary   *compile.Binary
	from, to end
	// byGoroutine is set if the key stands in for the thread.
	byGoroutine bool
}

type end struct {
	spec *probespec.Spec
	// key names the spec's value that pairs the ends, if any, and added says
	// that it is not the user's to see.
	key   string
	added bool
}

// Compile returns the events of to, the first of which has the sites of from as
// well. They pair by the value key or, if that is empty, by thread or goroutine.
func Compile(binary *compile.Binary, from, to *probespec.Spec, key string, o compile.Options) ([]ir.Probe, error) {
	s := &span{binary: binary, from: end{spec: from}, to: end{spec: to}}
	if s.byGoroutine = key == "" && s.isGo(from, o) && s.isGo(to, o); s.byGoroutine {
		key = "$goid"
	}
	if key == "" {
		return s.compile(o)
	}
	values, err := probespec.ParseValues(key)
	if err != nil {
		return nil, err
	}
	if len(values.Args) > 1 {
		return nil, values.Errorf(values.Args[1].Span, "a span has one key")
	}
	for _, e := range []*end{&s.from, &s.to} {
		if err := s.addKey(e, values.Args[0], o); err != nil {
			return nil, err
		}
	}
	return s.compile(o)
}

// isGo leaves it to compile to report what is wrong with the spec.
func (s *span) isGo(spec *probespec.Spec, o compile.Options) bool {
	sites, _ := s.binary.Sites(spec, o)
	return !slices.ContainsFunc(sites, func(site fetch.Site) bool { return site.Language != debuginfo.Go })
}

// addKey takes the key from what an end prints, or else adds it to the spec.
func (s *span) addKey(e *end, key probespec.Arg, o compile.Options) error {
	probes, err := s.binary.Compile(e.spec, o)
	if err != nil {
		return err
	}
	printed := argsOf(probes)
	if e.key = key.Value.String(); key.Type == nil && find(printed, e.key) != nil {
		return nil
	}
	for e.key, e.added = addedKey, true; find(printed, e.key) != nil; {
		e.key += "_"
	}
	key.Name = probespec.Name{Text: e.key}
	e.spec, err = probespec.Parse(e.spec.String() + " " + key.String())
	return err
}

func (s *span) compile(o compile.Options) ([]ir.Probe, error) {
	exact := o
	exact.Exact = true
	from, to, err := s.compileEnds(exact)
	if err != nil {
		return nil, err
	}
	if !o.Exact {
		// A probe that moves to a cheaper instruction must not pass the other end.
		movedFrom, movedTo, err := s.compileEnds(o)
		if err != nil {
			return nil, err
		}
		if slices.Equal(order(from, to), order(movedFrom, movedTo)) {
			from, to = movedFrom, movedTo
		}
	}
	probes, err := s.join(from, to)
	if err != nil {
		return nil, s.to.spec.Errorf(s.to.spec.Point.Span, "%v", err)
	}
	return probes, nil
}

func (s *span) compileEnds(o compile.Options) (from, to []ir.Probe, err error) {
	if from, err = s.binary.Compile(s.from.spec, o); err != nil {
		return nil, nil, err
	}
	to, err = s.binary.Compile(s.to.spec, o)
	return from, to, err
}

// order says where each site of the start lies among those of the end.
func order(from, to []ir.Probe) (places []int) {
	var ends []uint64
	for _, site := range sitesOf(to) {
		ends = append(ends, site.Addr)
	}
	slices.Sort(ends)
	for _, site := range sitesOf(from) {
		before, _ := slices.BinarySearch(ends, site.Addr)
		upTo, _ := slices.BinarySearch(ends, site.Addr+1)
		places = append(places, before, upTo)
	}
	return places
}

// keyAt returns the hidden argument that pairs a site.
func (s *span) keyAt(e *end, site *ir.Site) ir.Arg {
	key := *cmp.Or(find(site.Args, e.key), &ir.Arg{Value: ir.Value{Kind: ir.Unavailable, Text: absent}})
	key.Name, key.Source, key.Hidden = ir.SpanKey, "", true
	if id := key.Value.X; s.byGoroutine && id != nil {
		// Each thread has a goroutine 0, for the runtime's own work.
		key.Value.X = ir.If(id, id, ir.Apply(ir.OpSub, ir.Const(0), &ir.Expr{Op: ir.OpTID}))
	}
	return key
}

// checkKeys refuses keys that could never be equal, or that cannot be compared.
func checkKeys(probes []ir.Probe) error {
	var texts, numbers bool
	for _, site := range sitesOf(probes) {
		key := find(site.Args, ir.SpanKey)
		if key == nil {
			continue
		}
		switch v := &key.Value; {
		case v.Kind == ir.Unavailable:
		case v.IsScalar() && v.Kind != ir.Float:
			numbers = true
		case v.IsString() && v.Kind != ir.Join:
			texts = true
		default:
			return fmt.Errorf("the key of a span must be an integer, a pointer or a string, and in %s it is none of them", site.Func)
		}
	}
	if texts && numbers {
		return errors.New("the key is a string at one end of the span and a number at the other: give it a type, such as :string or :x64")
	}
	return nil
}

// WithoutStarts returns a copy of probes that lacks the sites at which spans open.
// Those know nothing of the end's values, so any use of one makes sense there.
func WithoutStarts(probes []ir.Probe) []ir.Probe {
	probes = slices.Clone(probes)
	for i := range probes {
		probes[i].Sites = slices.DeleteFunc(slices.Clone(probes[i].Sites), func(site ir.Site) bool { return site.Span == ir.Opens })
	}
	return probes
}
