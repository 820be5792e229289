package main

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/profile"
	"github.com/goprobe/goprobe/internal/tracer"
)

// scale says what each hit weighs in a profile.
type scale struct {
	// name is that of the value to add up. Without one, hits are counted.
	name     string
	counters []string
	log      tracer.Log
	// unread counts the hits that had no value, and so weighed nothing.
	unread uint64
	weight big.Int
}

// describe tells a profile what is added up, once it is known to be a number.
func (s *scale) describe(p *profile.Profile, layouts []hit.Layout) error {
	if s.name == "" {
		return nil
	}
	for i := range layouts {
		c := layouts[i].Arg(s.name)
		if c == nil {
			continue
		}
		if err := c.CheckNumber(); err != nil {
			return err
		}
		if p.Name = s.name; c.Kind == ir.Latency {
			p.Unit = "nanoseconds"
		}
	}
	if p.Name != s.name {
		return fmt.Errorf("the stream has no value named %s: only its creator can add one", s.name)
	}
	return nil
}

// weigh returns a number that is valid until the next call.
func (s *scale) weigh(h *hit.Hit) *big.Int {
	if s.name == "" {
		return s.weight.SetUint64(1)
	}
	switch v := h.Value(s.name); {
	case v.Cause() != "":
	case v.Kind() == ir.Signed:
		return s.weight.SetInt64(v.Int())
	case v.Kind() != ir.Delta:
		return s.weight.SetUint64(v.Uint())
	default:
		if n, scaled, ok := v.Delta(slices.Index(s.counters, v.Cell().Text)).Count(); ok && !scaled {
			return s.weight.SetUint64(n)
		}
	}
	s.unread++
	return s.weight.SetUint64(0)
}

// report says what the profile leaves out.
func (s *scale) report() {
	if s.unread > 0 {
		s.log.Printf(tracer.Info, "%d hits had an unreadable %s, and weigh nothing", s.unread, s.name)
	}
}
