package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
)

// uprobes are the links that a pause takes out. The lock is held while they change in a run.
type uprobes struct {
	sync.Mutex
	links []link.Link
	// filtered is set while the kernel's pid filter is in use.
	filtered bool
}

// Pause takes the probes of a private stream out, and calls silent as they stop
// counting. It forgets the calls that wait, so that none pairs with a later return,
// and says how many of them were not known to be abandoned.
//
// A pending uretprobe needs no care: the kernel sees it home with no probe.
func (s *Stream) Pause(silent func()) (cut uint64, err error) {
	var closing sync.WaitGroup
	defer closing.Wait()
	// Once the probes are silent, a call that returns would look abandoned to a reader.
	s.tables.Lock()
	defer s.tables.Unlock()
	if s.request.Summary {
		s.findAbandoned()
	}
	s.uprobes.Lock()
	s.control.Generation.Or(bpfgen.Paused)
	silent()
	links := s.takeUprobes()
	s.uprobes.Unlock()
	closing.Go(func() { closeLinks(links) })
	return s.forgetCalls()
}

func (s *Stream) takeUprobes() []link.Link {
	links := s.uprobes.links
	s.uprobes.links = nil
	s.funcs.forget()
	return links
}

func (s *Stream) forgetCalls() (cut uint64, err error) {
	awaitPrograms()
	err = empty(s.maps[bpfgen.CallsMap], func(key, value []byte) {
		w := s.request.config.Waiting(key, value)
		switch {
		case w.Since == 0 || s.request.Summary && w.Key == nil: // it began unseen, or failed the filter
		case s.gone[string(key)] != w.Since && s.told[string(key)] != w.Since:
			cut++
		case s.countAbandoned(w.Key) != nil:
			return // as in the kernel, it is then among those that the table dropped
		}
		s.control.Waiting.Add(^uint64(0))
	})
	return cut, errors.Join(err, empty(s.maps[bpfgen.RootsMap], func(_, _ []byte) {}))
}

// countAbandoned adds a call to the summary, as the kernel does when another takes its frame.
func (s *Stream) countAbandoned(key hit.Record) error {
	key[hit.KeyPeriodAt] = byte(s.control.Period.Load())
	summary := s.maps[bpfgen.SummaryMap]
	sums := make([]byte, summary.ValueSize())
	if err := summary.Lookup([]byte(key), sums); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
		return err
	}
	binary.NativeEndian.PutUint64(sums[hit.CountAt:], hit.Record(sums).Uint64(hit.CountAt)+1)
	return summary.Put([]byte(key), sums)
}

// empty visits and deletes the elements of a hash, if there is one.
func empty(m *ebpf.Map, visit func(key, value []byte)) error {
	if m == nil {
		return nil
	}
	var keys [][]byte // a deleted key would send the walk back to the start
	var key, value []byte
	entries := m.Iterate()
	for entries.Next(&key, &value) {
		keys = append(keys, slices.Clone(key))
		visit(key, value)
	}
	for _, key := range keys {
		if err := m.Delete(key); err != nil {
			return err
		}
	}
	return entries.Err()
}

// Lingers reports whether traps go on while Pause runs, and are in no Usage. A perf
// uprobe loses its program first, and then queues to be removed.
func (s *Stream) Lingers() bool { return uprobeMode() == bpfgen.Single }

// Resume puts the probes in again, and calls ready just before they count. If it
// fails, they stay out.
func (s *Stream) Resume(ready func()) error {
	for _, source := range s.request.attached {
		// In other contents, a probe could split an instruction.
		if info, err := source.File.Stat(); err != nil {
			return err
		} else if binary := source.Probe.Binary; !binary.Identity.Unchanged(info) {
			return fmt.Errorf("%s was changed in place, so its probes stay out", binary.Path)
		}
	}
	s.uprobes.Lock()
	defer s.uprobes.Unlock()
	if err := s.attachAll(s.control.Generation.Load() &^ bpfgen.Paused); err != nil {
		closeLinks(s.takeUprobes())
		return withRemedy(err)
	}
	ready()
	s.control.Generation.And(^uint64(bpfgen.Paused))
	return nil
}
