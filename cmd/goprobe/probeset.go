package main

import (
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// probeSet gathers the probes of several specs under distinct names.
type probeSet struct {
	probes []ir.Probe
	// origins holds the spec that each probe came from, by the probe's name.
	origins map[string]sourcedSpec
	notes   []string
}

// add drops a probe that the set already has. It numbers one whose default name
// is taken, and refuses one whose given name is.
func (set *probeSet) add(s sourcedSpec, probes []ir.Probe) error {
	if set.origins == nil {
		set.origins = map[string]sourcedSpec{}
	}
	taken := func(name string) bool { return set.origins[name].Spec != nil }
	for _, p := range probes {
		if name := p.Name(); taken(name) {
			if slices.ContainsFunc(set.probes, func(q ir.Probe) bool { return q.Spec == p.Spec }) {
				continue
			}
			if s.Event.Text != "" {
				return s.Errorf(s.Event.Span, "two specs are named %s", name).Hint("give each its own EVENT=")
			}
			if err := renumber(&p, taken); err != nil {
				return err
			}
			set.notes = append(set.notes, fmt.Sprintf("%s is taken, so %s is called %s", name, s.Spec, p.Name()))
		}
		set.origins[p.Name()] = s
		set.probes = append(set.probes, p)
		set.notes = append(set.notes, p.Notes...)
	}
	return nil
}

// renumber gives p the first free name of EVENT_1, EVENT_2 and so on, as perf does.
func renumber(p *ir.Probe, taken func(name string) bool) error {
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
