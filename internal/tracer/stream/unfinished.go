package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
)

// eachWaiting visits the calls that have begun and have not been seen to end.
// While probes fire, the kernel may start the walk afresh, or cut it short.
func (s *Stream) eachWaiting(visit func(key string, w bpfgen.Waiting)) error {
	calls := s.maps[bpfgen.CallsMap]
	if calls == nil || s.request == nil {
		return nil
	}
	seen := map[string]bool{}
	var key, value []byte
	entries := calls.Iterate()
	for entries.Next(&key, &value) {
		if !seen[string(key)] {
			seen[string(key)] = true
			visit(string(key), s.request.config.Waiting(key, value))
		}
	}
	if !s.Removed() {
		return nil
	}
	return entries.Err()
}

// FindAbandoned looks at the threads and stacks of the waiting calls, for
// Unfinished. The probes must still be counting, so that a call which returns
// meanwhile is not taken for one whose frame is gone.
func (s *Stream) FindAbandoned() {
	s.tables.Lock()
	defer s.tables.Unlock()
	s.findAbandoned()
}

func (s *Stream) findAbandoned() {
	s.gone = map[string]uint64{}
	stacks := s.stacks()
	_ = s.eachWaiting(func(key string, w bpfgen.Waiting) { // a call that is missed counts as running
		if w.Key != nil && stacks.isGone(w) {
			s.gone[key] = w.Since
		}
	})
}

// Unfinished passes each waiting call of a summary to visit, as the hit that it
// would be counted with. With Options.Delta, it passes an abandoned one only once.
func (s *Stream) Unfinished(visit func(*hit.Hit, hit.Unfinished)) error {
	s.tables.Lock()
	defer s.tables.Unlock()
	now, told := monotonic.Now(), s.told
	s.told = map[string]uint64{}
	return s.eachWaiting(func(key string, w bpfgen.Waiting) {
		if w.Key == nil {
			return
		}
		h := hit.FromKey(w.Key, s.Layouts)
		switch {
		case s.request.Delta && told[key] == w.Since:
			s.told[key] = w.Since
		case s.gone[key] == w.Since:
			s.told[key] = w.Since
			visit(&h, hit.Unfinished{Abandoned: 1})
		default:
			visit(&h, hit.Unfinished{Running: 1, Oldest: now - min(now, w.Since)})
		}
	})
}

// Forgotten returns how many calls the kernel's table has dropped for want of
// room, and how many it holds. It may stop the stream, unless that is shared.
func (s *Stream) Forgotten() (calls, room uint64) {
	count := func() uint64 {
		missing := int64(s.control.Waiting.Load())
		_ = s.eachWaiting(func(string, bpfgen.Waiting) { missing-- }) // what cannot be read is missing
		return uint64(max(missing, 0))
	}
	if s.seat != nil || count() == 0 {
		return 0, 0
	}
	s.Stop()
	return count(), uint64(s.maps[bpfgen.CallsMap].MaxEntries())
}

// stacks judges waiting calls by the state of their threads.
type stacks struct {
	arch        *arch.Arch
	threads     map[int]thread
	trampolines map[int]uint64
	// began is before any thread was looked at.
	began uint64
}

func (s *Stream) stacks() stacks {
	return stacks{arch: arch.For(s.request.config.Arch), threads: map[int]thread{}, trampolines: map[int]uint64{}, began: monotonic.Now()}
}

// Judge returns a test of whether a call has lost its thread or its frame. It looks
// at each thread once, so it is for use at one time.
func (s *Stream) Judge() func(bpfgen.Waiting) bool { return s.stacks().isGone }

type thread struct {
	ended bool
	// sp is the stack pointer of a thread that is blocked, or 0.
	sp uint64
}

// isGone reports whether a call is known to have lost its thread or its frame.
func (s stacks) isGone(w bpfgen.Waiting) bool {
	if w.PID == 0 || w.Since >= s.began { // in another pid namespace, or too new to judge
		return false
	}
	if w.Call == nil {
		return w.Threaded && s.thread(w.PID, w.TID).ended || s.hasExited(w.PID)
	}
	if w.Owner != nil {
		// A goroutine outlives its thread. Its stack's top is the second word of its g.
		top, err := s.word(w.PID, w.Goroutine+uint64(s.arch.PtrSize))
		return s.hasExited(w.PID) || err == nil && s.isOverwritten(w.PID, top-w.Frame, w)
	}
	t := s.thread(w.PID, w.TID)
	return t.ended || w.Stacks == ir.OneStack && t.sp > w.Frame || s.isOverwritten(w.TID, w.Frame-uint64(s.arch.EntryCFA), w)
}

func (s stacks) hasExited(pid int) bool {
	if !s.thread(pid, pid).ended {
		return false
	}
	others, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // gone with the process
	return len(others) <= 1
}

func (s stacks) thread(pid, tid int) thread {
	t, known := s.threads[tid]
	if known {
		return t
	}
	dir := fmt.Sprintf("/proc/%d/task/%d", pid, tid)
	stat, err := os.ReadFile(dir + "/stat")
	state := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	t.ended = errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || strings.HasPrefix(state, " Z") || strings.HasPrefix(state, " X")
	// The line ends with the stack and instruction pointers, unless the thread is running.
	line, _ := os.ReadFile(dir + "/syscall")
	if words := strings.Fields(string(line)); len(words) >= 3 {
		t.sp, _ = strconv.ParseUint(words[len(words)-2], 0, 64)
	}
	s.threads[tid] = t
	return t
}

// isOverwritten reports whether a call's return address is no longer at addr.
func (s stacks) isOverwritten(tid int, addr uint64, w bpfgen.Waiting) bool {
	if s.arch.Link != "" || w.ReturnAddress == 0 {
		return false
	}
	found, err := s.word(tid, addr)
	return errors.Is(err, unix.EFAULT) || err == nil && found != w.ReturnAddress && found != s.trampoline(tid)
}

func (s stacks) word(tid int, addr uint64) (uint64, error) {
	var word [8]byte
	local := []unix.Iovec{{Base: &word[0], Len: uint64(s.arch.PtrSize)}}
	_, err := unix.ProcessVMReadv(tid, local, []unix.RemoteIovec{{Base: uintptr(addr), Len: s.arch.PtrSize}}, 0)
	return binary.LittleEndian.Uint64(word[:]), err
}

// trampoline returns the address that a uretprobe puts in place of a return address.
func (s stacks) trampoline(tid int) uint64 {
	addr, known := s.trampolines[tid]
	if known {
		return addr
	}
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", tid)) // gone with the thread
	for line := range strings.Lines(string(maps)) {
		if start, _, _ := strings.Cut(line, "-"); strings.HasSuffix(line, " [uprobes]\n") {
			addr, _ = strconv.ParseUint(start, 16, 64)
		}
	}
	s.trampolines[tid] = addr
	return addr
}
