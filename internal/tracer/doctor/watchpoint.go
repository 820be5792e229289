package doctor

import (
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// unwritten is what the trial watchpoint is put on.
var unwritten uint64

func tryWatchpoint() error {
	if err := stream.CheckWatchpoints(); err != nil {
		return err
	}
	event, err := stream.OpenWatchpoint(0, uint64(uintptr(unsafe.Pointer(&unwritten))), 8, 0)
	if err != nil {
		return err
	}
	defer unix.Close(event)
	return withProgram(ebpf.ProgramSpec{Type: ebpf.PerfEvent}, func(prog *ebpf.Program) error {
		return unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, prog.FD())
	})
}
