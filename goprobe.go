// Package goprobe compiles probe specs for user programs into definitions for
// the kernel's uprobe_events, which package tracefs can then add.
//
// Compiling needs no privilege and asks the kernel nothing. Package probespec
// describes the specs.
package goprobe

import (
	"slices"

	"github.com/goprobe/goprobe/internal/backend/definition"
	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// Options change how a spec compiles. The zero value is the default.
type Options struct {
	// DebugDirs are searched for debug files before the standard places.
	DebugDirs []string
	// Exact keeps entry probes from moving to a cheaper instruction.
	Exact bool
	// NoInlines leaves out inlined copies.
	NoInlines bool
	// MaxProbes is the most sites that the spec may have. Zero means 4,096.
	MaxProbes int
	// Note, if set, is told what was assumed, what the sites do not cover and
	// what tracefs can give only in part.
	Note func(string)
}

// Compile returns a definition for each site of each event that spec means in
// a binary: a path, a command on PATH or a library's short name. They hold for
// that file only, and not for one that replaces it.
//
// A fault in the spec, or a value that tracefs cannot express, is a
// *probespec.Error.
func Compile(binary, spec string, o Options) ([]tracefs.Definition, error) {
	parsed, err := probespec.Parse(spec)
	if err != nil {
		return nil, err
	}
	found, err := locate.Find(binary, 0)
	if err != nil {
		return nil, err
	}
	b, err := compile.Open(found.File, found.Path, compile.OpenOptions{Name: binary, DebugDirs: o.DebugDirs})
	if err != nil {
		return nil, err
	}
	defer b.Close()
	probes, err := b.Compile(parsed, compile.Options{Exact: o.Exact, NoInlines: o.NoInlines, MaxProbes: o.MaxProbes, Tracefs: true})
	if err != nil {
		return nil, err
	}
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
