// Package stream attaches probes to the running kernel and reads their hits,
// alone or shared with other processes.
package stream

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/fdlimit"
	"github.com/goprobe/goprobe/internal/tracer/preempt"
	"github.com/goprobe/goprobe/perfarray"
)

// Stream is one process's hold on a set of attached probes.
type Stream struct {
	Description

	maps    map[string]*ebpf.Map
	array   *perfarray.Array
	control *bpfgen.Control
	mapping []byte
	// links are all but the uprobes that this process attached.
	links   []link.Link
	uprobes uprobes

	// The creator has the request, and programs that it can attach again.
	request  *Request
	programs []*ebpf.Program
	watchers map[string]*ebpf.Program
	// funcs has those of the links that are for a call tree.
	funcs    *funcLinks
	trapCost trapCost
	// tables is held while the summary or the waiting calls are read, which a pause changes.
	tables sync.Mutex
	// keys counts those of the summary.
	keys int
	// gone has the start of each waiting call that is known to be abandoned, by its key.
	// told has those of them that Unfinished has passed on.
	gone, told map[string]uint64
	// watchpoint is set, in place of uprobes, by Watch.
	watchpoint *watchpoint
	// seat is set on a shared stream.
	seat *seat
	// crew is set if the probes read vector registers.
	crew *preempt.Crew
	// Notes tell the user what loading or joining found.
	Notes []string
}

// Description is what a reader must know of a stream.
type Description struct {
	Probes  []ir.Probe   `json:"probes"`
	Layouts []hit.Layout `json:"layouts"`
	// Counters are the names of the counters in each record.
	Counters []string `json:"counters,omitempty"`
	// PID is the process in scope, or 0.
	PID    int  `json:"pid,omitempty"`
	Follow bool `json:"follow,omitempty"`
	Stack  bool `json:"stack,omitempty"`
	Keep   bool `json:"keep,omitempty"`
}

// Load puts a request's maps and programs in the kernel. Nothing fires until
// Attach and Start.
func Load(r *Request) (_ *Stream, err error) {
	s := &Stream{request: r, maps: map[string]*ebpf.Map{}, watchers: map[string]*ebpf.Program{}}
	s.funcs = &funcLinks{byFunc: map[int][]link.Link{}}
	s.Description = Description{
		Probes: r.probes, Layouts: r.config.Plan.Layouts(), Counters: r.config.Plan.Counters,
		Follow: r.Follow, Stack: r.Stack, Keep: r.Backlog > 0,
	}
	defer s.closeOnError(&err)
	r.chargeTraps()
	if err := s.createMaps(); err != nil {
		return nil, err
	}
	if err := s.startCrew(newBell); err != nil {
		return nil, err
	}
	for _, spec := range r.object.Watchers {
		if err := s.watch(spec); err != nil {
			return nil, err
		}
	}
	// Counters start at zero, so the watcher that accounts for them comes first.
	for i, counter := range r.Counters {
		if r.config.BareCounters {
			counter.attr.Bits |= unix.PerfBitPinned
		}
		if err := s.array.Count(r.config.Rows+i, counter.attr); err != nil {
			return nil, counter.explain(err)
		}
	}
	if len(r.Counters) > 0 {
		// The watcher has complained of their absence until now.
		awaitPrograms()
		s.control.Uncounted.Store(0)
	}
	for _, p := range r.object.Programs {
		program, err := s.loadProgram(p.Spec)
		if err != nil {
			return nil, err
		}
		s.programs = append(s.programs, program)
	}
	// The target is yet to be started, or its descendants to be found.
	if err := fdlimit.Check(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Stream) closeOnError(err *error) {
	if *err != nil {
		*err = withRemedy(*err)
		s.Close()
	}
}

func (s *Stream) createMaps() error {
	r := s.request
	var err error
	s.array, err = perfarray.New(perfarray.Options{Name: bpfgen.EventsMap, Rows: r.config.Rows + len(r.Counters), Preserve: s.Keep})
	if err != nil {
		return err
	}
	s.maps[bpfgen.EventsMap] = s.array.Map()
	for _, spec := range r.object.Maps {
		m, err := ebpf.NewMap(spec)
		if err != nil {
			return fmt.Errorf("create map %s: %w", spec.Name, err)
		}
		s.maps[spec.Name] = m
	}
	for _, slot := range r.object.Spares {
		if err := s.maps[bpfgen.SparesMap].Put(nil, slot); err != nil {
			return err
		}
	}
	if r.config.Scope.CgroupV2 {
		if err := s.setCgroup(r.Cgroup); err != nil {
			return err
		}
	}
	return s.mapControl()
}

func (s *Stream) mapControl() (err error) {
	size := int(unsafe.Sizeof(*s.control))
	s.mapping, err = unix.Mmap(s.maps[bpfgen.ControlMap].FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("map the stream's counters: %w", err)
	}
	s.control = (*bpfgen.Control)(unsafe.Pointer(&s.mapping[0]))
	return nil
}

func (s *Stream) loadProgram(spec *ebpf.ProgramSpec) (*ebpf.Program, error) {
	spec = spec.Copy()
	for i := range spec.Instructions {
		if ins := &spec.Instructions[i]; ins.IsLoadFromMap() {
			if err := ins.AssociateMap(s.maps[ins.Reference()]); err != nil {
				return nil, err
			}
		}
	}
	program, err := ebpf.NewProgram(spec)
	if err != nil {
		return nil, fmt.Errorf("BPF program %s: %w", spec.Name, err)
	}
	return program, nil
}

func (s *Stream) watch(spec *ebpf.ProgramSpec) error {
	program, err := s.loadProgram(spec)
	if err != nil {
		return err
	}
	s.watchers[spec.AttachTo] = program
	l, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: spec.AttachTo, Program: program})
	if err != nil {
		return fmt.Errorf("attach to %s: %w", spec.AttachTo, err)
	}
	s.links = append(s.links, l)
	return nil
}

