// Package preempt keeps a thread on each CPU that displaces whatever runs there
// when a BPF program rings that CPU's bell. The kernel then saves the displaced
// thread's vector registers, where the program can read them.
package preempt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hotplug"
)

// Crew is the threads of one process. Several may wait on the same bells.
type Crew struct {
	// NotRealTime is why the threads lack real-time priority, if they do.
	NotRealTime error
	// Barred are the online CPUs that this process may not run on.
	Barred []int

	bells []*ebpf.Map
	// stop is an eventfd that is written once.
	stop    int
	tids    map[int]int
	cpus    hotplug.Watch
	running sync.WaitGroup
}

// Start takes over the bells, one for each possible CPU. The caller closes the
// crew even if this fails.
func Start(bells []*ebpf.Map) (c *Crew, err error) {
	c = &Crew{bells: bells, tids: map[int]int{}}
	if c.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return c, err
	}
	return c, c.Renew()
}

// Renew serves the CPUs that have come online.
func (c *Crew) Renew() error { return c.cpus.Renew(len(c.bells), c.serve) }

func (c *Crew) serve(cpu int) error {
	if !hotplug.IsOnline(cpu) {
		return unix.ENODEV
	}
	tid := c.thread(cpu, c.bells[cpu].FD())
	var only unix.CPUSet
	only.Set(cpu)
	switch err := unix.SchedSetaffinity(tid, &only); {
	case errors.Is(err, unix.EINVAL):
		c.Barred = append(c.Barred, cpu)
	case err != nil:
		return fmt.Errorf("put a thread on CPU %d: %w", cpu, err)
	default:
		c.NotRealTime = hurry(tid)
	}
	return nil
}

// thread returns the id of a CPU's thread, which it starts if there is none.
func (c *Crew) thread(cpu, bell int) int {
	if c.tids[cpu] == 0 {
		started := make(chan int)
		c.running.Go(func() { wait(bell, c.stop, started) })
		c.tids[cpu] = <-started
	}
	return c.tids[cpu]
}

// wait asks for no event of the bell, so each ring wakes the thread, which finds
// nothing to report and sleeps again within the one system call. Go's runtime,
// whose locks are not made for real-time threads, takes no part.
func wait(bell, stop int, started chan<- int) {
	runtime.LockOSThread() // the thread ends with the goroutine
	if unix.Gettid() == unix.Getpid() {
		// The main thread cannot end, and stands for the process. Hold it, so that another is chosen.
		defer runtime.UnlockOSThread()
		var other sync.WaitGroup
		other.Go(func() { wait(bell, stop, started) })
		other.Wait()
		return
	}
	started <- unix.Gettid()
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(bell)}, {Fd: int32(stop), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// hurry gives a thread the highest priority that it may have, so that it
// displaces a real-time program too. It fails if that is not a real-time one.
func hurry(tid int) (err error) {
	const highest, leastNice, shortestSlice = 99, -20, 100 * time.Microsecond
	var allowed unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_RTPRIO, &allowed) // fails only for a bad resource
	for _, priority := range []uint64{highest, min(max(allowed.Cur, 1), highest)} {
		if err = unix.SchedSetAttr(tid, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: uint32(priority)}, 0); err == nil {
			return nil
		}
	}
	// From Linux 6.12, a thread that asks for short slices is run sooner.
	own, _ := unix.Getpriority(unix.PRIO_PROCESS, tid)
	for _, nice := range []int{leastNice, 20 - own} {
		if unix.SchedSetAttr(tid, &unix.SchedAttr{Nice: int32(nice), Runtime: uint64(shortestSlice)}, 0) == nil {
			break
		}
	}
	return err
}

// TryRealTime fails if a crew would lack real-time priority.
func TryRealTime() error {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return err
	}
	c := &Crew{stop: stop, tids: map[int]int{}}
	defer c.Close()
	return hurry(c.thread(0, -1))
}

// Close ends the threads.
func (c *Crew) Close() {
	for _, tid := range c.tids {
		_ = unix.SchedSetAttr(tid, &unix.SchedAttr{}, 0) // it ends all the same
	}
	if c.stop >= 0 {
		_, _ = unix.Write(c.stop, binary.NativeEndian.AppendUint64(nil, 1)) // a first write cannot fail
		c.running.Wait()
		unix.Close(c.stop)
	}
	for _, bell := range c.bells {
		bell.Close()
	}
}
