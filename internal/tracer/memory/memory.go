// Package memory reads another process's memory without stopping it, waiting
// for it or touching its devices.
package memory

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/locate"
)

// ErrGone means that the process has exited, or runs another program.
var ErrGone = errors.New("the process ended, or went on to run another program")

// pageSize is the smallest page of any supported machine.
const pageSize = 4096

// Memory is that of one program in one process. Between calls of Refresh, it
// reads each page once.
type Memory struct {
	pid int
	// tid is a thread that is alive, and file its /proc/TID/mem.
	tid    int
	file   *os.File
	ranges []locate.Range
	pages  map[uint64][]byte
}

// Open needs the right to ptrace the process, and does not use it to.
func Open(pid int) (*Memory, error) {
	m := &Memory{pid: pid, pages: map[uint64][]byte{}}
	err := m.list()
	if err == nil && len(m.ranges) > 0 {
		m.file, err = os.Open(fmt.Sprintf("/proc/%d/mem", m.tid))
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot read the memory of process %d: %w\n%s", pid, fs.ErrPermission, remedy())
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH):
		return nil, fmt.Errorf("there is no process %d", pid)
	case err == nil && m.file == nil:
		return nil, fmt.Errorf("process %d has no program: it has exited, or is a kernel thread", pid)
	}
	return m, err
}

func remedy() string {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	switch strings.TrimSpace(string(scope)) {
	case "1", "2":
		return "run it with sudo, or with CAP_SYS_PTRACE: kernel.yama.ptrace_scope keeps even the process's own user out"
	case "3":
		return "kernel.yama.ptrace_scope is 3, which keeps everyone out until the next boot; 'goprobe trace' can still read globals"
	}
	return "run it with sudo, or as the process's own user"
}

func (m *Memory) list() error {
	ranges, dir, err := locate.AllRanges(m.pid)
	m.ranges = ranges
	m.tid, _ = strconv.Atoi(filepath.Base(dir)) // it is a number unless there is an error
	return err
}

// Close lets go of the process.
func (m *Memory) Close() error { return m.file.Close() }

// Executable returns a path that opens the process's program.
func (m *Memory) Executable() string { return fmt.Sprintf("/proc/%d/exe", m.tid) }

// Gone reports whether the program that was opened is no longer there.
func (m *Memory) Gone() bool {
	// An address that is not mapped is an error only while there is an address space.
	_, err := m.file.ReadAt(make([]byte, 1), 0)
	return errors.Is(err, io.EOF)
}

// Refresh forgets what was read.
func (m *Memory) Refresh() error {
	clear(m.pages)
	err := m.list()
	if m.Gone() || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || err == nil && len(m.ranges) == 0 {
		return ErrGone
	}
	return err
}

// ReadAt reads up to the first page that cannot be read.
func (m *Memory) ReadAt(p []byte, addr int64) (n int, err error) {
	for n < len(p) {
		at := uint64(addr) + uint64(n)
		page, known := m.pages[at/pageSize]
		if !known {
			page = m.read(at &^ (pageSize - 1))
			m.pages[at/pageSize] = page
		}
		if page == nil {
			return n, unix.EFAULT
		}
		n += copy(p[n:], page[at%pageSize:])
	}
	return n, nil
}

// Mappings that may be a device's, and those among them that are plain memory.
var (
	devicePath = regexp.MustCompile(`/dev/|/sys/|/proc/|^anon_inode:|^/dmabuf|^\[vvar`)
	memoryPath = regexp.MustCompile(`/dev/(shm/|zero|hugepages/)`)
)

// read returns a page, or nil. process_vm_readv would hand a page under
// userfaultfd to the process's handler and wait for it, where /proc/PID/mem
// fails. But that reads what the process itself may not, and a device's
// registers, which process_vm_readv refuses.
func (m *Memory) read(addr uint64) []byte {
	i := sort.Search(len(m.ranges), func(i int) bool { return m.ranges[i].End > addr })
	if i == len(m.ranges) || m.ranges[i].Start > addr || m.ranges[i].Mode[0] != 'r' {
		return nil
	}
	var n int
	page := make([]byte, pageSize)
	if path := m.ranges[i].Path; devicePath.MatchString(path) && !memoryPath.MatchString(path) {
		local, remote := unix.Iovec{Base: &page[0], Len: pageSize}, unix.RemoteIovec{Base: uintptr(addr), Len: pageSize}
		n, _ = unix.ProcessVMReadv(m.tid, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	} else {
		n, _ = m.file.ReadAt(page, int64(addr))
	}
	if n != pageSize { // which says all that matters
		return nil
	}
	return page
}

// Files returns the paths of the files whose code is mapped.
func (m *Memory) Files() (paths []string) {
	seen := map[string]bool{}
	for _, r := range m.ranges {
		if r.Mode[2] == 'x' && r.Inode != 0 && !seen[r.Path] {
			seen[r.Path], paths = true, append(paths, strings.TrimSuffix(r.Path, " (deleted)"))
		}
	}
	return paths
}

// Bias returns a file's run-time address less its link-time address, if its
// code is mapped.
func (m *Memory) Bias(file *os.File, image *elfsym.File) (bias uint64, mapped bool) {
	var st unix.Stat_t
	if unix.Fstat(int(file.Fd()), &st) != nil {
		return 0, false
	}
	// On overlayfs and btrfs, stat gives another device than the mapping does.
	name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	for _, r := range m.ranges {
		if r.Mode[2] != 'x' || r.Inode != st.Ino || r.Device != st.Dev && filepath.Base(r.Path) != filepath.Base(name) {
			continue
		}
		for _, p := range image.ELF.Progs {
			if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < r.Offset+r.End-r.Start && r.Offset < p.Off+p.Filesz {
				return r.Start - r.Offset + p.Off - p.Vaddr, true
			}
		}
	}
	return 0, false
}
