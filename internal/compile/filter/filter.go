// Package filter checks a filter against the values that probes read, and
// gives each site its own condition.
package filter

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Bind returns the condition for each site of each probe.
//
// A comparison must make sense at one site at least, and is false at those that
// lack the name or give it another type. Errors are of type *probespec.Error.
func Bind(f *probespec.Filter, probes []ir.Probe) ([][]*ir.Expr, error) {
	conds, err := bind(f.Cond, scopes(f.Text, probes))
	if err != nil {
		return nil, err
	}
	return byProbe(conds, probes), nil
}

// Paths returns, for each site of each probe, the path to the value that name
// means, as ir.OpArg has it. It is nil at a site that has no such value, but
// one site must. Errors are of type *probespec.Error.
func Paths(name string, probes []ir.Probe) ([][][]int, error) {
	v, err := probespec.ParseValue(name)
	if err != nil {
		return nil, err
	}
	paths, err := atEach(scopes(name, probes), func(s *scope) ([]int, *fault) {
		t, f := s.resolve(v)
		return t.path, f
	})
	if err != nil {
		return nil, err
	}
	return byProbe(paths, probes), nil
}

func scopes(text string, probes []ir.Probe) []*scope {
	var all []*scope
	var known []string
	for _, p := range probes {
		for _, site := range p.Sites {
			all = append(all, &scope{text: text, args: site.Args})
			for _, arg := range site.Args {
				known = append(known, arg.Name)
			}
		}
	}
	slices.Sort(known)
	known = slices.Compact(known)
	for _, s := range all {
		s.known = known
	}
	return all
}

// byProbe groups one result per site by the site's probe.
func byProbe[T any](results []T, probes []ir.Probe) [][]T {
	grouped := make([][]T, len(probes))
	for i, p := range probes {
		n := len(p.Sites)
		grouped[i], results = results[:n:n], results[n:]
	}
	return grouped
}

// atEach calls try for each scope, and leaves a zero result where it fails. If
// it fails everywhere, the error is the most telling fault.
func atEach[T any](scopes []*scope, try func(*scope) (T, *fault)) ([]T, error) {
	results := make([]T, len(scopes))
	var best *fault
	bound := len(scopes) == 0
	for i, s := range scopes {
		result, f := try(s)
		if f == nil {
			results[i], bound = result, true
		} else if best == nil || best.absent && !f.absent {
			best = f
		}
	}
	if !bound {
		return nil, best.err
	}
	return results, nil
}

func bind(c *probespec.Cond, scopes []*scope) ([]*ir.Expr, error) {
	if c.A == nil {
		tests, err := atEach(scopes, func(s *scope) (*ir.Expr, *fault) { return s.comparison(c) })
		for i := range tests {
			tests[i] = cmp.Or(tests[i], ir.Truth(false))
		}
		return tests, err
	}
	tests, err := bind(c.A, scopes)
	if err != nil {
		return nil, err
	}
	if c.Op == probespec.OpNot {
		for i := range tests {
			tests[i] = ir.Not(tests[i])
		}
		return tests, nil
	}
	others, err := bind(c.B, scopes)
	if err != nil {
		return nil, err
	}
	join := ir.And
	if c.Op == probespec.OpOr {
		join = ir.Or
	}
	for i := range tests {
		tests[i] = join(tests[i], others[i])
	}
	return tests, nil
}
