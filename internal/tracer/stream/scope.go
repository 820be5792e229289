package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// initialPIDNamespace is the kernel's PROC_PID_INIT_INO.
const initialPIDNamespace = 0xEFFFFFFC

func (r *Request) scope() (bpfgen.Scope, error) {
	scope := bpfgen.Scope{Processes: r.Process, Follow: r.Follow, Halt: r.Launched}
	var err error
	if scope.PIDNamespace, err = pidNamespace(); err != nil || r.Cgroup == "" {
		return scope, err
	}
	var fs unix.Statfs_t
	var stat unix.Stat_t
	if err := unix.Statfs(r.Cgroup, &fs); err != nil {
		return scope, fmt.Errorf("cgroup %s: %w", r.Cgroup, err)
	}
	if err := unix.Stat(r.Cgroup, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return scope, fmt.Errorf("cgroup %s is not a directory", r.Cgroup)
	}
	switch {
	case fs.Type == unix.CGROUP2_SUPER_MAGIC:
		scope.CgroupV2 = true
	case fs.Type == unix.CGROUP_SUPER_MAGIC && isPerfEventHierarchy(stat.Dev):
		scope.CgroupV1 = stat.Ino
	default:
		return scope, fmt.Errorf("%s is not a cgroup that can be traced\ngive a directory on cgroup v2, or on the v1 perf_event hierarchy", r.Cgroup)
	}
	return scope, nil
}

// pidNamespace returns the inode of this process's, or 0 for the initial one.
func pidNamespace() (uint32, error) {
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil {
		return 0, fmt.Errorf("find the pid namespace: %w\nmount /proc", err)
	}
	if stat.Ino == initialPIDNamespace {
		return 0, nil
	}
	return uint32(stat.Ino), nil
}

func isPerfEventHierarchy(device uint64) bool {
	mounts, _ := procfs.GetMounts() // without them, no hierarchy is known
	return slices.ContainsFunc(mounts, func(m *procfs.MountInfo) bool {
		_, perf := m.SuperOptions["perf_event"]
		return perf && m.MajorMinorVer == fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	})
}

func (s *Stream) setCgroup(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return s.maps[bpfgen.CgroupMap].Put(uint32(0), uint32(dir.Fd()))
}

// identifyAs claims a row's identity, which keeps this process's hits out.
func (s *Stream) identifyAs(row int) {
	var comm [16]byte
	name, _ := os.ReadFile("/proc/self/comm") // pidNamespace has shown that /proc is there
	copy(comm[:], bytes.TrimSuffix(name, []byte("\n")))
	s.control.Rows[row].PID.Store(uint64(os.Getpid()))
	s.control.Rows[row].Comm.Store(binary.NativeEndian.Uint64(comm[:]))
}

// admit puts the target in scope and, when following, the descendants that it
// already has. From then on the fork watcher adds their children.
func (s *Stream) admit() error {
	if !s.request.Process {
		return nil
	}
	if err := s.maps[bpfgen.ScopeMap].Put(uint32(s.PID), uint32(0)); err != nil {
		return err
	}
	// A process may fork between being listed and being admitted, so look again.
	for grew := s.Follow && !s.request.Launched; grew; {
		grew = false
		processes, err := procfs.AllProcs()
		if err != nil {
			return err
		}
		for _, p := range processes {
			pid := p.PID
			// One that is gone has no parent.
			if stat, _ := p.Stat(); pid == os.Getpid() || s.inScope(pid) || !s.inScope(stat.PPID) {
				continue
			}
			if err := s.maps[bpfgen.ScopeMap].Put(uint32(pid), uint32(0)); err != nil {
				return fmt.Errorf("follow process %d: %w", pid, err)
			}
			grew = true
		}
	}
	return nil
}

// inScope reports whether a live process is the target or a followed child.
func (s *Stream) inScope(pid int) bool {
	var value uint32
	return s.maps[bpfgen.ScopeMap].Lookup(uint32(pid), &value) == nil
}

// Deserted reports whether the target and all that were followed have exited.
func (s *Stream) Deserted() bool {
	var pid uint32
	if s.PID == 0 {
		return false
	}
	if s.maps[bpfgen.ScopeMap].NextKey(nil, &pid) != nil {
		return true
	}
	// One that exited just before it was admitted was never taken out.
	if errors.Is(unix.Kill(int(pid), 0), unix.ESRCH) {
		_ = s.maps[bpfgen.ScopeMap].Delete(pid) // the watcher may have been first
	}
	return false
}

func mainThreadExited(pid int) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, _ := p.Stat() // one that is gone has no state
	return stat.State == "Z"
}
