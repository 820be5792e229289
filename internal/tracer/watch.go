package tracer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/ir/eval"
	"github.com/goprobe/goprobe/internal/output/unwind"
	"github.com/goprobe/goprobe/internal/tracer/memory"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// watched is a plan's variable, and the file that it is in.
type watched struct {
	ir.Watch
	binary *compile.Binary
	// addr is set once the process is known.
	addr uint64
}

func (p *Plan) addWatch(ctx context.Context, o Options) error {
	if err := stream.CheckWatchpoints(); err != nil {
		return fmt.Errorf("%w\n'goprobe read --interval' shows when a value changes, and 'goprobe trace' reads it at a function", err)
	}
	file, err := o.Source.Open(ctx, o.Source.Binary, o.Log)
	if err != nil {
		return err
	}
	p.files = append(p.files, file)
	w, probe, err := file.Watch(o.Source.Specs[0].Spec, o.Scope.PID != 0)
	if err != nil {
		return err
	}
	o.Log.Notes(probe.Notes)
	p.watched = &watched{Watch: w, binary: file}
	p.sources = append(p.sources, stream.Source{Probe: probe, File: file.File()})
	return nil
}

// watch finds the variable in a process, and puts the watchpoint on it.
func (s *Session) watch(w *watched, pid int) error {
	m, err := memory.Open(pid)
	if err != nil {
		return err
	}
	defer m.Close()
	if s.command != nil {
		if err := s.runLoader(m, pid); err != nil {
			return err
		}
	}
	bias, mapped := m.Bias(w.binary.File(), w.binary.ELF())
	if !mapped {
		return fmt.Errorf("process %d does not start with %s loaded\n"+
			"give the program itself as the COMMAND, with no env or shell before it; or start it first, and watch it with -p", pid, w.binary.Name())
	}
	w.Addr = copies(s.ctx, m, pid, w.binary, bias)(w.Addr)
	if w.addr, err = w.locate(m, bias); err != nil {
		return err
	}
	read := func() (uint64, error) {
		var word [8]byte
		if err := m.Refresh(); err != nil {
			return 0, err
		}
		if _, err := m.ReadAt(word[:w.Size], int64(w.addr)); err != nil {
			return 0, fmt.Errorf("%s is not in memory: process %d has nothing to read at %#x\n"+
				"a pointer on the way may be nil; watch the pointer, or wait until it is set", w.Source, pid, w.addr)
		}
		return binary.LittleEndian.Uint64(word[:]), nil
	}
	if _, err := read(); err != nil {
		return err
	}
	if w.addr%uint64(w.Size) != 0 {
		return fmt.Errorf("%s is misaligned: a watchpoint of %d bytes needs a multiple of %[2]d, and it is at %#x\nwatch its first byte, as in %[1]s:x8", w.Source, w.Size, w.addr)
	}
	s.watched = w
	return s.Stream.Watch(pid, stream.Aim{Addr: w.addr, Bias: bias, Read: read})
}

// locate follows the pointers that lead to the variable.
func (w *watched) locate(m *memory.Memory, bias uint64) (uint64, error) {
	site := ir.Site{Args: []ir.Arg{{Name: "addr", Value: ir.Value{Kind: ir.Hex, Size: 8, X: w.Addr}}}}
	plan, err := hit.NewPlan([]ir.Probe{{Sites: []ir.Site{site}}}, hit.Options{})
	if err != nil {
		return 0, err
	}
	addr := eval.Read(&plan.Sites[0].Layout, &eval.Thread{Memory: m, Bias: bias}, nil).Hit().Value("addr")
	if cause := addr.Cause(); cause != "" {
		return 0, fmt.Errorf("%s is not in memory: the way to it cannot be read (%s)\n"+
			"a pointer on the way may be nil; watch the pointer, or wait until it is set", w.Source, cause)
	}
	return addr.Uint(), nil
}

// runLoader lets a held command's dynamic loader map and relocate its libraries,
// and stops it before their constructors. The loader tells debuggers when it
// begins and ends that; with one that does not, the program's entry must do.
func (s *Session) runLoader(m *memory.Memory, pid int) error {
	var entry uint64
	var stops []uint64
	paths := m.Files()
	for _, path := range paths {
		file, err := Lookup{PID: pid, Offline: true}.Open(s.ctx, path, nil)
		if err != nil {
			return err
		}
		image := file.ELF()
		bias, _ := m.Bias(file.File(), image)
		if image.IsExecutable() {
			entry = bias + image.ELF.Entry
			stops = append(stops, entry)
		} else if hook := image.Lookup("_dl_debug_state"); len(hook) > 0 {
			stops = append(stops, bias+hook[0].Addr)
		}
		file.Close()
	}
	for calls := 0; len(paths) > 1 && entry != 0 && calls < 2; calls++ {
		reached, err := s.command.RunTo(stops...)
		if err != nil {
			return err
		}
		if reached == entry {
			break
		}
	}
	if err := m.Refresh(); !errors.Is(err, memory.ErrGone) {
		return err
	}
	return errors.New("the command ended as it was loaded")
}

// writers gives each instruction that writes to a watchpoint a site of its own.
type writers struct {
	addr  uint64
	sites map[writerKey]*writerSite
}

type writerKey struct {
	addr  uint64
	frame ir.Frame
}

type writerSite struct {
	index  uint32
	layout hit.Layout
}

// blame gives a hit the site of the code that wrote, and returns its stack, if it has one.
func (r *Reader) blame(h *hit.Hit) *ir.Stack {
	const longestCopy = 4096 // that a string instruction makes before it traps
	register := func(name string) uint64 { return stream.WriteRegister(h.Layout, h.Record, name) }
	write := unwind.Write{
		Arch: h.Layout.Arch, PID: int(h.Record.Uint32(hit.PIDAt)), Time: h.Time,
		IP: register("ip"), Copying: register("di")-r.writers.addr-1 < longestCopy,
	}
	var stack *ir.Stack
	if h.Layout.Stack != 0 {
		r.stack, stack = r.unwinder.UnwindWrite(r.sample(h), write), &r.stack
	}
	var key writerKey
	var frames []ir.Frame
	if key.addr, frames = r.unwinder.Writer(write); len(frames) > 0 {
		key.frame = frames[0]
	}
	site := r.writers.sites[key]
	if site == nil {
		site = &writerSite{uint32(len(r.writers.sites)), *h.Layout}
		site.layout.Site, r.writers.sites[key] = key.label(), site
	}
	h.Layout = &site.layout
	binary.NativeEndian.PutUint32(h.Record[hit.SiteAt:], site.index)
	return stack
}

func (k writerKey) label() string {
	words := []string{k.frame.Func}
	if k.frame.Func == "" {
		words[0] = fmt.Sprintf("%#x", k.addr)
	}
	if k.frame.File != "" {
		words = append(words, fmt.Sprintf("%s:%d", path.Base(k.frame.File), k.frame.Line))
	}
	return strings.Join(words, " ")
}
