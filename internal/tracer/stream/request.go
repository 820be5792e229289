package stream

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/fdlimit"
	"github.com/goprobe/goprobe/probespec"
)

// Source is a probe with what it is attached through.
type Source struct {
	Probe ir.Probe
	// File is the descriptor that the probe was compiled from or checked
	// against. For another tool's event it is nil, and EventID is the event's.
	File    *os.File `json:"-"`
	EventID uint64
	// Others are the files that hold sites which are Elsewhere.
	Others map[ir.Binary]*os.File `json:"-"`
}

// Options describe a stream to create.
type Options struct {
	Sources []Source
	// Filters is nil, or has a condition for each site of each source.
	Filters [][]*ir.Expr
	// Where is the filter as it was written.
	Where     *probespec.Filter `json:"-"`
	MaxString int
	Counters  []Counter
	Stack     bool
	// WatchSize, if set, makes the one site a watchpoint on that many bytes.
	WatchSize int `json:"-"`

	// Process limits hits to the pid given to Attach, and Follow adds its
	// descendants. Launched says that the process is the caller's child.
	Process, Follow, Launched bool
	// Cgroup is the directory of a cgroup that hits must come from.
	Cgroup string

	// Summary sums hits in the kernel, with their latency if Timed, and for
	// each value of the arguments named in By.
	Summary, Timed bool
	By             []string
	// Sums and Hists are as in hit.Options. Delta makes each reading start afresh.
	Sums, Hists []string `json:"-"`
	Delta       bool     `json:"-"`

	// Shared makes room for other readers. A Backlog of some bytes also makes
	// the stream outlive them.
	Shared  bool
	Backlog int
}

// ErrRequest marks options that cannot be met on any machine.
var ErrRequest = errors.New("bad request")

// BadRequest makes an error an ErrRequest, with the same text.
func BadRequest(err error) error { return requestError{err} }

type requestError struct{ error }

func (requestError) Is(target error) bool { return target == ErrRequest }

// Request is a stream's generated programs, not yet loaded.
type Request struct {
	Options
	probes []ir.Probe
	// attached is indexed by a bpfgen.Target's ID: the sources, then their other files.
	attached []Source
	config   *bpfgen.Config
	object   *bpfgen.Object
}

// Prepare generates the programs for this kernel. It needs no privilege.
func Prepare(o Options) (*Request, error) {
	// The sources hold one descriptor a file, and kernel features are tried next.
	if err := fdlimit.Check(); err != nil {
		return nil, err
	}
	r := &Request{Options: o}
	for _, source := range o.Sources {
		r.probes = append(r.probes, source.Probe)
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	r.config = &bpfgen.Config{
		Arch: r.probes[0].Binary.Arch, Targets: targets(o.Sources), Summary: o.Summary, Delta: o.Delta, CPUs: cpus,
		// Only a private stream's creator is sure to be there to mend a gap.
		WatchEscapes: o.Process && !o.Follow && !o.Shared,
	}
	r.addOtherFiles()
	// Some 6.12 kernels, Debian's among them, do not offer the newer helper.
	r.config.BareCounters = len(o.Counters) > 0 && errors.Is(features.HaveProgramHelper(ebpf.Kprobe, asm.FnPerfEventReadValue), ebpf.ErrNotSupported)
	if o.Filters != nil {
		r.config.Filters = slices.Concat(o.Filters...)
	}
	if o.WatchSize > 0 {
		r.prepareWatch()
	}
	switch {
	case o.Shared:
		r.config.Rows = bpfgen.MaxRows
	case !o.Summary:
		r.config.Rows = 1
	}
	if o.Backlog > 0 {
		r.config.Backlog = 1 << bits.Len(uint(max(o.Backlog, os.Getpagesize())-1))
	}
	if r.config.Plan, err = hit.NewPlan(r.probes, r.recordOptions()); err != nil {
		return nil, requestError{err}
	}
	if r.config.Scope, err = r.scope(); err != nil {
		return nil, err
	}
	if r.object, err = bpfgen.Generate(r.config); errors.Is(err, bpfgen.ErrTooLarge) {
		err = requestError{err}
	}
	return r, err
}

func (r *Request) addOtherFiles() {
	r.attached, r.config.Elsewhere = slices.Clone(r.Sources), map[string]bpfgen.Target{}
	for i, source := range r.Sources {
		for binary, file := range source.Others {
			if _, known := r.config.Elsewhere[binary.Path]; !known {
				r.config.Elsewhere[binary.Path] = bpfgen.Target{Mode: r.config.Targets[i].Mode, ID: len(r.attached)}
				r.attached = append(r.attached, Source{Probe: ir.Probe{Binary: binary}, File: file})
			}
		}
	}
}

// Programs returns the generated programs, for people to read.
func (r *Request) Programs() []bpfgen.Program { return r.object.Programs }

// CheckMachine refuses probes on files that this machine cannot run.
func (r *Request) CheckMachine() error {
	host := ir.Arch(runtime.GOARCH)
	for _, p := range r.probes {
		if file := p.Binary.Arch; file != host && (file != ir.I386 || host != ir.AMD64) {
			return requestError{fmt.Errorf("%s is for %s, and this machine is %s", p.Binary.Path, file, host)}
		}
	}
	return nil
}

func (r *Request) recordOptions() hit.Options {
	o := hit.Options{MaxString: r.MaxString, Timed: r.Timed, By: r.By, Sums: r.Sums, Hists: r.Hists}
	for _, counter := range r.Counters {
		o.Counters = append(o.Counters, counter.Name)
	}
	if r.Stack {
		o.RegsSize = arch.For(r.config.Arch).RegsSize
	}
	return o
}

func uprobeMode() bpfgen.Mode {
	if errors.Is(features.HaveBPFLinkUprobeMulti(), ebpf.ErrNotSupported) {
		return bpfgen.Single
	}
	return bpfgen.Multi
}

// targets numbers each source by the first that is attached the same way.
func targets(sources []Source) []bpfgen.Target {
	mode := uprobeMode()
	var all []bpfgen.Target
	first := map[*os.File]int{}
	for i, source := range sources {
		if source.File == nil {
			all = append(all, bpfgen.Target{Mode: bpfgen.Tracefs, ID: i})
			continue
		}
		if _, known := first[source.File]; !known {
			first[source.File] = i
		}
		all = append(all, bpfgen.Target{Mode: mode, ID: first[source.File]})
	}
	return all
}
