package stream

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxCounters bounds the work done at every context switch of the machine.
const maxCounters = 8

// Counter is a perf counter to read at each hit.
type Counter struct {
	// Name is as the user wrote it, with any modifier.
	Name string
	attr unix.PerfEventAttr
}

func software(config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: config}
}

func hardware(config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{Type: unix.PERF_TYPE_HARDWARE, Config: config}
}

// counterEvents has perf's names. A thread's share of a CPU's clock is its
// task clock.
var counterEvents = map[string]unix.PerfEventAttr{
	"task-clock":          software(unix.PERF_COUNT_SW_CPU_CLOCK),
	"cpu-clock":           software(unix.PERF_COUNT_SW_CPU_CLOCK),
	"page-faults":         software(unix.PERF_COUNT_SW_PAGE_FAULTS),
	"faults":              software(unix.PERF_COUNT_SW_PAGE_FAULTS),
	"minor-faults":        software(unix.PERF_COUNT_SW_PAGE_FAULTS_MIN),
	"major-faults":        software(unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ),
	"context-switches":    software(unix.PERF_COUNT_SW_CONTEXT_SWITCHES),
	"cs":                  software(unix.PERF_COUNT_SW_CONTEXT_SWITCHES),
	"cpu-migrations":      software(unix.PERF_COUNT_SW_CPU_MIGRATIONS),
	"migrations":          software(unix.PERF_COUNT_SW_CPU_MIGRATIONS),
	"cycles":              hardware(unix.PERF_COUNT_HW_CPU_CYCLES),
	"cpu-cycles":          hardware(unix.PERF_COUNT_HW_CPU_CYCLES),
	"ref-cycles":          hardware(unix.PERF_COUNT_HW_REF_CPU_CYCLES),
	"instructions":        hardware(unix.PERF_COUNT_HW_INSTRUCTIONS),
	"cache-references":    hardware(unix.PERF_COUNT_HW_CACHE_REFERENCES),
	"cache-misses":        hardware(unix.PERF_COUNT_HW_CACHE_MISSES),
	"branches":            hardware(unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
	"branch-instructions": hardware(unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
	"branch-misses":       hardware(unix.PERF_COUNT_HW_BRANCH_MISSES),
}

// ParseCounters reads names such as "page-faults" and "cycles:u".
func ParseCounters(names []string) ([]Counter, error) {
	if len(names) > maxCounters {
		return nil, fmt.Errorf("%d counters are more than the %d that a stream reads", len(names), maxCounters)
	}
	var counters []Counter
	for _, name := range names {
		counter, err := parseCounter(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if slices.Contains(counters, counter) {
			return nil, fmt.Errorf("counter %s is named twice", counter.Name)
		}
		counters = append(counters, counter)
	}
	return counters, nil
}

func parseCounter(name string) (Counter, error) {
	event, modifier, _ := strings.Cut(name, ":")
	attr, known := counterEvents[event]
	switch {
	case !known:
		return Counter{}, fmt.Errorf("unknown counter %q\nthe counters are %s", event, strings.Join(slices.Sorted(maps.Keys(counterEvents)), ", "))
	case modifier == "" || modifier == "uk" || modifier == "ku":
	case modifier != "u" && modifier != "k":
		return Counter{}, fmt.Errorf("counter %q: the modifiers are :u and :k", name)
	case attr == counterEvents["task-clock"]:
		return Counter{}, fmt.Errorf("counter %q: the kernel's clocks do not tell user time from kernel time\nuse %s, or cycles:%s", name, event, modifier)
	case modifier == "u":
		attr.Bits = unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	default:
		attr.Bits = unix.PerfBitExcludeUser | unix.PerfBitExcludeHv
	}
	return Counter{Name: name, attr: attr}, nil
}

func (c Counter) explain(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("counter %s is not available on this machine\nvirtual machines often have no hardware counters; task-clock and page-faults work everywhere", c.Name)
	}
	return fmt.Errorf("counter %s: %w", c.Name, err)
}
