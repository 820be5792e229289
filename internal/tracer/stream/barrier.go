package stream

import (
	"runtime"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// awaitPrograms returns once the programs that were running have finished.
// They run under RCU, so it waits out a grace period.
func awaitPrograms() {
	if !membarrier() && replaceInnerMap() != nil {
		time.Sleep(50 * time.Millisecond)
	}
}

// membarrier reports whether it waited. nohz_full kernels refuse to. With one CPU
// it would return at once, though a program may have been preempted.
func membarrier() bool {
	const global = 1
	if runtime.NumCPU() == 1 {
		return false
	}
	_, _, errno := unix.Syscall(unix.SYS_MEMBARRIER, global, 0, 0)
	return errno == 0
}

// replaceInnerMap makes the kernel wait for the programs that might use the old one.
func replaceInnerMap() error {
	spec := &ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}
	inner, err := ebpf.NewMap(spec)
	if err != nil {
		return err
	}
	defer inner.Close()
	outer, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: 1, InnerMap: spec})
	if err != nil {
		return err
	}
	defer outer.Close()
	return outer.Put(uint32(0), inner)
}
