package bpfgen

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hit"
)

// The names by which programs refer to maps.
const (
	// EventsMap is the perf event array: Config.Rows rows for readers, then
	// one for each counter. It is the one map that Object.Maps leaves out.
	EventsMap  = "gp_events"
	ControlMap = "gp_control"
	BacklogMap = "gp_backlog"
	// ScopeMap holds the pids that are traced (u32 to u32).
	ScopeMap = "gp_scope"
	// CgroupMap holds the descriptor of a cgroup v2 directory at key 0.
	CgroupMap  = "gp_cgroup"
	SummaryMap = "gp_summary"
	// CallsMap holds the calls that wait for their returns; see Waiting.
	CallsMap = "gp_calls"
	// SparesMap queues the free scratch slots; Object.Spares fills it.
	SparesMap = "gp_spares"

	pointsMap  = "gp_points"
	scratchMap = "gp_scratch"
	touchMap   = "gp_touch"
	stepsMap   = "gp_steps"
	zeroMap    = "gp_zero"
	threadsMap = "gp_threads"
	cpusMap    = "gp_cpus"
)

// Bounds on the state kept in the kernel.
const (
	// MaxFollowed is how many live processes --follow keeps track of.
	MaxFollowed = 32768
	maxThreads  = 65536
	// callsMemory and summaryMemory bound the maps whose values vary in size.
	callsMemory   = 24 << 20
	summaryMemory = 24 << 20
	maxKeys       = 65536
	// hashOverhead is what the kernel adds to each element of a hash.
	hashOverhead = 56
	sparesMemory = 1 << 20
)

// An element of pointsMap.
const (
	pointAddrAt = 0
	pointCallAt = 8
	// pointStartAt holds, for an entry, the hit.Call's Start.
	pointStartAt = 12
	pointSize    = 16
)

func (c *Config) maps(points []point, programs []Program) []*ebpf.MapSpec {
	specs := []*ebpf.MapSpec{
		{Name: ControlMap, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(unsafe.Sizeof(Control{})), MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE},
		array(scratchMap, c.scratchSize()-c.slotStart(), c.CPUs+c.spares()),
		{Name: SparesMap, Type: ebpf.Queue, ValueSize: 4, MaxEntries: uint32(c.spares())},
		pointTable(points),
		meterMap(),
	}
	if slices.ContainsFunc(programs, func(p Program) bool { return p.Spec.Flags&unix.BPF_F_SLEEPABLE != 0 }) {
		specs = append(specs, array(touchMap, c.scratchSize()-c.slotStart(), c.CPUs+c.spares()))
	}
	if c.table != nil {
		steps := array(stepsMap, len(c.table.code), 1)
		steps.Contents = []ebpf.MapKV{{Key: uint32(0), Value: c.table.code}}
		specs = append(specs, steps)
	}
	if c.Scope.Follow {
		specs = append(specs, hash(ScopeMap, 4, 4, MaxFollowed))
	} else if c.Scope.Processes {
		specs = append(specs, hash(ScopeMap, 4, 4, 1))
	}
	if c.Scope.CgroupV2 {
		specs = append(specs, &ebpf.MapSpec{Name: CgroupMap, Type: ebpf.CGroupArray, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	}
	if c.WatchSize > 0 {
		specs = append(specs, watchMaps()...)
	}
	if c.Backlog > 0 {
		specs = append(specs, &ebpf.MapSpec{Name: BacklogMap, Type: ebpf.RingBuf, MaxEntries: uint32(c.Backlog)})
	}
	if c.Plan.EntrySize > 0 {
		calls := hash(CallsMap, callKeySize, c.waitingSize(), callsMemory/(callKeySize+c.waitingSize()+hashOverhead))
		calls.Type = ebpf.LRUHash // calls that never return age out
		specs = append(specs, calls)
	}
	if c.Summary {
		specs = append(specs, hash(SummaryMap, c.Plan.KeySize, c.Plan.SumsSize, c.summaryKeys()))
	}
	if size := len(c.Plan.Counters) * hit.CounterSize; size > 0 {
		specs = append(specs, hash(threadsMap, 8, size, maxThreads),
			&ebpf.MapSpec{Name: cpusMap, Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: uint32(cpuReadingsAt + size), MaxEntries: 1})
	}
	if c.Summary || len(c.Plan.Counters) > 0 {
		specs = append(specs, array(zeroMap, max(c.Plan.SumsSize, len(c.Plan.Counters)*hit.CounterSize), 1))
	}
	return specs
}

func (c *Config) spares() int { return min(max(sparesMemory/(c.scratchSize()-c.slotStart()), 64), 512) }

// summaryKeys leaves room, under Delta, for the period that is being read too.
func (c *Config) summaryKeys() int {
	// Each site has a key for calls whose entry was seen, and one for the rest.
	keys := 2 * len(c.Plan.Sites)
	if len(c.Plan.By) > 0 {
		keys = max(keys, min(maxKeys, summaryMemory/(c.Plan.KeySize+c.Plan.SumsSize+hashOverhead)))
	}
	if c.Delta {
		return 2 * keys
	}
	return keys
}

func pointTable(points []point) *ebpf.MapSpec {
	table := array(pointsMap, pointSize, len(points))
	for i, p := range points {
		value := make([]byte, pointSize)
		binary.NativeEndian.PutUint64(value[pointAddrAt:], p.Addr)
		binary.NativeEndian.PutUint32(value[pointCallAt:], uint32(p.call))
		binary.NativeEndian.PutUint32(value[pointStartAt:], uint32(p.site))
		table.Contents = append(table.Contents, ebpf.MapKV{Key: uint32(i), Value: value})
	}
	return table
}

func array(name string, size, entries int) *ebpf.MapSpec {
	return &ebpf.MapSpec{Name: name, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(size), MaxEntries: uint32(entries)}
}

// hash is preallocated, so an update never depends on free memory.
func hash(name string, key, value, entries int) *ebpf.MapSpec {
	return &ebpf.MapSpec{Name: name, Type: ebpf.Hash, KeySize: uint32(key), ValueSize: uint32(value), MaxEntries: uint32(entries)}
}
