// Package filter checks a filter against the values that probes read, and
// gives each site its own condition.
package filter

import (
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Bind returns the condition for each site of each probe.
//
// A comparison must make sense at one site at least, and is false at those that
// lack the name or give it another type. A nil Cond is never true, and one that
// is always true is the Not of nil. Errors are of type *probespec.Error.
func Bind(f *probespec.Filter, probes []ir.Probe) ([][]*ir.Cond, error) {
	conds, err := bind(f.Cond, scopes(f.Text, probes))
	if err != nil {
		return nil, err
	}
	return byProbe(conds, probes), nil
}

// Paths returns, for each site of each probe, the path to the value that name
// means, as in ir.Operand. It is nil at a site that has no such value, but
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

func bind(c *probespec.Cond, scopes []*scope) ([]*ir.Cond, error) {
	if c.A == nil {
		return atEach(scopes, func(s *scope) (*ir.Cond, *fault) { return s.comparison(c) })
	}
	conds, err := bind(c.A, scopes)
	if err != nil {
		return nil, err
	}
	if c.Op == probespec.OpNot {
		for i := range conds {
			conds[i] = not(conds[i])
		}
		return conds, nil
	}
	others, err := bind(c.B, scopes)
	if err != nil {
		return nil, err
	}
	join := and
	if c.Op == probespec.OpOr {
		join = or
	}
	for i := range conds {
		conds[i] = join(conds[i], others[i])
	}
	return conds, nil
}

func not(a *ir.Cond) *ir.Cond { return &ir.Cond{Test: ir.Not, A: a} }

func and(a, b *ir.Cond) *ir.Cond {
	if a == nil || b == nil {
		return nil
	}
	return &ir.Cond{Test: ir.And, A: a, B: b}
}

func or(a, b *ir.Cond) *ir.Cond {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	default:
		return &ir.Cond{Test: ir.Or, A: a, B: b}
	}
}

// constant returns a condition that needs no value.
func constant(holds bool) *ir.Cond {
	if holds {
		return not(nil)
	}
	return nil
}