// Start lets the attached probes count.
func (s *Stream) Start() { s.control.Generation.Store(bpfgen.FirstGeneration) }

// Removed reports whether 'stream rm' has ended a started stream.
func (s *Stream) Removed() bool { return s.control.Generation.Load() == 0 }

// Unreadable returns how many hits met an unreadable value in the filter.
func (s *Stream) Unreadable() uint64 { return s.control.Unreadable.Load() }

// Close lets go of the stream. The probes end unless another reader or a pin
// holds them.
func (s *Stream) Close() {
	if s.seat != nil {
		s.vacate(s.seat.row)
		s.seat.leave(s.Keep)
	}
	if s.watchpoint != nil {
		s.watchpoint.close()
	}
	closeLinks(s.allLinks())
	s.trapCost.closing.Wait()
	if s.crew != nil {
		s.crew.Close()
	}
	for _, program := range s.programs {
		program.Close()
	}
	for _, program := range s.watchers {
		program.Close()
	}
	if s.mapping != nil {
		_ = unix.Munmap(s.mapping) // fails only for a bad range
	}
	for _, m := range s.maps {
		m.Close()
	}
	*s = Stream{}
}

// Detach takes the probes of a private stream out. Its hits can still be read.
func (s *Stream) Detach() {
	if s.watchpoint != nil {
		s.watchpoint.end()
	}
	if s.seat == nil {
		s.Stop()
		closeLinks(s.allLinks())
		s.links, s.uprobes.links = nil, nil
	}
}

func (s *Stream) allLinks() []link.Link { return slices.Concat(s.links, s.uprobes.links) }

// closeLinks overlaps the grace period that the kernel waits out for each.
func closeLinks(links []link.Link) {
	var closing sync.WaitGroup
	threads := make(chan struct{}, 64)
	for _, l := range links {
		threads <- struct{}{}
		closing.Go(func() {
			l.Close()
			<-threads
		})
	}
	closing.Wait()
}

// withRemedy adds the way forward to the refusals that users can mend.
func withRemedy(err error) error {
	var verifier *ebpf.VerifierError
	switch {
	case errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM):
		return err // these come with a log too, though the verifier found no fault
	case errors.As(err, &verifier) && len(verifier.Log) > 0:
		return fmt.Errorf("%w\nthe kernel refused the program; ask for fewer values, and see 'goprobe doctor'", err)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w\ntracing needs privilege: run it with sudo, or see 'goprobe doctor'", err)
	}
	return err
}
