package survey

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
)

func (f *file) segments() []*elf.Prog {
	return slices.DeleteFunc(slices.Clone(f.elf.ELF.Progs), func(p *elf.Prog) bool { return p.Type != elf.PT_LOAD })
}

// misledSemaphores returns the sites whose semaphore the kernel raises in the
// wrong place while a process loads f. It takes the first writable mapping of that
// page of the file, and lld and mold start the data on the page where RELRO ends.
// Once RELRO is read-only, the kernel finds the right one.
func (f *file) misledSemaphores() []site {
	segments := f.segments()
	return f.where(func(s site) bool {
		i := slices.IndexFunc(segments, func(p *elf.Prog) bool {
			return p.Flags&elf.PF_W != 0 && p.Filesz > 0 && pageOf(p.Off) <= s.Semaphore && pageOf(s.Semaphore) < p.Off+p.Filesz
		})
		return s.Semaphore != 0 && i >= 0 && s.Semaphore-segments[i].Off >= segments[i].Filesz
	})
}

// held returns the command, if f is its program.
func (s *Survey) held(f *file) *process {
	if found := f.running(s.traced, nil); s.scope.Launched && len(found) > 0 {
		return found[0]
	}
	return nil
}

func (s *Survey) checkSemaphores(f *file) {
	sites := f.misledSemaphores()
	loadsLater := s.scope.PID == 0 || s.scope.Follow || s.scope.Launched && s.held(f) == nil
	if len(sites) > 0 && loadsLater {
		s.warnf("the kernel cannot raise the semaphore of %s in a process that loads the file from now on, as its page is mapped twice; "+
			"trace a process that already runs, or link with -Wl,-z,separate-loadable-segments", events(sites))
	}
}

// RaiseSemaphores does for a held command what the kernel has just done in the
// wrong place. The kernel lowers the right one when the probes go.
func (s *Survey) RaiseSemaphores() error {
	for _, f := range s.files {
		p := s.held(f)
		if p == nil {
			continue
		}
		// The kernel counts once for each probed address.
		counts, seen := map[uint64]uint16{}, map[uint64]bool{}
		for _, at := range f.misledSemaphores() {
			if !seen[at.Addr] {
				seen[at.Addr] = true
				counts[at.Semaphore]++
			}
		}
		bias, _ := p.bias(f)
		for offset, n := range counts {
			addr, _ := f.elf.Addr(offset) // it was made from one
			if err := p.raise(bias+addr, n); err != nil {
				return fmt.Errorf("raise a semaphore in the command: %w", err)
			}
		}
	}
	return nil
}

// raise sets a semaphore, unless the kernel has.
func (p *process) raise(addr uint64, n uint16) error {
	memory, err := os.OpenFile(p.path("mem"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	var value [2]byte
	if _, err := memory.ReadAt(value[:], int64(addr)); err != nil || value != [2]byte{} {
		return err
	}
	_, err = memory.WriteAt([]byte{byte(n), byte(n >> 8)}, int64(addr))
	return err
}
