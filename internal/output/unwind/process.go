package unwind

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/monotonic"
)

// maxMappings is how many a process may gather before superseded ones are dropped.
const maxMappings = 4096

// mapping is an executable range of a process.
type mapping struct {
	start, end, offset uint64
	id                 fileID
	path               string
	// time is when it was made, or 0 if that was before tracking began. seen
	// is a time at which it existed.
	time, seen uint64

	file  *file
	tried bool
}

func isFile(path string) bool { return strings.HasPrefix(path, "/") && path != "//anon" }

// find returns the first of mappings that holds addr, or nil.
func find(mappings []*mapping, addr uint64) *mapping {
	for _, m := range mappings {
		if addr >= m.start && addr < m.end {
			return m
		}
	}
	return nil
}

// birth is the start of an address space: a copy of parent's, or with no parent
// an empty one, after an exec.
type birth struct {
	time   uint64
	parent *process
}

// process is the history of one pid. Records from different CPUs arrive out of
// order and a sample may be older than any of them, so it is a log that is read
// as of a time, not a current state.
type process struct {
	pid      int
	births   []birth    // by time
	mappings []*mapping // by time
	// scanned is set once /proc was asked for what came before the records.
	scanned bool
	// wanted is set if the process may have samples.
	wanted bool
	// forgotten is the time before which some mappings were dropped.
	forgotten uint64

	view        []*mapping
	from, until uint64 // when view holds
}

func (p *process) addBirth(b birth) {
	p.births = insertByTime(p.births, b, func(b birth) uint64 { return b.time })
	p.until = 0
}

func (p *process) addMapping(m *mapping) {
	p.mappings = insertByTime(p.mappings, m, func(m *mapping) uint64 { return m.time })
	p.until = 0
	if len(p.mappings)%maxMappings == 0 {
		p.dropSuperseded()
	}
}

func insertByTime[T any](list []T, item T, timeOf func(T) uint64) []T {
	i := len(list)
	for i > 0 && timeOf(list[i-1]) > timeOf(item) {
		i--
	}
	return slices.Insert(list, i, item)
}

// dropSuperseded bounds the log of a process that maps code over and over. It
// leaves the newer half alone, for the samples that are still on their way.
func (p *process) dropSuperseded() {
	older := p.mappings[:len(p.mappings)/2]
	latest := map[[2]uint64]*mapping{}
	for _, m := range older {
		latest[[2]uint64{m.start, m.end}] = m
	}
	if len(latest) == len(older) {
		return
	}
	p.forgotten = older[len(older)-1].time
	p.mappings = slices.DeleteFunc(p.mappings, func(m *mapping) bool {
		return m.time < p.forgotten && latest[[2]uint64{m.start, m.end}] != m
	})
}

// birthAt returns the start of the address space that the pid had at a time.
func (p *process) birthAt(time uint64) (birth, bool) {
	for _, b := range slices.Backward(p.births) {
		if b.time <= time {
			return b, true
		}
	}
	return birth{}, false
}

// origin returns the ancestor whose mappings at a time began before the
// records, or nil if the records tell all.
func (p *process) origin(time uint64) *process {
	for p != nil {
		b, ok := p.birthAt(time)
		if !ok {
			break
		}
		p, time = b.parent, b.time-1
	}
	return p
}

// at returns the mappings at a time, newest first. The kernel reports no
// munmap, but nothing runs at an address until it is mapped again.
func (p *process) at(time uint64) []*mapping {
	if time >= p.from && time < p.until {
		return p.view
	}
	if time < p.forgotten {
		return nil
	}
	b, _ := p.birthAt(time)
	p.view, p.from, p.until = nil, b.time, math.MaxUint64
	for _, later := range p.births {
		if later.time > time {
			p.until = min(p.until, later.time)
		}
	}
	for _, m := range slices.Backward(p.mappings) {
		if m.time > time {
			p.until = min(p.until, m.time)
		} else if m.time >= b.time {
			p.view, p.from = append(p.view, m), max(p.from, m.time)
		}
	}
	if b.parent != nil {
		p.view = append(p.view, b.parent.at(b.time-1)...)
	}
	return p.view
}

// adopt adds what /proc listed, but for what may be newer than the first record.
func (p *process) adopt(listed []*mapping) {
	p.scanned = true
	if len(p.births) > 0 {
		return
	}
	listed = slices.DeleteFunc(listed, func(m *mapping) bool {
		return slices.ContainsFunc(p.mappings, func(r *mapping) bool { return r.start < m.end && m.start < r.end })
	})
	p.mappings, p.until = append(listed, p.mappings...), 0
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// listMappings returns the executable ranges of a process, or none if it is gone.
func listMappings(pid int) []*mapping {
	seen := monotonic.Now()
	ranges, _, _ := locate.Ranges(pid)
	var mappings []*mapping
	for _, r := range ranges {
		mappings = append(mappings, &mapping{
			start: r.Start, end: r.End, offset: r.Offset, id: fileID{device: r.Device, inode: r.Inode}, path: r.Path, seen: seen,
		})
	}
	return mappings
}

// lineage returns the process's pid, then those of the ancestors that forked it.
func (p *process) lineage(time uint64) []int {
	pids := []int{p.pid}
	for {
		b, ok := p.birthAt(time)
		if !ok {
			return pids
		}
		if time = b.time - 1; b.parent != nil {
			p = b.parent
			pids = append(pids, p.pid)
		}
	}
}
