// Package unwind turns captured registers and stack bytes into named frames.
package unwind

import "github.com/goprobe/goprobe/internal/probe"

// Options configure an Unwinder. The zero value follows every process.
type Options struct {
	// DebugDirs are searched for debug files before the standard places.
	DebugDirs []string
	// PID, if set, is a process whose mappings are read at once, so that its
	// frames are named even if it exits before its first sample is unwound.
	PID int
}

// Sample is a thread as a probe saw it.
type Sample struct {
	Arch probe.Arch
	// PID is the process, as the caller's pid namespace numbers it.
	PID int
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// Regs is the kernel's pt_regs. Stack is memory from the stack pointer up.
	Regs, Stack []byte
	// AfterReturn marks a uretprobe, whose registers are already the caller's.
	AfterReturn bool
	// Site, if set, names the innermost frame. Without it, a probe that was
	// moved for speed may seem to be in a function inlined at its new place.
	Site *probe.Site
}

// Unwinder follows what processes map, and unwinds their stacks.
type Unwinder struct{}

// New starts to follow mappings. Call it before the probes are attached and
// before a command is started.
func New(o Options) (*Unwinder, error) { return &Unwinder{}, nil }

// Unwind returns the frames of a sample. It keeps none of the sample's bytes,
// and must not be called concurrently. Equal stacks share their Frames, so the
// caller must not change them.
func (u *Unwinder) Unwind(s Sample) probe.Stack { return probe.Stack{Cut: "not unwound"} }

// Close releases the perf events and the files.
func (u *Unwinder) Close() error { return nil }
