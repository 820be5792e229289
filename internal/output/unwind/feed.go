package unwind

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hotplug"
	"github.com/goprobe/goprobe/perfarray"
)

const (
	// ringBudget is shared among the CPUs. An exec takes about a kilobyte.
	ringBudget = 8 << 20
	minRing    = 256 << 10
	// maxRecord is the size of a mapping's record with the longest path.
	maxRecord = unix.PathMax + 128
)

// record is a change to a process's address space.
type record struct {
	kind        uint32
	time        uint64
	pid, parent int
	mapping     *mapping
}

// feed is the kernel's reports of mappings, forks, execs and exits, from a dummy
// perf event on each CPU.
type feed struct {
	// stopper is the descriptor that ends wait.
	stopper int
	// polled and rings are by CPU. An offline one has a negative descriptor.
	polled   []unix.PollFd
	rings    []*perfarray.Ring
	cpus     hotplug.Watch
	ringSize int
}

// openFeed gives each CPU its share of budget bytes, and at least least.
func openFeed(budget, least int) (*feed, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := &feed{stopper: stop, rings: make([]*perfarray.Ring, cpus), polled: slices.Repeat([]unix.PollFd{{Fd: -1}}, cpus)}
	f.polled = append(f.polled, unix.PollFd{Fd: int32(stop), Events: unix.POLLIN})
	f.ringSize = max(least, budget>>bits.Len(uint(hotplug.Online(cpus)-1)))
	if _, err := f.renew(); err != nil {
		return nil, errors.Join(fmt.Errorf("follow the mappings of processes, for stacks: %w", err), f.close())
	}
	return f, nil
}

// renew gives a ring to each CPU that has come online, and reports whether any has.
func (f *feed) renew() (arrived bool, err error) {
	err = f.cpus.Renew(len(f.rings), func(cpu int) error {
		err := f.add(cpu)
		arrived = arrived || !errors.Is(err, unix.ENODEV)
		return err
	})
	return arrived, err
}

func (f *feed) add(cpu int) error {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Sample_type: unix.PERF_SAMPLE_TIME, Clockid: unix.CLOCK_MONOTONIC,
		Bits: unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitUseClockID | unix.PerfBitWatermark,
		Wakeup: 1, // a file may be within reach only for a moment
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return err
	}
	ring, err := perfarray.MapRing(fd, f.ringSize)
	if err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	err = f.drop(cpu)
	f.rings[cpu], f.polled[cpu] = ring, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	return err
}

func (f *feed) drop(cpu int) error {
	if f.rings[cpu] == nil {
		return nil
	}
	return errors.Join(f.rings[cpu].Close(), unix.Close(int(f.polled[cpu].Fd)))
}

// wait blocks until there may be records, or CPUs to renew. It returns false after stop.
func (f *feed) wait() bool {
	_, err := unix.Poll(f.polled, int(hotplug.Every.Milliseconds()))
	return errors.Is(err, unix.EINTR) || err == nil && f.polled[len(f.rings)].Revents == 0
}

func (f *feed) stop() {
	_, _ = unix.Write(f.stopper, binary.NativeEndian.AppendUint64(nil, 1)) // one write cannot overflow it
}

func (f *feed) close() error {
	err := unix.Close(f.stopper)
	for cpu := range f.rings {
		err = errors.Join(err, f.drop(cpu))
	}
	return err
}

// read returns the waiting records in time order. If a ring was full, lostAfter
// is the time from which some may be missing. The kernel's own notice of that
// would come only with the next record.
func (f *feed) read() (records []record, lostAfter uint64) {
	for _, ring := range f.rings {
		if ring == nil {
			continue
		}
		used, last := 0, uint64(0)
		ring.Drain(func(kind uint32, misc uint16, body []byte) {
			used += 8 + len(body)
			last = binary.NativeEndian.Uint64(body[len(body)-8:])
			if r, ok := parseRecord(kind, misc, body, last); ok {
				records = append(records, r)
			}
		})
		if used > f.ringSize-maxRecord && (lostAfter == 0 || last < lostAfter) {
			lostAfter = last
		}
	}
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	return records, lostAfter
}

// parseRecord follows perf_event_open(2). It drops what concerns only a thread,
// or a process outside this pid namespace.
func parseRecord(kind uint32, misc uint16, body []byte, time uint64) (record, bool) {
	u32 := func(at int) uint32 { return binary.NativeEndian.Uint32(body[at:]) }
	u64 := func(at int) uint64 { return binary.NativeEndian.Uint64(body[at:]) }
	r := record{kind: kind, time: time, pid: int(int32(u32(0)))}
	switch kind {
	case unix.PERF_RECORD_MMAP2:
		r.mapping = &mapping{
			start: u64(8), end: u64(8) + u64(16), offset: u64(24),
			id:   fileID{device: unix.Mkdev(u32(32), u32(36)), inode: u64(40)},
			path: unix.ByteSliceToString(body[64:]), time: time, seen: time,
		}
		return r, r.pid > 0
	case unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		r.parent = int(u32(4))
		return r, r.pid > 0 && u32(0) == u32(8)
	case unix.PERF_RECORD_COMM:
		return r, r.pid > 0 && misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0
	default:
		return r, false
	}
}
