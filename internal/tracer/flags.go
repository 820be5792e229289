package tracer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// parseValues returns what the options ask of the probes, and leaves in By, Sums,
// Hists and Weight only the names of those values.
func (o *Options) parseValues() (*check.Run, error) {
	run := &check.Run{Where: o.Where}
	var weights []string
	if o.Weight != "" {
		weights = []string{o.Weight}
	}
	for _, list := range []*[]string{&o.By, &o.Sums, &o.Hists, &weights} {
		flags, err := check.ParseFlags(*list...)
		if err != nil {
			return nil, err
		}
		*list = nil
		for _, flag := range flags {
			if !slices.Contains(*list, flag.Name) {
				*list = append(*list, flag.Name)
			}
			if !slices.ContainsFunc(run.Flags, func(f check.Flag) bool { return f.Name == flag.Name && f.Arg.String() == flag.Arg.String() }) {
				run.Flags = append(run.Flags, flag)
			}
		}
	}
	if len(weights) > 1 {
		return nil, fmt.Errorf("%w: a hit has one weight, and %q is %d values", stream.ErrRequest, o.Weight, len(weights))
	}
	o.Weight = cmp.Or(weights...)
	return run, nil
}
