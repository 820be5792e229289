package doctor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/rundir"
	"github.com/goprobe/goprobe/perfarray"
	"github.com/goprobe/goprobe/tracefs"
)

// Trial probes go on goprobe's own file, for its own process, in the padding of
// the ELF header: nothing ever runs or reads those bytes.
const (
	self      = "/proc/self/exe"
	selfSpare = 12
)

func tryUprobeEvents() error {
	t, err := tracefs.Open()
	if err != nil {
		return err
	}
	d := tracefs.Definition{Group: "goprobe_doctor", Event: fmt.Sprint("p", os.Getpid()), Path: self, Offset: selfSpare}
	if err := t.Add(d); err != nil {
		return err
	}
	return t.Remove(d.Group, d.Event)
}

func tryStateFolder() error {
	root, err := rundir.Open("events")
	if err != nil {
		return err
	}
	return root.Close()
}

// withProgram loads a program that does nothing, and hands it to use.
func withProgram(spec ebpf.ProgramSpec, use func(*ebpf.Program) error) error {
	spec.License = "Dual MIT/GPL"
	spec.Instructions = asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
	prog, err := ebpf.NewProgram(&spec)
	if err != nil {
		return err
	}
	defer prog.Close()
	return use(prog)
}

func loaded(*ebpf.Program) error { return nil }

func tryProgram() error { return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe}, loaded) }

func trySleepable() error {
	return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe, Flags: unix.BPF_F_SLEEPABLE}, loaded)
}

func detach(l link.Link, err error) error {
	if err != nil {
		return err
	}
	return l.Close()
}

func tryPerfUprobe() error {
	exe, err := link.OpenExecutable(self)
	if err != nil {
		return err
	}
	return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe}, func(prog *ebpf.Program) error {
		return detach(exe.Uprobe("", prog, &link.UprobeOptions{Address: selfSpare, PID: os.Getpid(), Cookie: 1}))
	})
}

func tryUprobeMulti() error {
	exe, err := link.OpenExecutable(self)
	if err != nil {
		return err
	}
	return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti}, func(prog *ebpf.Program) error {
		return detach(exe.UprobeMulti(nil, prog, &link.UprobeMultiOptions{Addresses: []uint64{selfSpare}, PID: uint32(os.Getpid())}))
	})
}

func tryTracepoint() error {
	return withProgram(ebpf.ProgramSpec{Type: ebpf.RawTracepoint}, func(prog *ebpf.Program) error {
		return detach(link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sched_process_fork", Program: prog}))
	})
}

func tryByID() error {
	return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe}, func(prog *ebpf.Program) error {
		info, err := prog.Info()
		if err != nil {
			return err
		}
		id, _ := info.ID()
		again, err := ebpf.NewProgramFromID(id)
		if err != nil {
			return err
		}
		return again.Close()
	})
}

// tryPin pins on a bpffs of its own that is mounted nowhere, and goes with its descriptor.
func tryPin() error {
	config, err := unix.Fsopen("bpf", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return err
	}
	mount, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return withProgram(ebpf.ProgramSpec{Type: ebpf.Kprobe}, func(prog *ebpf.Program) error {
		return prog.Pin(fmt.Sprintf("/proc/self/fd/%d/trial", mount))
	})
}

func withArray(o perfarray.Options, use func(*perfarray.Array) error) error {
	array, err := perfarray.New(o)
	if err != nil {
		return err
	}
	defer array.Close()
	return use(array)
}

func tryPerfArray() error {
	return withArray(perfarray.Options{}, func(array *perfarray.Array) error {
		reader, err := array.NewReader(0, os.Getpagesize())
		if err != nil {
			return err
		}
		return reader.Close()
	})
}

func tryPreserve() error {
	return withArray(perfarray.Options{Preserve: true}, func(*perfarray.Array) error { return nil })
}

func tryCounter(kind uint32, config uint64) error {
	return withArray(perfarray.Options{}, func(array *perfarray.Array) error {
		return array.Count(0, unix.PerfEventAttr{Type: kind, Config: config})
	})
}

func trySoftwareCounter() error {
	return tryCounter(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS)
}

func tryHardwareCounter() error {
	return tryCounter(unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES)
}

func tryBTF() error {
	spec, err := btf.LoadKernelSpec()
	if err != nil {
		return err
	}
	var task *btf.Struct
	return spec.TypeByName("task_struct", &task)
}

func tryVectors() error {
	bell, err := ebpf.NewMap(bpfgen.Bell())
	if err != nil {
		return err
	}
	return errors.Join(bell.Close(), bpfgen.FindVectors(ir.Arch(runtime.GOARCH)))
}

func tryCgroups() error {
	mounts, err := procfs.GetMounts()
	if err == nil && !slices.ContainsFunc(mounts, func(m *procfs.MountInfo) bool {
		_, perf := m.SuperOptions["perf_event"]
		return m.FSType == "cgroup2" || m.FSType == "cgroup" && perf
	}) {
		return errors.New("neither cgroup v2 nor a v1 perf_event hierarchy is mounted")
	}
	return err
}
