package survey

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
)

// clash is what a breakpoint and a probe at one address do. Each takes the
// other's trap for the instruction, or removes it.
const clash = "at one address they undo each other, so that hits or stops are missed, or the program dies of SIGTRAP"

func (p *process) debugger() (pid string, debugged bool) {
	pid = p.status("TracerPid")
	return pid, pid != "" && pid != "0"
}

// checkDebuggers warns even if no breakpoint is seen, as gdb takes them out
// whenever it waits for a command.
func (s *Survey) checkDebuggers(f *file) {
	for _, p := range f.running(s.exposed, nil) {
		debugger, ok := p.debugger()
		if !ok || s.scope.Launched && p.PID == s.scope.PID {
			continue
		}
		s.debugged = s.debugged || p.PID == s.scope.PID
		if taken := p.breakpoints(f); len(taken) > 0 {
			s.warnf("process %d has a debugger (process %s), and a breakpoint where %s goes: %s", p.PID, debugger, events(taken), clash)
		} else {
			s.warnf("process %d has a debugger (process %s); keep its breakpoints off the probes in %s: %s", p.PID, debugger, filepath.Base(f.Path), clash)
		}
	}
}

// breakpoints returns the sites at which the process's code is not the file's.
func (p *process) breakpoints(f *file) []site {
	memory, err := os.Open(p.path("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	bias, _ := p.bias(f)
	differs := func(addr uint64) bool {
		var got [1]byte
		_, err := memory.ReadAt(got[:], int64(bias+addr))
		return err == nil && !bytes.Equal(got[:], f.elf.Data(addr, 1))
	}
	return f.where(func(at site) bool { return slices.ContainsFunc(at.addresses(), differs) })
}

// addresses returns every instruction that a site may probe.
func (s site) addresses() []uint64 {
	all := []uint64{s.Addr}
	if s.Call != nil {
		all = append(all, s.Call.Entry.Addr)
		for _, step := range s.Call.Steps {
			all = append(all, step.Addr)
		}
	}
	return all
}

// Watch warns once of a debugger that has come to the process in scope since Check.
func (s *Survey) Watch() {
	if s.debugged || s.scope.PID == 0 || s.scope.Launched {
		return
	}
	p := process{Proc: procfs.Proc{PID: s.scope.PID}}
	if debugger, ok := p.debugger(); ok {
		s.debugged = true
		s.warnf("a debugger (process %s) has attached to process %d; keep its breakpoints off the probes: %s", debugger, p.PID, clash)
	}
}
