// Package goprobe puts probes in user programs. [Trace] gives their hits to a Go
// program. [Compile] gives definitions for the kernel's uprobe_events, which
// package tracefs can then add; it needs no privilege and asks the kernel nothing.
//
// Package probespec describes the specs. Nothing here prints or handles signals.
package goprobe

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/goprobe/goprobe/internal/backend/definition"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// Returns is a way to catch a function's returns. The zero value chooses the
// cheapest that shows no sign of harming the program.
type Returns string

// The ways that a caller may insist on.
const (
	// Uretprobe replaces the return address. That crashes a program which reads
	// it or switches stacks, as Go programs and C++ exceptions do.
	Uretprobe Returns = "uretprobe"
	// Instructions probes each return instruction.
	Instructions Returns = "instructions"
)

// Options change how a spec compiles. The zero value is the default.
type Options struct {
	// DebugDirs are searched for debug files before the standard places.
	DebugDirs []string
	// Types are files with more debug info, whose types casts may name.
	Types []string
	// Exact keeps entry probes from moving to a cheaper instruction.
	Exact bool
	// Floats has a trace read the floats in vector registers that $params and the
	// like stand for, at a cost to each hit. One that a spec names is always read.
	Floats bool
	// NoInlines leaves out inlined copies.
	NoInlines bool
	// MaxProbes is the most sites that the spec may have. Zero means 4,096.
	MaxProbes int
	// Returns, if set, is how returns are caught, whatever the program shows.
	Returns Returns
	// Offline forbids downloads from the servers in DEBUGINFOD_URLS.
	Offline bool
	// Note, if set, is told what was assumed, what the sites do not cover and
	// what tracefs can give only in part. A trace also tells it of whatever may
	// make it miss hits, from another goroutine but never from two at once. It
	// must not close the stream.
	Note func(string)
}

func (o Options) source(binary string, specs ...string) (tracer.Source, error) {
	source := tracer.Source{
		Binary: binary, Lookup: tracer.Lookup{DebugDirs: o.DebugDirs, Types: o.Types, Offline: o.Offline},
		Options: compile.Options{Exact: o.Exact, Floats: o.Floats, NoInlines: o.NoInlines, MaxProbes: o.MaxProbes},
	}
	if o.Returns != "" {
		if err := source.Returns.Set(string(o.Returns)); err != nil {
			return source, fmt.Errorf("the option Returns is %q: %w", o.Returns, err)
		}
	}
	for _, text := range specs {
		spec, err := probespec.Parse(text)
		if err != nil {
			return source, err
		}
		source.Specs = append(source.Specs, tracer.Spec{Spec: spec})
	}
	return source, nil
}

func (o Options) log() tracer.Log {
	var mu sync.Mutex
	return func(level tracer.Level, message string) {
		if o.Note != nil && level != tracer.Status {
			mu.Lock()
			defer mu.Unlock()
			o.Note(message)
		}
	}
}

// Compile returns a definition for each site of each event that spec means in
// a binary: a path, a command on PATH or a library's short name. They hold for
// that file only, and not for one that replaces it.
//
// A fault in the spec, or a value that tracefs cannot express, is a
// *probespec.Error.
func Compile(binary, spec string, o Options) ([]tracefs.Definition, error) {
	return CompileContext(context.Background(), binary, spec, o)
}

// CompileContext is [Compile] with a context, whose end stops a download at
// once and makes the call fail.
func CompileContext(ctx context.Context, binary, spec string, o Options) ([]tracefs.Definition, error) {
	source, err := o.source(binary, spec)
	if err != nil {
		return nil, err
	}
	source.Tracefs = true
	compiled, err := source.Compile(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer compiled.Binary.Close()
	probes := compiled.Probes
	var defs []tracefs.Definition
	for i := range probes {
		event, err := definition.FromProbe(&probes[i])
		if err != nil {
			return nil, err
		}
		defs = append(defs, event.Definitions...)
		for _, note := range slices.Concat(probes[i].Notes, event.Notes) {
			if o.Note != nil {
				o.Note(note)
			}
		}
	}
	return defs, nil
}
