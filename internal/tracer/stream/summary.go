package stream

import (
	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
)

// Stop freezes a summary, so that its parts agree when they are read.
func (s *Stream) Stop() {
	s.control.Generation.Store(0)
	awaitPrograms()
}

// Plan returns the layout of a stream that this process created.
func (s *Stream) Plan() *hit.Plan { return s.request.config.Plan }

// Delta reports whether each reading of the summary starts afresh.
func (s *Stream) Delta() bool { return s.request.Delta }

// Summary passes each key, as the hit that it stands for, and its value to
// visit. With Options.Delta it takes them out, so that the next reading has only
// what came later. It returns how many hits have ever been in no key.
func (s *Stream) Summary(visit func(*hit.Hit, hit.Record)) (lost uint64, err error) {
	s.tables.Lock()
	defer s.tables.Unlock()
	sums, period := s.maps[bpfgen.SummaryMap], s.control.Period.Load()
	if s.request.Delta {
		s.control.Period.Store(period ^ 1)
		awaitPrograms()
	}
	var key, value []byte
	var taken []string
	entries, keys := sums.Iterate(), 0
	for ; entries.Next(&key, &value); keys++ {
		if uint64(key[hit.KeyPeriodAt]) != period {
			continue
		}
		hit := hit.FromKey(key, s.Layouts)
		if visit(&hit, value); s.request.Delta {
			taken = append(taken, string(key))
		}
	}
	s.keys = max(s.keys, keys)
	for _, key := range taken {
		if err := sums.Delete([]byte(key)); err != nil {
			return 0, err
		}
	}
	return s.control.Dropped.Load(), entries.Err()
}

// SummaryFull returns the most keys that a reading of the summary has found, and
// whether that is all it holds.
func (s *Stream) SummaryFull() (keys int, full bool) {
	return s.keys, s.keys >= int(s.maps[bpfgen.SummaryMap].MaxEntries())
}

// Unkeyed returns how many ends of spans could not be paired for want of a key.
func (s *Stream) Unkeyed() uint64 { return s.control.Unkeyed.Load() }
