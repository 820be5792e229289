package stream

import (
	"fmt"
	"slices"
	"sync"

	"github.com/cilium/ebpf"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/tracer/preempt"
)

// newBell makes a CPU's bell, and openBell takes the one that another process made.
func newBell(all *ebpf.Map, cpu uint32) (*ebpf.Map, error) {
	bell, err := ebpf.NewMap(bpfgen.Bell())
	if err != nil {
		return nil, err
	}
	return bell, all.Put(cpu, bell)
}

func openBell(all *ebpf.Map, cpu uint32) (bell *ebpf.Map, err error) {
	err = all.Lookup(cpu, &bell)
	return bell, err
}

// startCrew has this process wait on the stream's bells, if it has any. Every
// reader does, so that none depends on the creator.
func (s *Stream) startCrew(get func(all *ebpf.Map, cpu uint32) (*ebpf.Map, error)) (err error) {
	all := s.maps[bpfgen.BellsMap]
	if all == nil {
		return nil
	}
	bells, failures := make([]*ebpf.Map, all.MaxEntries()), make([]error, all.MaxEntries())
	var getting sync.WaitGroup // the kernel waits out a grace period for each that is put
	for cpu := range all.MaxEntries() {
		getting.Go(func() { bells[cpu], failures[cpu] = get(all, cpu) })
	}
	getting.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		err = failures[i]
		for _, bell := range bells {
			bell.Close()
		}
	} else {
		s.crew, err = preempt.Start(bells)
	}
	if err != nil {
		return fmt.Errorf("prepare to read vector registers: %w", err)
	}
	s.Notes = append(s.Notes, s.crewNotes()...)
	return nil
}

func (s *Stream) crewNotes() []string {
	notes := []string{"reading vector registers switches the thread out for a moment, which adds about 15 µs to each hit"}
	if err := s.crew.NotRealTime; err != nil {
		notes = append(notes, fmt.Sprintf("without real-time priority (%v), more floats will be marked unreadable; see 'goprobe doctor'", err))
	}
	if len(s.crew.Barred) > 0 {
		notes = append(notes, fmt.Sprintf("goprobe may not run on CPUs %v, so floats of hits there will be marked unreadable", s.crew.Barred))
	}
	if s.Keep {
		notes = append(notes, "while the stream has no reader, its floats in vector registers are marked unreadable")
	}
	return notes
}

func (s *Stream) renewCrew(warn func(string)) {
	if s.crew == nil {
		return
	}
	if err := s.crew.Renew(); err != nil {
		warn(fmt.Sprintf("floats of hits on a CPU that came online are marked unreadable: %v", err))
	}
}
