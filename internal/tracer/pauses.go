package tracer

import (
	"sync"
	"sync/atomic"

	"github.com/goprobe/goprobe/internal/monotonic"
)

// maxUntold bounds the pauses that are kept apart while no hit comes.
const maxUntold = 4096

// pauses are the stretches for which the probes were out. Times are by CLOCK_MONOTONIC.
type pauses struct {
	// waiting is set while untold has any, to spare each hit the lock.
	waiting atomic.Bool

	mu sync.Mutex
	// since is the start of the pause that lasts, or 0.
	since uint64
	// total is the length of those that have ended.
	total  uint64
	untold []pause
	// last is set once the run has ended.
	last *reading
}

type pause struct{ end, length uint64 }

func (p *pauses) begin(now uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since = now
}

func (p *pauses) end(now uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.untold) == maxUntold {
		p.untold[1].length += p.untold[0].length
		p.untold = p.untold[1:]
	}
	p.untold = append(p.untold, pause{now, now - p.since})
	p.total, p.since = p.total+now-p.since, 0
	p.waiting.Store(true)
}

// tell returns the length of the pauses that ended by the time of a hit, and
// that no earlier hit was told of.
func (p *pauses) tell(at uint64) (length uint64) {
	if !p.waiting.Load() {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; len(p.untold) > 0 && p.untold[0].end <= at; p.untold = p.untold[1:] {
		length += p.untold[0].length
	}
	p.waiting.Store(len(p.untold) > 0)
	return length
}

// sinceLastHit reports whether there is a pause that no hit was told of.
func (p *pauses) sinceLastHit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.since != 0 || len(p.untold) > 0
}

// reading is how long the probes had been out at one time, and whether they were then.
type reading struct {
	at, out uint64
	paused  bool
}

func (p *pauses) read() reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch now := monotonic.Now(); {
	case p.last != nil:
		return *p.last
	case p.since != 0:
		return reading{now, p.total + now - p.since, true}
	default:
		return reading{now, p.total, false}
	}
}

// freeze stops the clock of the readings.
func (p *pauses) freeze() {
	last := p.read()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = &last
}

// observedSince returns the share of the time since an earlier reading that the probes were in.
func (r reading) observedSince(before reading) float64 {
	switch {
	case r.at > before.at && r.out > before.out:
		return max(0, 1-float64(r.out-before.out)/float64(r.at-before.at))
	case r.paused:
		return 0
	default:
		return 1
	}
}
