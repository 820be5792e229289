package stream

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// superviseEvery is how soon the target is found to have forked or escaped.
const superviseEvery = 10 * time.Millisecond

// Supervise mends or reports whatever takes the target out of sight, until
// ctx ends.
func (s *Stream) Supervise(ctx context.Context, warn func(string)) {
	defer s.checkWatchers(warn)
	if s.PID == 0 && s.crew == nil {
		<-ctx.Done()
		return
	}
	tick := time.NewTicker(superviseEvery)
	defer tick.Stop()
	warnedOfFork, halts := false, uint64(0)
	for last := false; !last; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			last = true
		}
		s.renewCrew(warn)
		if s.watchpoint != nil {
			s.watchpoint.supervise(warn)
		}
		if !warnedOfFork && s.control.Forks.Load() > 0 {
			warnedOfFork = true
			warn(s.forkWarning())
		}
		escaped, halted := s.control.Escapes.Load() > 0, s.control.Halts.Load()
		if s.uprobes.filtered && (escaped || halted > halts) {
			if err := s.dropFilter(); err != nil {
				warn(fmt.Sprintf("process %d is out of sight, and its further hits are missed: %v", s.PID, err))
			} else if escaped {
				warn(fmt.Sprintf("process %d lost its main thread, or left the kernel's pid filter by an exec: hits in the moment before goprobe attached again may be missed; --follow has no such gap", s.PID))
			}
		}
		if halted > halts {
			halts = halted
			_ = unix.Kill(s.PID, unix.SIGCONT) // it may have been killed meanwhile
		}
	}
}

// checkWatchers reports runs that the kernel skipped, as it does when a
// tracepoint's program is already running on the CPU.
func (s *Stream) checkWatchers(warn func(string)) {
	for tracepoint, program := range s.watchers {
		if stats, err := program.Stats(); err == nil && stats.RecursionMisses > 0 {
			warn(fmt.Sprintf("the kernel skipped %d %s events, so the scope or the counters may be off", stats.RecursionMisses, tracepoint))
		}
	}
}

func (s *Stream) forkWarning() string {
	if s.watchpoint != nil {
		return fmt.Sprintf("process %d forked, and writes to a child's own copy of the variable are not watched", s.PID)
	}
	if s.Follow {
		return fmt.Sprintf("more than %d processes are being followed, and further ones are not traced", bpfgen.MaxFollowed)
	}
	return fmt.Sprintf("process %d forked, and its children are not traced; add --follow to trace them", s.PID)
}

// dropFilter attaches again without the kernel's pid filter, and switches to
// the new links at one stroke, so that no hit counts twice.
func (s *Stream) dropFilter() error {
	s.uprobes.Lock()
	defer s.uprobes.Unlock()
	s.uprobes.filtered = false
	paused := s.control.Generation.Load() & bpfgen.Paused
	if paused == 0 {
		if err := s.attachAll(bpfgen.FirstGeneration + 1); err != nil {
			return err
		}
	}
	s.control.Generation.CompareAndSwap(bpfgen.FirstGeneration|paused, (bpfgen.FirstGeneration+1)|paused)
	return nil
}
