package stream

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// Attach puts the probes in place. pid is the process in scope, if the
// request has one.
func (s *Stream) Attach(pid int) error {
	s.PID = pid
	s.identifyAs(0)
	if err := s.admit(); err != nil {
		return withRemedy(err)
	}
	// The kernel's filter spares other processes the trap, but it goes by the
	// main thread, and it leaves out children.
	s.uprobes.filtered = s.request.config.WatchEscapes && !mainThreadExited(pid) && s.filterCoversThreads()
	return withRemedy(s.attachAll(bpfgen.FirstGeneration))
}

func (s *Stream) attachAll(generation uint64) error {
	pid := 0
	if s.uprobes.filtered {
		pid = s.PID
	}
	for i, p := range s.request.object.Programs {
		for _, part := range p.Parts() {
			if s.funcs.isDropped(part.Func) {
				continue
			}
			a := attachment{Program: part.Program, loaded: s.programs[i], source: s.request.attached[p.Target.ID], pid: pid, generation: generation}
			links, err := a.attach()
			if part.Func >= 0 {
				s.funcs.add(part.Func, links)
			}
			s.uprobes.links = append(s.uprobes.links, links...)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// filterCoversThreads reports whether a link's pid means the whole process.
// Early uprobe_multi took it as one thread; the fix for that also made a
// negative pid EINVAL, where it had been ESRCH.
func (s *Stream) filterCoversThreads() bool {
	for i, p := range s.request.object.Programs {
		if p.Target.Mode == bpfgen.Multi {
			a := attachment{Program: p, loaded: s.programs[i], source: s.request.attached[p.Target.ID], pid: -1}
			_, err := a.multi()
			return errors.Is(err, unix.EINVAL)
		}
	}
	return true
}

// attachment is one program on its way to its uprobes.
type attachment struct {
	bpfgen.Program
	loaded     *ebpf.Program
	source     Source
	pid        int
	generation uint64
}

func (a *attachment) attach() ([]link.Link, error) {
	var links []link.Link
	add := func(l link.Link, err error) error {
		if err == nil {
			links = append(links, l)
		}
		return err
	}
	var err error
	where := a.source.Probe.Binary.Path
	switch a.Target.Mode {
	case bpfgen.Multi:
		err = add(a.multi())
	case bpfgen.Tracefs:
		where = a.source.Probe.Name()
		attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: a.source.EventID}
		err = add(a.onPerfEvent(&attr, 0, a.Uprobes[0]))
	case bpfgen.Single:
		for _, u := range a.Uprobes {
			if err = add(a.single(u)); err != nil {
				where = u.Label + " in " + where
				break
			}
		}
	}
	if errors.Is(err, errNotSupported) {
		err = errors.New("the kernel cannot probe that instruction")
	}
	if err != nil {
		return links, fmt.Errorf("attach to %s: %w", where, err)
	}
	return links, nil
}

// errNotSupported is the kernel's internal ENOTSUPP, which has no name here.
const errNotSupported = unix.Errno(524)

// path names the open file itself, whatever its name has come to mean.
func (a *attachment) path() string { return fmt.Sprintf("/proc/self/fd/%d", a.source.File.Fd()) }

func (a *attachment) multi() (link.Link, error) {
	file, err := link.OpenExecutable(a.path())
	if err != nil {
		return nil, err
	}
	o := &link.UprobeMultiOptions{PID: uint32(a.pid)}
	for _, u := range a.Uprobes {
		o.Addresses, o.RefCtrOffsets = append(o.Addresses, u.Offset), append(o.RefCtrOffsets, u.Semaphore)
		o.Cookies = append(o.Cookies, u.Cookie(a.generation))
	}
	if a.Uretprobe {
		return file.UretprobeMulti(nil, a.loaded, o)
	}
	return file.UprobeMulti(nil, a.loaded, o)
}

// The uprobe PMU's format: bit 0 asks for a return probe, and the top half
// of the configuration is the semaphore's offset.
const (
	retprobeBit    = 1
	semaphoreShift = 32
)

// single does not use link.Executable.Uprobe, which holds two descriptors for
// each site, needs CPU 0 online, and may fall back on defining a tracefs event.
func (a *attachment) single(u bpfgen.Uprobe) (link.Link, error) {
	text, err := os.ReadFile("/sys/bus/event_source/devices/uprobe/type")
	if err != nil {
		return nil, fmt.Errorf("%w\nthe kernel needs CONFIG_UPROBE_EVENTS", err)
	}
	pmu, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return nil, err
	}
	path := &append([]byte(a.path()), 0)[0]
	var pin runtime.Pinner
	pin.Pin(path)
	defer pin.Unpin()
	attr := unix.PerfEventAttr{
		Type: uint32(pmu), Config: u.Semaphore << semaphoreShift,
		Ext1: uint64(uintptr(unsafe.Pointer(path))), Ext2: u.Offset,
	}
	if a.Uretprobe {
		attr.Config |= retprobeBit
	}
	return a.onPerfEvent(&attr, a.pid, u)
}

// onPerfEvent opens an event and links the program to it. The program then
// runs on every CPU, whichever the event names.
func (a *attachment) onPerfEvent(attr *unix.PerfEventAttr, pid int, u bpfgen.Uprobe) (link.Link, error) {
	cpu := -1
	if pid == 0 {
		var current uint32 // one that is sure to be online
		_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&current)), 0, 0)
		pid, cpu = -1, int(current)
	}
	attr.Size = uint32(unsafe.Sizeof(*attr))
	event, err := unix.PerfEventOpen(attr, pid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(event) // the link holds it
	// This starts union bpf_attr for BPF_LINK_CREATE. link.AttachRawLink takes no
	// cookie, and link.Tracepoint needs CPU 0 too.
	create := struct {
		program, target, attachType, flags uint32
		cookie                             uint64
	}{uint32(a.loaded.FD()), uint32(event), uint32(ebpf.AttachPerfEvent), 0, u.Cookie(a.generation)}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(&create)), unsafe.Sizeof(create))
	if errno != 0 {
		return nil, errno
	}
	return link.NewFromFD(int(fd))
}
