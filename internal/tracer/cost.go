package tracer

import (
	"context"
	"time"

	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// A run with no budget gets a warning once its probes cost dearCost within
// dearLooks looks, which is a fifth of a CPU over a second.
const (
	dearCost  = 200 * time.Millisecond
	dearEvery = 100 * time.Millisecond
	dearLooks = 10
	// fewTraps cost less than dearCost on any real machine.
	fewTraps = 5000
)

// watchCost starts to keep the budget or, without one, to look out for dear probes.
func (s *Session) watchCost() {
	switch {
	case s.budget != nil:
		s.startBudget()
	case s.Stream.Metered():
		s.Go(func(ctx context.Context) {
			if err := s.warnIfDear(ctx); err != nil {
				s.Log.Printf(Note, "what the probes cost is unknown: %v", err)
			}
		})
	}
}

func (s *Session) warnIfDear(ctx context.Context) error {
	var earlier [dearLooks]stream.Usage
	for look := 0; sleep(ctx, dearEvery); look = (look + 1) % dearLooks {
		now, err := s.Stream.Usage()
		if err != nil {
			return err
		}
		used := now.Since(earlier[look])
		earlier[look] = now
		cost := used.Programs
		if used.Emulated+used.Stepped > fewTraps { // most runs are spared the measuring of a trap
			if cost, err = s.Stream.Cost(used); err != nil {
				return err
			}
		}
		if cost > dearCost {
			s.Log.Warn("the probes cost more than a fifth of a CPU, which slows the traced program; " + s.remedy)
			break
		}
	}
	return nil
}

// sleep reports whether the context outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
