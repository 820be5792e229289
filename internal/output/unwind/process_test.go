package unwind

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"
)

func mapped(time uint64, pid int, start uint64, path string) record {
	return record{
		kind: unix.PERF_RECORD_MMAP2, time: time, pid: pid,
		mapping: &mapping{start: start, end: start + 0x1000, path: path, time: time},
	}
}

func pathAt(p *process, time, addr uint64) string {
	if m := find(p.at(time), addr); m != nil {
		return m.path
	}
	return ""
}

func TestHistoryIsTheSameInAnyOrderOfArrival(t *testing.T) {
	records := []record{
		mapped(10, 1, 0x1000, "parent"),
		{kind: unix.PERF_RECORD_FORK, time: 20, pid: 2, parent: 1},
		mapped(30, 1, 0x2000, "after the fork"),
		mapped(40, 2, 0x3000, "plugin"),
		mapped(50, 2, 0x3000, "next plugin"),
		{kind: unix.PERF_RECORD_COMM, time: 60, pid: 2},
		mapped(70, 2, 0x2000, "new program"),
		{kind: unix.PERF_RECORD_EXIT, time: 80, pid: 2},
		{kind: unix.PERF_RECORD_FORK, time: 90, pid: 2, parent: 1}, // the pid is used again
	}
	queries := []struct {
		time, addr uint64
		want       string
	}{
		{25, 0x1000, "parent"}, {35, 0x2000, ""}, {35, 0x3000, ""}, {45, 0x3000, "plugin"}, {55, 0x3000, "next plugin"},
		{75, 0x1000, ""}, {75, 0x2000, "new program"}, {95, 0x2000, "after the fork"}, {95, 0x3000, ""},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		tr := &tracker{processes: map[int]*process{}}
		for _, i := range random.Perm(len(records)) {
			tr.apply(records[i])
		}
		for _, i := range random.Perm(len(queries)) {
			q := queries[i]
			if got := pathAt(tr.process(2), q.time, q.addr); got != q.want {
				t.Fatalf("at time %d, %#x is in %q, want %q", q.time, q.addr, got, q.want)
			}
		}
	}
}

func TestLogOfAProcessThatRemapsIsBounded(t *testing.T) {
	p := &process{}
	p.addMapping(mapped(1, 1, 0x1000, "program").mapping)
	const last = 5 * maxMappings
	for time := uint64(2); time <= last; time++ {
		p.addMapping(mapped(time, 1, 0x2000, [...]string{"even", "odd"}[time%2]).mapping)
	}
	if len(p.mappings) > maxMappings || pathAt(p, last, 0x1000) != "program" || pathAt(p, last-1, 0x2000) != "odd" {
		t.Errorf("%d mappings, with %q and %q", len(p.mappings), pathAt(p, last, 0x1000), pathAt(p, last-1, 0x2000))
	}
	if got := pathAt(p, 3, 0x2000); got != "" {
		t.Errorf("a forgotten time gives %q", got)
	}
}
