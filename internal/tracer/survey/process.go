package survey

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

// process is one that was running a moment ago. What cannot be read of it, as
// it is gone or another user's, is taken to be empty.
type process struct {
	procfs.Proc
	maps func() []*procfs.ProcMap
}

func newProcess(proc procfs.Proc) *process {
	return &process{proc, sync.OnceValue(func() []*procfs.ProcMap {
		maps, _ := proc.ProcMaps()
		return maps
	})}
}

// list finds the processes that the scope concerns.
func (s *Survey) list() {
	var all []*process
	if !s.scope.Launched || s.scope.Follow {
		procs, _ := procfs.AllProcs()
		for _, proc := range procs {
			if proc.PID != os.Getpid() {
				all = append(all, newProcess(proc))
			}
		}
	}
	if s.traced, s.exposed = all, all; s.scope.PID == 0 {
		return
	}
	s.traced = nil
	if proc, err := procfs.NewProc(s.scope.PID); err == nil {
		s.traced = []*process{newProcess(proc)}
	}
	if !s.scope.Launched {
		s.children = descendants(s.scope.PID, all)
	}
	if s.scope.Follow {
		s.traced, s.children = append(s.traced, s.children...), nil
	} else {
		s.exposed = s.traced
	}
}

func descendants(pid int, all []*process) []*process {
	children := map[int][]*process{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && p.PID != pid {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

func (p *process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID, name) }

// status returns a field of the status file that procfs leaves out.
func (p *process) status(field string) string {
	text, _ := os.ReadFile(p.path("status"))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func nameOf(m *procfs.ProcMap) (path string, deleted bool) {
	return strings.CutSuffix(m.Pathname, " (deleted)")
}

// isMapped reports whether a mapping is of f. On overlayfs and btrfs the device
// in a mapping is not the one that stat gives.
func (f *file) isMapped(m *procfs.ProcMap) bool {
	path, _ := nameOf(m)
	return m.Inode == f.Identity.Inode && (m.Dev == f.Identity.Device || filepath.Base(path) == filepath.Base(f.Path))
}

// bias returns what the process adds to f's addresses, if it has loaded f.
// Segments may share a page of the file, so it is what most mappings agree on.
func (p *process) bias(f *file) (bias uint64, loaded bool) {
	votes, most := map[uint64]int{}, 0
	for _, m := range p.maps() {
		if !m.Perms.Private || !f.isMapped(m) {
			continue
		}
		for _, segment := range f.segments() {
			if offset := uint64(m.Offset); pageOf(segment.Off) <= offset && offset < segment.Off+segment.Filesz {
				candidate := uint64(m.StartAddr) - offset + segment.Off - segment.Vaddr
				if votes[candidate]++; votes[candidate] > most {
					bias, most = candidate, votes[candidate]
				}
			}
		}
	}
	// A file that is only being read has one mapping.
	return bias, most >= min(2, len(f.segments()))
}

func pageOf(offset uint64) uint64 { return offset &^ uint64(os.Getpagesize()-1) }

// mappingAt returns nil for an address that is not mapped.
func (p *process) mappingAt(addr uint64) *procfs.ProcMap {
	maps := p.maps()
	i, _ := slices.BinarySearchFunc(maps, addr, func(m *procfs.ProcMap, addr uint64) int {
		if uint64(m.EndAddr) <= addr {
			return -1
		}
		return 1
	})
	if i == len(maps) || uint64(maps[i].StartAddr) > addr {
		return nil
	}
	return maps[i]
}
