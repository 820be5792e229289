// Package unwind turns captured registers and stack bytes into named frames.
//
// It goes by unwind tables alone. Where they, or the captured bytes, run out,
// the stack is marked as cut: a guess could name a caller that never called.
package unwind

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

const (
	maxFrames       = 1024
	maxCachedStacks = 1 << 14
)

// Options configure an Unwinder. The zero value follows every process.
type Options struct {
	// DebugDirs are searched for debug files before the standard places.
	DebugDirs []string
	// PID, if set, is the one running process whose mappings are read at once.
	// Any other is read at its first sample, if it is still there.
	PID int
	// Probes tell which processes matter: those that map a probed file. Their
	// files are opened at once, in case they are out of reach by the first sample.
	Probes []ir.Probe
	// Depth, if set, is the most frames in a stack.
	Depth int
}

// Sample is a thread as a probe saw it.
type Sample struct {
	Arch ir.Arch
	// PID is the process, as the caller's pid namespace numbers it.
	PID int
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// Regs is the kernel's pt_regs. Stack is memory from the stack pointer up.
	Regs, Stack []byte
	// AfterReturn marks a uretprobe, whose registers are already the caller's.
	AfterReturn bool
	// Site, if set, names the innermost frame. Without it, a probe that was
	// moved for speed may seem to be in a function inlined at its new place,
	// and the stack of a uretprobe starts at the caller.
	Site *ir.Site
}

// Unwinder follows what processes map, and unwinds their stacks.
type Unwinder struct {
	tracker *tracker
	images  *images
	stacks  map[string][]ir.Frame
	depth   int

	// These are reused from one sample to the next.
	path []visit
	key  []byte
}

// visit is one machine frame of a stack.
type visit struct {
	place *place
	addr  uint64
	// in is nil if nothing is known to be mapped there.
	in *mapping
}

// locate says where a frame of the visit is.
func (v visit) locate(f *ir.Frame, addr uint64) {
	if f.Addr = addr; v.in != nil && isFile(v.in.path) {
		f.Module, f.Offset = v.in.path, addr-v.in.start+v.in.offset
	}
}

// New starts to follow mappings. Call it before the probes are attached and
// before a command is started.
func New(o Options) (*Unwinder, error) {
	t, err := newTracker(o)
	if err != nil {
		return nil, err
	}
	return &Unwinder{tracker: t, images: newImages(o.DebugDirs), stacks: map[string][]ir.Frame{}, depth: cmp.Or(o.Depth, math.MaxInt)}, nil
}

// Close releases the perf events and the files.
func (u *Unwinder) Close() error {
	u.images.close()
	return u.tracker.close()
}

// Unwind returns the frames of a sample. It keeps none of the sample's bytes,
// and must not be called concurrently. Equal stacks share their Frames, so the
// caller must not change them.
func (u *Unwinder) Unwind(s Sample) ir.Stack { return u.limit(u.unwind(s)) }

func (u *Unwinder) limit(stack ir.Stack) ir.Stack {
	if len(stack.Frames) > u.depth {
		return ir.Stack{Frames: stack.Frames[:u.depth:u.depth], Cut: ir.DepthReached}
	}
	return stack
}

func (u *Unwinder) unwind(s Sample) ir.Stack {
	a := arch.For(s.Arch)
	if a == nil || len(s.Regs) < a.RegsSize {
		return ir.Stack{Cut: "no registers were captured"}
	}
	if u.images.full() {
		u.images.close()
	}
	cut := u.walk(a, &s)

	u.key = u.key[:0]
	for _, v := range u.path {
		u.key = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(u.key, v.place.id), v.addr)
		if v.place.id == 0 && v.in != nil { // a file that could not be read has no places
			u.key = append(u.key, v.in.path...)
		}
	}
	if s.Site != nil {
		u.key = append(binary.NativeEndian.AppendUint64(u.key, s.Site.Addr), s.Site.Func...)
		u.key = binary.AppendVarint(u.key, int64(s.Site.Line))
	}
	frames, ok := u.stacks[string(u.key)]
	if !ok {
		if len(u.stacks) >= maxCachedStacks {
			clear(u.stacks)
		}
		frames = name(u.path, &s)
		u.stacks[string(u.key)] = frames
	}
	return ir.Stack{Frames: frames, Cut: cut}
}

// walk fills u.path, and returns why it stopped short, if it did.
func (u *Unwinder) walk(a *arch.Arch, s *Sample) (cut string) {
	u.path = u.path[:0]
	mappings := u.tracker.mappings(s.PID, s.Time)
	t := newThread(a, s)
	for len(u.path) < maxFrames {
		if m := find(mappings, t.pc); m != nil && m.path == "[uprobes]" {
			return "a return probe has replaced the next return address"
		}
		in := find(mappings, t.instruction())
		p := u.placeOf(in, &t, s.PID)
		u.path = append(u.path, visit{p, t.pc, in})
		if p.outermost || p.cut != "" || len(u.path) > u.depth {
			return p.cut
		}
		if cut := t.step(p); cut != "" || t.pc == 0 {
			return cut
		}
	}
	return "too many frames"
}

var unmapped = &place{cut: "the file at this address is not known"}

func (u *Unwinder) placeOf(m *mapping, t *thread, pid int) *place {
	if m == nil {
		return unmapped
	}
	img := u.images.get(u.tracker.open(m, pid), m.path, pid)
	return img.place(t.arch, t.instruction()-m.start+m.offset, t.interrupted)
}

func name(path []visit, s *Sample) []ir.Frame {
	var frames []ir.Frame
	for i, v := range path {
		here := slices.Clone(v.place.frames)
		if len(here) == 0 {
			here = []ir.Frame{{}}
		}
		if i == 0 && s.Site != nil && s.Site.Func != "" {
			here = atSite(here, s)
		}
		for _, f := range here {
			v.locate(&f, v.addr)
			frames = append(frames, f)
		}
	}
	return slices.Clip(frames)
}

// atSite makes the innermost frames start at the function and line that were
// asked for, wherever the probe was put.
func atSite(frames []ir.Frame, s *Sample) []ir.Frame {
	site := ir.Frame{Func: s.Site.Func, File: s.Site.File, Line: s.Site.Line}
	if s.AfterReturn {
		return append([]ir.Frame{site}, frames...)
	}
	if s.Site.Stage == ir.Followed || s.Site.Stage == ir.TailCall {
		// The innermost frame has been handed on to another function.
		callers := slices.IndexFunc(frames, func(f ir.Frame) bool { return f.Addr != frames[0].Addr })
		if callers < 0 {
			callers = len(frames)
		}
		return append([]ir.Frame{site}, frames[callers:]...)
	}
	for i, f := range frames {
		if f.Func == "" {
			frames[i] = site
		} else if f.Func != site.Func && !strings.HasPrefix(site.Func, f.Func+"(") {
			continue
		}
		if site.Line > 0 {
			frames[i].File, frames[i].Line = site.File, site.Line
		}
		return frames[i:]
	}
	return frames
}
