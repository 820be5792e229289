package tracer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/ir/eval"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/unwind"
	"github.com/goprobe/goprobe/internal/tracer/memory"
	"github.com/goprobe/goprobe/probespec"
)

// Globals reads values from a running process, with no probe.
type Globals struct {
	pid    int
	memory *memory.Memory
	layout *hit.Layout
	bias   uint64
	binary *compile.Binary
	// names is set if a value is shown with :symbol.
	names *unwind.Unwinder
}

// OpenGlobals compiles the values of a source's one spec, for its process. With
// no Binary, they are the executable's, or those of the library that defines them.
func OpenGlobals(ctx context.Context, s Source, o hit.Options, log Log) (_ *Globals, err error) {
	if err := checkProcess(s.PID); err != nil {
		return nil, err
	}
	g := &Globals{pid: s.PID}
	if g.memory, err = memory.Open(s.PID); err != nil {
		return nil, err
	}
	if err := g.compile(ctx, s, o, log); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Globals) compile(ctx context.Context, s Source, o hit.Options, log Log) error {
	name := s.Binary
	if name == "" {
		name, _ = os.Readlink(g.memory.Executable()) // Open reports an empty name
		name = strings.TrimSuffix(name, " (deleted)")
	}
	probe, err := g.compileIn(ctx, s, name, log)
	if fault, ok := errors.AsType[*probespec.Error](err); ok && s.Binary == "" {
		if library := g.definer(ctx, s, fault); library != "" {
			var again error
			if probe, again = g.compileIn(ctx, s, library, log); again == nil {
				err = nil
			} else {
				fault.Hint("%s defines it: read that file's values apart, with --in", library)
			}
		}
	}
	if err != nil {
		return err
	}
	log.Notes(probe.Notes)
	var mapped bool
	if g.bias, mapped = g.memory.Bias(g.binary.File(), g.binary.ELF()); !mapped {
		return fmt.Errorf("process %d has not loaded %s", g.pid, g.binary.Name())
	}
	args, rewrite := probe.Sites[0].Args, copies(ctx, g.memory, g.pid, g.binary, g.bias)
	for i := range args {
		args[i].Value = args[i].Value.MapExprs(rewrite)
	}
	probes := []ir.Probe{probe}
	if ir.NamesAddresses(probes) {
		if g.names, err = unwind.New(unwind.Options{DebugDirs: s.DebugDirs, PID: g.pid, Probes: probes}); err != nil {
			log.Warn(fmt.Sprintf(":symbol shows numbers, as names need the privilege of trace: %v", err))
		}
	}
	plan, err := hit.NewPlan(probes, o)
	if err == nil {
		g.layout = &plan.Sites[0].Layout
	}
	return err
}

func (g *Globals) compileIn(ctx context.Context, s Source, name string, log Log) (ir.Probe, error) {
	file, err := s.Open(ctx, name, log)
	if err != nil {
		return ir.Probe{}, err
	}
	if g.binary != nil {
		g.binary.Close()
	}
	g.binary = file
	return file.Globals(s.Specs[0].Spec)
}

// definer returns the first library that defines the name at a fault, or "".
func (g *Globals) definer(ctx context.Context, s Source, fault *probespec.Error) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(fault.Text[fault.Span.Start:fault.Span.End], "@"), ".")
	defines := func(file *compile.Binary) bool {
		for _, symbol := range file.ELF().Lookup(name) {
			if !symbol.Undefined && !file.ELF().IsCode(symbol.Addr) {
				return true
			}
		}
		return false
	}
	if defines(g.binary) {
		return ""
	}
	paths := g.memory.Files()
	i := slices.IndexFunc(paths, func(path string) bool {
		file, err := s.Open(ctx, path, nil)
		if err != nil {
			return false
		}
		defer file.Close()
		return defines(file)
	})
	if i < 0 {
		return ""
	}
	return paths[i]
}

// Each passes the values to show: once or, with an interval, until the run ends
// or count is reached. It fails with memory.ErrGone once the program is gone.
func (g *Globals) Each(run *Run, interval time.Duration, count uint64, show func(*hit.Hit) error) error {
	run.Poll(func() error {
		if g.memory.Gone() {
			return memory.ErrGone
		}
		return nil
	})
	for n, ticks := uint64(1), time.Tick(interval); ; n++ {
		h, err := g.read()
		if err == nil {
			err = show(h)
		}
		if err != nil || interval == 0 || n == count {
			return err
		}
		select {
		case <-ticks:
		case <-run.Done():
		}
		if cause := run.Cause(); errors.Is(cause, memory.ErrGone) {
			return cause
		} else if cause != nil {
			return nil
		}
	}
}

func (g *Globals) read() (*hit.Hit, error) {
	err := g.memory.Refresh()
	if err != nil {
		return nil, err
	}
	if bias, mapped := g.memory.Bias(g.binary.File(), g.binary.ELF()); !mapped || bias != g.bias {
		return nil, fmt.Errorf("process %d has unloaded %s", g.pid, g.binary.Name())
	}
	now := monotonic.Now()
	h := eval.Read(g.layout, &eval.Thread{Memory: g.memory, Bias: g.bias, Leaves: map[string]uint64{string(ir.OpPID): uint64(g.pid)}}, nil).Hit()
	if g.memory.Gone() {
		return nil, memory.ErrGone
	}
	h.Time = now
	binary.NativeEndian.PutUint32(h.Record[hit.PIDAt:], uint32(g.pid))
	if g.names != nil {
		h.NameAddresses(g.names.Name)
	}
	return h, nil
}

// Close lets go of the process and its file.
func (g *Globals) Close() {
	g.memory.Close()
	if g.names != nil {
		g.names.Close()
	}
	if g.binary != nil {
		g.binary.Close()
	}
}
