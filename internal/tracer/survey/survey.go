// Package survey looks at the running processes for reasons why probes would
// harm one, or miss its hits. What a file alone shows is for the compiler to find.
package survey

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/ir"
)

// Scope says which processes are traced. The zero value is all.
type Scope struct {
	PID int
	// Launched means that PID is a command, held before its first instruction.
	Launched, Follow bool
}

// Survey is the probed files and the processes that they concern.
type Survey struct {
	scope Scope
	warn  func(string)
	files []*file
	// traced are the processes in scope, and exposed those that take the traps.
	// children are descendants that are not followed.
	traced, exposed, children []*process
	debugged                  bool
}

// file is a probed file, with the sites of all its probes.
type file struct {
	ir.Binary
	handle *os.File
	elf    *elfsym.File
	sites  []site
}

type site struct {
	*ir.Site
	event string
}

// New starts a survey, which the caller closes.
func New(warn func(string)) *Survey { return &Survey{warn: warn} }

// Add includes a probe, which was compiled from handle.
func (s *Survey) Add(handle *os.File, p *ir.Probe) error {
	i := slices.IndexFunc(s.files, func(f *file) bool { return f.handle == handle })
	if i < 0 {
		contents, err := elfsym.NewFile(handle)
		if err != nil {
			return fmt.Errorf("%s: %w", p.Binary.Path, err)
		}
		i, s.files = len(s.files), append(s.files, &file{Binary: p.Binary, handle: handle, elf: contents})
	}
	for j := range p.Sites {
		if at := &p.Sites[j]; at.Elsewhere == nil && at.Stage != ir.Start {
			s.files[i].sites = append(s.files[i].sites, site{at, p.Name()})
		}
	}
	return nil
}

// Close releases what was read of the files.
func (s *Survey) Close() {
	for _, f := range s.files {
		f.elf.Close()
	}
	s.files = nil
}

// Check warns of hits that would be missed, and fails if the probes would harm
// a process. It comes before they go in.
func (s *Survey) Check(scope Scope) error {
	s.scope = scope
	s.list()
	for _, f := range s.files {
		for _, check := range []func(*file) error{s.checkSeccomp, s.checkShadowStack} {
			if err := check(f); err != nil {
				return err
			}
		}
		s.checkOtherVersions(f)
		s.checkNeighbours(f)
		s.checkMovedCode(f)
		s.checkWorkers(f)
		s.checkDebuggers(f)
		s.checkSemaphores(f)
	}
	return nil
}

func (s *Survey) warnf(format string, args ...any) { s.warn(fmt.Sprintf(format, args...)) }

// where returns the sites that a test accepts.
func (f *file) where(accept func(site) bool) []site {
	return slices.DeleteFunc(slices.Clone(f.sites), func(s site) bool { return !accept(s) })
}

// running returns the processes that run f and that a test accepts.
func (f *file) running(among []*process, accept func(*process) bool) []*process {
	return slices.DeleteFunc(slices.Clone(among), func(p *process) bool {
		_, loaded := p.bias(f)
		return !loaded || accept != nil && !accept(p)
	})
}

// events names the first few events of some sites.
func events(sites []site) string {
	var names []string
	for _, s := range sites {
		names = append(names, s.event)
	}
	return few(slices.Compact(names))
}

// pids names the first few of some processes.
func pids(all []*process) string {
	var names []string
	for _, p := range all {
		names = append(names, fmt.Sprint(p.PID))
	}
	if len(all) == 1 {
		return "process " + names[0]
	}
	return "processes " + few(names)
}

func few(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
