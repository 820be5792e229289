// Package bpfgen generates the BPF programs that read a probe's values.
//
// Each uprobe runs up to two programs. The first may sleep, and only faults
// in the pages that the second will read: a program that writes to a perf
// event array may not sleep, so it cannot read a page that the process has
// not touched yet. For vector registers there is a third: see preempt.go.
// The result is inert; package stream loads and attaches it.
package bpfgen

import (
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// ErrTooLarge marks a request past one of the generator's limits.
var ErrTooLarge = errors.New("too large")

// Mode is how a program will be attached.
type Mode int

const (
	// Multi is one uprobe_multi link for many sites (Linux 6.6).
	Multi Mode = iota
	// Single is a perf uprobe for each site.
	Single
	// Tracefs is the tracefs event of another tool, whose file is unknown.
	Tracefs
	// Watch is a hardware watchpoint, whose one site is wherever a write is.
	Watch
)

// Config describes the programs of one stream.
type Config struct {
	Plan *hit.Plan
	Arch ir.Arch
	// Targets has one element for each probe of the plan.
	Targets []Target
	// Elsewhere has the targets of the sites that are in other files, by path.
	Elsewhere map[string]Target
	// Filters is nil, or has one element for each site.
	Filters []*ir.Expr
	Scope   Scope
	// Summary sums hits in SummaryMap. Otherwise they go to Rows readers, and
	// to a backlog of Backlog bytes, if any.
	Summary       bool
	Rows, Backlog int
	// Delta says that a summary's reader changes Control.Period.
	Delta bool
	// CPUs is the number of possible CPUs.
	CPUs int
	// BareCounters is for a kernel without bpf_perf_event_read_value. Its older
	// helper gives no times, so the counters must never be multiplexed.
	BareCounters bool
	// WatchEscapes is set when the kernel's pid filter is in use.
	WatchEscapes bool
	// WatchSize is the bytes that a target of the mode Watch covers.
	WatchSize int

	table *table
}

// Target is where a probe's programs go. Probes of one target share programs.
type Target struct {
	Mode Mode
	// ID is the caller's number for a file or, for Tracefs, an event.
	ID int
}

// Object is everything to load for one stream.
type Object struct {
	Maps []*ebpf.MapSpec
	// Spares are the first contents of SparesMap.
	Spares []uint32
	// Watchers go on the raw tracepoints that their AttachTo names.
	Watchers []*ebpf.ProgramSpec
	// Programs must be attached in order: among uprobes at one address, the
	// one attached last runs first.
	Programs []Program
}

// Program is a uprobe program with the places where it goes.
type Program struct {
	Spec      *ebpf.ProgramSpec
	Target    Target
	Uretprobe bool
	Uprobes   []Uprobe
}

// Uprobe is one place of a Program.
type Uprobe struct {
	Offset, Semaphore uint64
	// Label names the place in messages.
	Label  string
	cookie uint64
	// mark is the site's, if it has one.
	mark *ir.Mark
}

// FirstGeneration is Control.Generation once a stream's first links are in.
const FirstGeneration = 1

// A cookie holds the point in its low 32 bits, then the body, Trap and generation.
const (
	bodyShift       = 32
	bodyMask        = 1<<(trapShift-bodyShift) - 1
	trapShift       = 54
	generationShift = 56
)

// Cookie returns the uprobe's cookie in links of that generation.
func (u Uprobe) Cookie(generation uint64) uint64 { return u.cookie | generation<<generationShift }

// Generate returns the programs and maps of a stream.
func Generate(c *Config) (*Object, error) {
	points := c.points()
	object := &Object{}
	for i := range c.spares() {
		object.Spares = append(object.Spares, uint32(c.CPUs+i))
	}
	var err error
	if object.Watchers, err = c.watchers(); err != nil {
		return nil, err
	}
	if object.Programs, err = c.programs(points); err != nil {
		return nil, err
	}
	object.Maps = append(c.maps(points, object.Programs), c.markMaps()...)
	preempters, err := c.preempters(points)
	if err != nil {
		return nil, err
	}
	if len(preempters) > 0 {
		object.Programs, object.Maps = append(object.Programs, preempters...), append(object.Maps, c.preemptionMaps()...)
	}
	return object, nil
}

func (c *Config) watchers() ([]*ebpf.ProgramSpec, error) {
	var specs []*ebpf.ProgramSpec
	for _, w := range []struct {
		wanted           bool
		name, tracepoint string
		emit             func(*emitter)
	}{
		{c.Scope.Processes, "gp_fork", "sched_process_fork", (*emitter).onFork},
		{c.Scope.Processes, "gp_exit", "sched_process_exit", (*emitter).onExit},
		{c.WatchEscapes, "gp_exec", "sched_process_exec", (*emitter).onExec},
		{c.WatchSize > 0, "gp_exec", "sched_process_exec", (*emitter).onWatchedExec},
		{c.WatchSize > 0, "gp_switch", "sched_switch", (*emitter).onWatchedSwitch},
		{len(c.Plan.Counters) > 0, "gp_switch", "sched_switch", (*emitter).onSwitch},
	} {
		if !w.wanted {
			continue
		}
		e := newEmitter(c)
		e.emit(asm.Mov.Reg(rContext, asm.R1), mapValue(rControl, ControlMap))
		w.emit(e)
		insns, err := e.finish(0)
		if err != nil {
			return nil, err
		}
		spec := programSpec(w.name, ebpf.RawTracepoint, insns)
		spec.AttachTo = w.tracepoint
		specs = append(specs, spec)
	}
	return specs, nil
}

func programSpec(name string, kind ebpf.ProgramType, insns asm.Instructions) *ebpf.ProgramSpec {
	// The helpers that read memory are only for GPL-compatible programs.
	return &ebpf.ProgramSpec{Name: name, Type: kind, Instructions: insns, License: "Dual MIT/GPL"}
}

func uprobeSpec(insns asm.Instructions, mode Mode, touching bool) *ebpf.ProgramSpec {
	spec := programSpec("gp_hit", ebpf.Kprobe, insns)
	// Unless given a version, the library reads one from /proc/self/mem.
	spec.KernelVersion = 1
	if touching {
		spec.Name, spec.Flags = "gp_touch", unix.BPF_F_SLEEPABLE
	}
	switch mode {
	case Multi:
		spec.AttachType = ebpf.AttachTraceUprobeMulti
	case Watch:
		spec.Type = ebpf.PerfEvent
	}
	return spec
}
