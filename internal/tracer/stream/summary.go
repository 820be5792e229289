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

// Summary passes each key, as the hit that it stands for, and its value to
// visit. It returns how many hits are in none.
func (s *Stream) Summary(visit func(*hit.Hit, hit.Record)) (lost uint64, err error) {
	var key, value []byte
	entries := s.maps[bpfgen.SummaryMap].Iterate()
	for s.keys = 0; entries.Next(&key, &value); s.keys++ {
		hit := hit.FromKey(key, s.Layouts)
		visit(&hit, value)
	}
	return s.control.Dropped.Load(), entries.Err()
}

// SummaryFull returns how many keys the summary had when it was last read,
// and whether that is all it holds.
func (s *Stream) SummaryFull() (keys int, full bool) {
	return s.keys, s.keys >= int(s.maps[bpfgen.SummaryMap].MaxEntries())
}
