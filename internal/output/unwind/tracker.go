package unwind

import (
	"math"
	"slices"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hotplug"
	"github.com/goprobe/goprobe/internal/monotonic"
)

// maxExited is how many processes are remembered after their exit.
const maxExited = 1 << 13

// tracker knows what each process had mapped at any recent time.
type tracker struct {
	feed   *feed
	probed map[uint64]bool // by inode
	done   sync.WaitGroup

	mu sync.Mutex
	// processes has all records since the last gap in them. Those of earlier
	// are complete up to gapStart.
	processes, earlier map[int]*process
	gapStart, gapEnd   uint64
	// drained is a time before which every record has been read.
	drained uint64
	exited  []int
	files   files
}

func newTracker(o Options) (*tracker, error) {
	feed, err := openFeed(ringBudget, minRing)
	if err != nil {
		return nil, err
	}
	t := &tracker{
		feed: feed, probed: map[uint64]bool{}, processes: map[int]*process{},
		files: files{byKey: map[fileKey]*file{}},
	}
	for _, p := range o.Probes {
		t.probed[p.Binary.Identity.Inode] = true
	}
	if o.PID != 0 {
		t.process(o.PID).wanted = true
		t.scan(o.PID)
	} else {
		t.scanAll()
	}
	t.done.Go(func() {
		for feed.wait() {
			t.mu.Lock()
			t.drain()
			// The CPU's records are missing from before the last look.
			if arrived, _ := feed.renew(); arrived {
				t.restart(t.drained - uint64(2*hotplug.Every))
			}
			t.mu.Unlock()
		}
	})
	return t, nil
}

func (t *tracker) close() error {
	t.feed.stop()
	t.done.Wait()
	t.files.trim(0)
	return t.feed.close()
}

func (t *tracker) process(pid int) *process {
	p := t.processes[pid]
	if p == nil {
		p = &process{pid: pid}
		t.processes[pid] = p
	}
	return p
}

func (t *tracker) scanAll() {
	processes, _ := procfs.AllProcs() // without them, the records must do
	for _, p := range processes {
		t.scan(p.PID)
	}
}

// scan reads what a process mapped before the records began.
func (t *tracker) scan(pid int) {
	listed := listMappings(pid)
	t.drain() // to learn whether the list is of a later program
	p := t.process(pid)
	p.adopt(listed)
	t.openIfWanted(p, p.mappings...)
}

// openIfWanted opens the files of a process that may have samples, as soon as
// these new mappings or earlier ones show that. Other files are left alone,
// since holding one keeps its file system from being unmounted.
func (t *tracker) openIfWanted(p *process, added ...*mapping) {
	if !p.wanted && slices.ContainsFunc(added, func(m *mapping) bool { return m.id.inode != 0 && t.probed[m.id.inode] }) {
		p.wanted, added = true, p.at(math.MaxUint64-1)
	}
	if p.wanted && len(t.files.all) < maxFiles {
		for _, m := range added {
			t.openLocked(m, p)
		}
	}
}

func (t *tracker) drain() {
	t.drained = monotonic.Now()
	records, lostAfter := t.feed.read()
	for _, r := range records {
		t.apply(r)
	}
	if lostAfter != 0 {
		t.restart(lostAfter)
	}
}

// restart sets the history aside, because records after a time were lost.
func (t *tracker) restart(lostAfter uint64) {
	t.earlier, t.processes, t.exited = t.processes, map[int]*process{}, nil
	t.gapStart, t.gapEnd = lostAfter, monotonic.Now()
}

func (t *tracker) apply(r record) {
	switch p := t.process(r.pid); r.kind {
	case unix.PERF_RECORD_MMAP2:
		p.addMapping(r.mapping)
		t.openIfWanted(p, r.mapping)
	case unix.PERF_RECORD_FORK:
		parent := t.process(r.parent)
		p.addBirth(birth{time: r.time, parent: parent})
		p.wanted = parent.wanted
	case unix.PERF_RECORD_COMM:
		p.addBirth(birth{time: r.time})
		p.wanted = false
	case unix.PERF_RECORD_EXIT:
		if t.exited = append(t.exited, r.pid); len(t.exited) > maxExited {
			t.forget(t.exited[0])
			t.exited = t.exited[1:]
		}
	}
}

// forget drops a pid that exited long ago, or only its past if it is in use again.
func (t *tracker) forget(pid int) {
	p := t.processes[pid]
	if p == nil {
		return
	}
	if unix.Kill(pid, 0) == unix.ESRCH && !slices.Contains(t.exited[1:], pid) {
		delete(t.processes, pid)
	} else if b, ok := p.birthAt(math.MaxUint64); ok {
		// Children still refer to the old history, so it is copied.
		t.processes[pid] = &process{
			pid: pid, births: []birth{b}, scanned: true, wanted: p.wanted,
			mappings: slices.DeleteFunc(slices.Clone(p.mappings), func(m *mapping) bool { return m.time < b.time }),
		}
	}
}

// mappings returns those of a process at a time, newest first.
func (t *tracker) mappings(pid int, time uint64) []*mapping {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.files.trim(maxFiles)
	if time >= t.drained {
		t.drain()
	}
	if pid <= 0 {
		return nil // it is outside this pid namespace
	}
	if time < t.gapEnd {
		if p := t.earlier[pid]; p != nil && time <= t.gapStart {
			return p.at(time)
		}
		return nil
	}
	p := t.process(pid)
	p.wanted = true
	if origin := p.origin(time); origin != nil && !origin.scanned {
		t.scan(origin.pid)
		p.until = 0
	}
	return p.at(time)
}

// open returns the file of one of a process's mappings, or nil.
func (t *tracker) open(m *mapping, pid int) *file {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.openLocked(m, t.process(pid))
}

func (t *tracker) openLocked(m *mapping, p *process) *file {
	if !m.tried || m.file != nil && m.file.closed {
		m.tried, m.file = true, t.files.open(m, p.lineage(m.seen))
	}
	return m.file
}
