package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer"
	"github.com/goprobe/goprobe/probespec"
)

// binaryFlags are the flags of every verb that takes a BINARY.
type binaryFlags struct {
	pid       int
	debugDirs []string
	types     []string
	extent    fetch.Extent
}

func (f *binaryFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVarP(&f.pid, "pid", "p", 0, "use the BINARY that process `PID` has mapped")
	cmd.Flags().StringArrayVar(&f.debugDirs, "debug-dir", nil, "look for debug files in `DIR` first (repeatable)")
	cmd.Flags().StringArrayVar(&f.types, "types", nil, "let casts name the types in the debug info of `FILE` too (repeatable)")
}

func (f *binaryFlags) lookup() (tracer.Lookup, error) {
	lookup := tracer.Lookup{PID: f.pid, DebugDirs: f.debugDirs, Extent: f.extent, Types: f.types}
	if f.pid < 0 {
		return lookup, usageErrorf("-p needs a process id, not %d", f.pid)
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		lookup.Progress = os.Stderr
	}
	return lookup, nil
}

// open finds and opens a BINARY. The caller closes it.
func (f *binaryFlags) open(name string) (*compile.Binary, error) {
	lookup, err := f.lookup()
	if err != nil {
		return nil, err
	}
	return lookup.Open(context.Background(), name, logTo(os.Stderr))
}

// specFlags are the flags of every verb that compiles specs.
type specFlags struct {
	binaryFlags
	exprs   []string
	files   []string
	options compile.Options
	// origins is set by compile: the spec of each probe, by the probe's name.
	origins map[string]tracer.Spec
}

func (f *specFlags) register(cmd *cobra.Command) {
	f.binaryFlags.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.exprs, "spec", "e", nil, "a `SPEC` (repeatable)")
	flags.StringArrayVar(&f.files, "file", nil, "read specs from `FILE`, one a line; - is stdin")
	flags.BoolVar(&f.options.Exact, "exact", false, "never move a probe to a cheaper instruction")
	f.registerSiteFlags(cmd)
}

// registerSiteFlags adds the flags that probe has too.
func (f *specFlags) registerSiteFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&f.options.Returns, "returns", "catch returns by `KIND`, uretprobe or instructions, whatever the program shows")
	cmd.Flags().BoolVar(&f.options.NoInlines, "no-inlines", false, "leave out inlined copies")
	cmd.Flags().IntVar(&f.options.MaxProbes, "max-probes", compile.DefaultMaxProbes, "refuse a spec with more than `N` sites")
}

// source reads BINARY SPEC... and the specs of the flags.
func (f *specFlags) source(cmd *cobra.Command, args []string) (s tracer.Source, err error) {
	switch {
	case len(args) == 0:
		return s, usageErrorf("name a BINARY and a SPEC")
	case f.options.MaxProbes < 1:
		return s, usageErrorf("--max-probes must be at least 1")
	}
	s = tracer.Source{Binary: args[0], Options: f.options}
	s.Process.PID = f.pid
	if s.Specs, err = f.specs(cmd, args[1:]); err != nil {
		return s, err
	}
	s.Lookup, err = f.lookup()
	return s, err
}

// compile compiles the source and prints its notes. The caller closes the binary.
func (f *specFlags) compile(cmd *cobra.Command, args []string) (*compile.Binary, []ir.Probe, error) {
	source, err := f.source(cmd, args)
	if err != nil {
		return nil, nil, err
	}
	compiled, err := source.Compile(cmd.Context(), logTo(cmd.ErrOrStderr()))
	if err != nil {
		return nil, nil, err
	}
	f.origins = compiled.Origins
	return compiled.Binary, compiled.Probes, nil
}

func (f *specFlags) specs(cmd *cobra.Command, words []string) ([]tracer.Spec, error) {
	texts := f.exprs
	if len(words) > 0 {
		texts = append([]string{strings.Join(words, " ")}, texts...)
	}
	var specs []tracer.Spec
	for _, text := range texts {
		spec, err := probespec.Parse(text)
		if err != nil {
			return nil, err
		}
		// "f%return $retval" in double quotes leaves only its space behind.
		if strings.HasSuffix(text, " ") || spec.Point.Return && strings.Contains(text, "  ") {
			notef(cmd, "note: %q has a gap; if a $retval or $arg1 was there, the shell swallowed it: use single quotes", text)
		}
		specs = append(specs, tracer.Spec{Spec: spec})
	}
	for _, name := range f.files {
		more, err := readSpecFile(cmd.InOrStdin(), name)
		if err != nil {
			return nil, err
		}
		specs = append(specs, more...)
	}
	switch {
	case len(specs) > 0:
		return specs, nil
	case len(f.files) > 0:
		return nil, usageErrorf("there is no spec in %s", strings.Join(f.files, " or "))
	default:
		return nil, usageErrorf("name a SPEC after the BINARY, or with -e or --file")
	}
}

func readSpecFile(r io.Reader, name string) ([]tracer.Spec, error) {
	if name == "-" {
		name = "stdin"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		r = file
	}
	lines, err := probespec.ParseFile(name, r)
	specs := make([]tracer.Spec, len(lines))
	for i, line := range lines {
		specs[i] = tracer.Spec{Spec: line.Spec, Origin: fmt.Sprintf("%s:%d", name, line.Number)}
	}
	return specs, err
}
