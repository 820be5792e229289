// Package perfarray shares one BPF perf event array among processes.
//
// An [Array] is laid out in rows of one entry per possible CPU. A BPF program
// writes to entry row*CPUs+cpu of every row that it wants to reach, so each
// [Reader] has rings of its own and a slow one holds up nobody. A [Roster]
// hands out rows and knows which owners are still alive, since the kernel
// does not let user space look an entry up.
package perfarray

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Options describe a new array. The zero value is one private row.
type Options struct {
	// Name is shown by tools such as bpftool; at most 15 bytes are kept.
	Name string
	Rows int
	// Preserve sets BPF_F_PRESERVE_ELEMS. Without it, the kernel removes an
	// entry when the descriptor that stored it closes. With it, a counter goes
	// on counting, but a ring still dies with its mapping and leaves an entry
	// that refuses writes until it is cleared.
	Preserve bool
}

// Array is one process's handle on a perf event array.
type Array struct {
	m    *ebpf.Map
	cpus int
}

// mapCreateAttr is the start of union bpf_attr for BPF_MAP_CREATE.
type mapCreateAttr struct {
	mapType, keySize, valueSize, maxEntries, flags, innerFD, numaNode uint32

	name [unix.BPF_OBJ_NAME_LEN]byte
}

// New creates an array.
func New(o Options) (*Array, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	attr := mapCreateAttr{
		mapType: unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, keySize: 4, valueSize: 4,
		maxEntries: uint32(max(o.Rows, 1) * cpus),
	}
	copy(attr.name[:len(attr.name)-1], o.Name)
	if o.Preserve {
		attr.flags = unix.BPF_F_PRESERVE_ELEMS
	}
	// ebpf.NewMap would clamp the array to a single row.
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_MAP_CREATE, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	if errno != 0 {
		return nil, fmt.Errorf("create perf event array: %w", errno)
	}
	m, err := ebpf.NewMapFromFD(int(fd))
	if err != nil {
		return nil, err
	}
	return &Array{m: m, cpus: cpus}, nil
}

// FromMap takes ownership of an array that was opened by id or from a pin.
// Each process must open its own: entries belong to the open file, so one
// inherited across fork would outlive the process that stored them.
func FromMap(m *ebpf.Map) (*Array, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	if m.Type() != ebpf.PerfEventArray || int(m.MaxEntries())%cpus != 0 {
		return nil, fmt.Errorf("%v is not a perf event array with rows of %d CPUs", m, cpus)
	}
	return &Array{m: m, cpus: cpus}, nil
}

// Map returns the map, for programs to refer to. The array still owns it.
func (a *Array) Map() *ebpf.Map { return a.m }

// CPUs returns the length of a row.
func (a *Array) CPUs() int { return a.cpus }

// Rows returns the number of rows.
func (a *Array) Rows() int { return int(a.m.MaxEntries()) / a.cpus }

// Close releases the handle and, unless they are preserved, its entries.
func (a *Array) Close() error { return a.m.Close() }

// Count fills a row with the counter that attr describes, counting everything
// on each online CPU, for bpf_perf_event_read_value.
func (a *Array) Count(row int, attr unix.PerfEventAttr) error {
	for cpu := range a.cpus {
		fd, err := openOnCPU(attr, cpu)
		if errors.Is(err, unix.ENODEV) { // it is offline
			continue
		}
		if err != nil {
			return err
		}
		// The entry holds its own reference to the event.
		if err := errors.Join(a.store(row, cpu, fd), unix.Close(fd)); err != nil {
			return err
		}
	}
	return nil
}

// Clear empties a row.
func (a *Array) Clear(row int) error {
	for cpu := range a.cpus {
		err := a.m.Delete(uint32(row*a.cpus + cpu))
		if err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
			return fmt.Errorf("clear row %d: %w", row, err)
		}
	}
	return nil
}

func (a *Array) store(row, cpu, fd int) error {
	if err := a.m.Put(uint32(row*a.cpus+cpu), uint32(fd)); err != nil {
		return fmt.Errorf("store the event of CPU %d in row %d: %w", cpu, row, err)
	}
	return nil
}

func openOnCPU(attr unix.PerfEventAttr, cpu int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("open perf event on CPU %d: %w", cpu, err)
	}
	return fd, nil
}
