package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

// binaryFlags are the flags of every verb that takes a BINARY.
type binaryFlags struct {
	pid       int
	debugDirs []string
}

func (f *binaryFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVarP(&f.pid, "pid", "p", 0, "use the BINARY that process `PID` has mapped")
	cmd.Flags().StringArrayVar(&f.debugDirs, "debug-dir", nil, "look for debug files in `DIR` first (repeatable)")
}

// open finds and opens a BINARY. The caller closes it.
func (f *binaryFlags) open(name string) (*compile.Binary, error) {
	if f.pid < 0 {
		return nil, usageErrorf("-p needs a process id, not %d", f.pid)
	}
	found, err := locate.Find(name, f.pid)
	if err != nil {
		return nil, err
	}
	if found.Warning != "" {
		fmt.Fprintln(os.Stderr, "goprobe: warning:", text.Escape(found.Warning))
	}
	options := compile.OpenOptions{Name: name, DebugDirs: f.debugDirs, Root: found.Root}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		options.Progress = os.Stderr
	}
	return compile.Open(found.File, found.Path, options)
}

// specFlags are the flags of every verb that compiles specs.
type specFlags struct {
	binaryFlags
	exprs   []string
	files   []string
	options compile.Options
	// returns makes every point a return, as timing a call needs.
	returns bool
	// origins is set by compile: the spec of each probe, by the probe's name.
	origins map[string]sourcedSpec
}

func (f *specFlags) register(cmd *cobra.Command) {
	f.binaryFlags.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.exprs, "spec", "e", nil, "a `SPEC` (repeatable)")
	flags.StringArrayVar(&f.files, "file", nil, "read specs from `FILE`, one a line; - is stdin")
	flags.BoolVar(&f.options.Exact, "exact", false, "never move a probe to a cheaper instruction")
	f.registerSiteFlags(cmd)
}

// registerSiteFlags adds the flags that perf probe has too.
func (f *specFlags) registerSiteFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.NoInlines, "no-inlines", false, "leave out inlined copies")
	cmd.Flags().IntVar(&f.options.MaxProbes, "max-probes", compile.DefaultMaxProbes, "refuse a spec with more than `N` sites")
}

// compile compiles BINARY SPEC... and the specs of the flags into probes with
// distinct names, and prints their notes. The caller closes the binary.
func (f *specFlags) compile(cmd *cobra.Command, args []string) (*compile.Binary, []ir.Probe, error) {
	switch {
	case len(args) == 0:
		return nil, nil, usageErrorf("name a BINARY and a SPEC")
	case f.options.MaxProbes < 1:
		return nil, nil, usageErrorf("--max-probes must be at least 1")
	}
	specs, err := f.specs(cmd, args[1:])
	if err != nil {
		return nil, nil, err
	}
	binary, err := f.open(args[0])
	if err != nil {
		return nil, nil, err
	}
	var set probeSet
	for _, s := range specs {
		probes, err := f.compileOne(binary, s.Spec)
		if err == nil {
			err = set.add(s, probes)
		}
		if err != nil {
			binary.Close()
			return nil, nil, s.locate(err)
		}
	}
	f.origins = set.origins
	printNotes(cmd, set.notes)
	return binary, set.probes, nil
}

func (f *specFlags) compileOne(binary *compile.Binary, spec *probespec.Spec) ([]ir.Probe, error) {
	if point := &spec.Point; f.returns {
		if point.Kind != probespec.AtEntry && point.Kind != probespec.AtAddress {
			return nil, spec.Errorf(point.Span, "only a whole call has a latency").Hint("name a function, with no offset or line")
		}
		point.Return = true
	}
	return binary.Compile(spec, f.options)
}

// sourcedSpec is a spec and, if it came from a file, its FILE:LINE.
type sourcedSpec struct {
	*probespec.Spec
	origin string
}

// locate starts an error with the spec's origin.
func (s sourcedSpec) locate(err error) error {
	if s.origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.origin, err)
}

func (f *specFlags) specs(cmd *cobra.Command, words []string) ([]sourcedSpec, error) {
	texts := f.exprs
	if len(words) > 0 {
		texts = append([]string{strings.Join(words, " ")}, texts...)
	}
	var specs []sourcedSpec
	for _, text := range texts {
		spec, err := probespec.Parse(text)
		if err != nil {
			return nil, err
		}
		// "f%return $retval" in double quotes leaves only its space behind.
		if strings.HasSuffix(text, " ") || spec.Point.Return && strings.Contains(text, "  ") {
			notef(cmd, "note: %q has a gap; if a $retval or $arg1 was there, the shell swallowed it: use single quotes", text)
		}
		specs = append(specs, sourcedSpec{Spec: spec})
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

func readSpecFile(r io.Reader, name string) ([]sourcedSpec, error) {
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
	specs := make([]sourcedSpec, len(lines))
	for i, line := range lines {
		specs[i] = sourcedSpec{line.Spec, fmt.Sprintf("%s:%d", name, line.Number)}
	}
	return specs, err
}
