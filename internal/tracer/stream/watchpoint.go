package stream

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// CheckWatchpoints refuses a machine whose watchpoints could give wrong values.
func CheckWatchpoints() error {
	if runtime.GOARCH != "amd64" {
		return errors.New("watchpoints work only on x86-64: " + runtime.GOARCH + " traps before a write, when the new value cannot be known")
	}
	return nil
}

// OpenWatchpoint returns a disabled perf event for the writes of one thread, and
// of the threads that it goes on to start.
func OpenWatchpoint(tid int, addr uint64, size int, token uint64) (int, error) {
	const (
		onWrite                     = 2 // HW_BREAKPOINT_W
		inheritThread, removeOnExec = unix.CBitFieldMaskBit35, unix.CBitFieldMaskBit36
	)
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Sample: 1, Bp_type: onWrite, Ext1: addr, Ext2: uint64(size), Sig_data: token,
		Bits: unix.PerfBitDisabled | unix.PerfBitInherit | inheritThread | removeOnExec,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	return unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

// Aim is where a watchpoint goes in a process.
type Aim struct {
	Addr, Bias uint64
	// Read returns what is there at this moment.
	Read func() (uint64, error)
}

// watchpoint is a stream's debug register, in every thread of one process.
type watchpoint struct {
	pid, size int
	program   *ebpf.Program
	births    *ebpf.Map
	state     *bpfgen.Watched
	mapping   []byte
	// events are by thread. Those that a thread inherited have none here.
	events map[int]int
	// left is set once the process is known to run another program.
	left bool
	// end disarms, and returns the writes for which the kernel ran no program.
	end func() uint64
}

// Watch is Attach and Start for a request with a WatchSize.
func (s *Stream) Watch(pid int, aim Aim) (err error) {
	s.PID = pid
	s.identifyAs(0)
	w := &watchpoint{pid: pid, size: s.request.WatchSize, program: s.programs[0], births: s.maps[bpfgen.BirthsMap], events: map[int]int{}}
	w.mapping, err = unix.Mmap(s.maps[bpfgen.WatchMap].FD(), 0, int(unsafe.Sizeof(*w.state)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("map the watchpoint's state: %w", err)
	}
	w.state, w.end = (*bpfgen.Watched)(unsafe.Pointer(&w.mapping[0])), sync.OnceValue(w.disarm)
	s.watchpoint = w
	w.state.Addr.Store(aim.Addr)
	w.state.Bias.Store(aim.Bias)
	w.state.Token.Store(rand.Uint64() | 1)
	if err := errors.Join(s.admit(), w.arm()); err != nil {
		return withRemedy(err)
	}
	// From here on each write keeps the value true, and must not be undone.
	before := w.state.Value.Load()
	value, err := aim.Read()
	w.state.Value.CompareAndSwap(before, value)
	s.Start()
	return err
}

// arm gives each thread the watchpoint once. It starts afresh if a thread
// inherited an event in the moment before that had its program.
func (w *watchpoint) arm() error {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); w.disarm() {
		w.state.Spoiled.Store(0)
		threads, err := w.threads()
		for tid := range threads {
			if err == nil {
				err = w.add(tid)
			}
		}
		if err == nil {
			err = w.settle(threads)
		}
		if err != nil || w.state.Spoiled.Load() == 0 {
			return err
		}
	}
	return fmt.Errorf("process %d starts threads too fast for each to be given the watchpoint\nstop it with SIGSTOP, start the watch, and then send SIGCONT", w.pid)
}

// threads lists them, several times over: /proc may skip one when another exits.
func (w *watchpoint) threads() (map[int]procfs.Proc, error) {
	all := map[int]procfs.Proc{}
	for range 3 {
		threads, err := procfs.AllThreads(w.pid)
		if err != nil {
			return nil, fmt.Errorf("process %d has exited", w.pid)
		}
		for _, t := range threads {
			all[t.PID] = t
		}
	}
	return all, nil
}

func (w *watchpoint) add(tid int) error {
	if _, armed := w.events[tid]; armed {
		return nil
	}
	fd, err := OpenWatchpoint(tid, w.state.Addr.Load(), w.size, w.state.Token.Load())
	switch {
	case errors.Is(err, unix.ESRCH):
		return nil
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("thread %d has no free debug register: all four are in use\nend another watch, or delete a debugger's watchpoint", tid)
	case errors.Is(err, unix.ENOENT):
		return errors.New("this kernel has no hardware watchpoints\nit needs CONFIG_HAVE_HW_BREAKPOINT; see 'goprobe doctor'")
	case err != nil:
		return fmt.Errorf("set a watchpoint in thread %d: %w", tid, err)
	}
	w.events[tid] = fd
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, w.program.FD()); err != nil {
		return fmt.Errorf("attach to the watchpoint: %w", err)
	}
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0)
}

// adopt arms the threads that began without the watchpoint, and returns them.
func (w *watchpoint) adopt() (tids []int, err error) {
	for tid := uint32(0); err == nil && w.births.LookupAndDelete(nil, &tid) == nil; {
		tids, err = append(tids, int(tid)), w.add(int(tid))
	}
	return tids, err
}

// settle waits for the threads that were being started as their parents were
// armed. A parent is past that once it sleeps, or has run for a whole tick.
func (w *watchpoint) settle(busy map[int]procfs.Proc) error {
	first := map[int]uint{}
	for deadline := time.Now().Add(time.Second); w.state.Spoiled.Load() == 0; time.Sleep(time.Millisecond) {
		for tid, thread := range busy {
			stat, _ := thread.Stat() // one that is gone has no state
			if _, known := first[tid]; !known {
				first[tid] = stat.UTime + stat.STime
			}
			if stat.State != "R" && stat.State != "D" || stat.UTime+stat.STime >= first[tid]+2 {
				delete(busy, tid)
			}
		}
		born, err := w.adopt()
		if err != nil {
			return err
		}
		process, _ := procfs.NewProc(w.pid) // then its threads are gone too
		for _, tid := range born {
			if thread, err := process.Thread(tid); err == nil {
				busy[tid] = thread
			}
		}
		if len(busy) == 0 || time.Now().After(deadline) {
			break
		}
	}
	// An event that was being inherited may have missed the first order.
	for _, fd := range w.events {
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
			return err
		}
	}
	return nil
}

// supervise reports what takes writes out of sight.
func (w *watchpoint) supervise(warn func(string)) {
	switch {
	case w.left:
	case w.state.Execs.Load() > 0:
		w.left = true
		warn(fmt.Sprintf("process %d went on to run another program, so the variable is gone and nothing more is watched", w.pid))
	default:
		if late, err := w.adopt(); err != nil {
			warn(fmt.Sprintf("a new thread's writes are missed: %v", err))
		} else if len(late) > 0 {
			warn(fmt.Sprintf("thread %d began just as the watchpoint went in, so its first writes may be missed", late[0]))
		}
	}
}

func (w *watchpoint) disarm() (skipped uint64) {
	var writes uint64
	for _, fd := range w.events {
		_ = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0) // closing does it too
	}
	for tid, fd := range w.events {
		var count uint64
		_, _ = unix.Read(fd, unsafe.Slice((*byte)(unsafe.Pointer(&count)), 8)) // an event that is not pinned always has one
		writes += count
		_ = unix.Close(fd)
		delete(w.events, tid)
	}
	w.state.Left.Store(0)
	return writes - min(writes, w.state.Entered.Swap(0))
}

func (w *watchpoint) close() {
	w.end()
	_ = unix.Munmap(w.mapping) // fails only for a bad range
}
