package stream

import (
	"fmt"
	"time"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// chargeTraps has each trap counted once, however many programs it runs.
func (r *Request) chargeTraps() {
	type place struct {
		target    bpfgen.Target
		offset    uint64
		uretprobe bool
	}
	charged := map[place]bool{}
	for _, p := range r.object.Programs {
		for i := range p.Uprobes {
			u := &p.Uprobes[i]
			at := place{p.Target, u.Offset, p.Uretprobe}
			if p.Target.Mode == bpfgen.Tracefs { // one cookie serves all its sites
				at.offset = 0
			}
			if !charged[at] {
				charged[at] = true
				u.Charge(r.trapAt(p, u.Offset))
			}
		}
	}
}

// trapAt takes what it cannot read, such as another tool's event, for the dearest kind.
func (r *Request) trapAt(p bpfgen.Program, offset uint64) bpfgen.Trap {
	const longestInstruction = 15
	file := r.attached[p.Target.ID].File
	if file == nil {
		return bpfgen.SteppedTrap
	}
	if p.Uretprobe { // another program is on its entry
		return bpfgen.ReturnTrap
	}
	code := make([]byte, longestInstruction)
	if n, _ := file.ReadAt(code, int64(offset)); n == 0 || arch.For(r.config.Arch).Steps(arch.Code{Bytes: code[:n]}) {
		return bpfgen.SteppedTrap
	}
	return bpfgen.EmulatedTrap
}

// Usage is what a stream's probes have done, on all CPUs.
type Usage struct {
	// Emulated and Stepped count traps, by how the kernel ran the probed instruction.
	Emulated, Stepped uint64
	// Programs is the time in BPF, by a sample.
	Programs time.Duration
}

// Since returns what was added after an earlier reading. A count can go back a
// little, when a preempted program writes an old one.
func (u Usage) Since(before Usage) Usage {
	return Usage{u.Emulated - min(u.Emulated, before.Emulated), u.Stepped - min(u.Stepped, before.Stepped), max(u.Programs-before.Programs, 0)}
}

// Metered reports whether this process has attached the stream's uprobes, and so knows their Usage.
func (s *Stream) Metered() bool { return s.request != nil && s.watchpoint == nil }

// Usage returns the totals since the stream started.
func (s *Stream) Usage() (u Usage, err error) {
	cpus := make([]bpfgen.Meter, s.request.config.CPUs)
	if err := s.maps[bpfgen.MeterMap].Lookup(uint32(0), cpus); err != nil {
		return u, fmt.Errorf("read the count of traps: %w", err)
	}
	for _, cpu := range cpus {
		// A trampoline's trap and the hijacking for it cost about two emulated traps.
		u.Emulated += cpu.Traps[bpfgen.EmulatedTrap] + 2*cpu.Traps[bpfgen.ReturnTrap]
		u.Stepped += cpu.Traps[bpfgen.SteppedTrap]
		u.Programs += time.Duration(cpu.Sampled) * bpfgen.SampleEvery
	}
	return u, nil
}

// Cost estimates the CPU time that a Usage took from the traced programs. Like
// TrapCost, it is slow the first time.
func (s *Stream) Cost(u Usage) (time.Duration, error) {
	emulated, stepped, err := s.TrapCost()
	return time.Duration(u.Emulated)*emulated + time.Duration(u.Stepped)*stepped + u.Programs, err
}
