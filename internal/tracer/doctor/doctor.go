// Package doctor finds out what this kernel and this user can do, by trying it.
package doctor

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/goprobe/goprobe/internal/tracer/preempt"
)

// Result is the outcome of one check.
type Result struct {
	Check string `json:"check"`
	OK    bool   `json:"ok"`
	// Required is set if add or trace cannot work at all without it.
	Required bool   `json:"required"`
	Enables  string `json:"enables"`
	Error    string `json:"error,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
}

// check is a capability. It has one remedy for a lack of privilege, and another
// for a kernel or machine that lacks the feature.
type check struct {
	name, enables  string
	required       bool
	try            func() error
	denied, absent string
}

const (
	needFiles = "use sudo, or run with CAP_DAC_OVERRIDE (and CAP_SYS_ADMIN if tracefs must be mounted)"
	needBPF   = "use sudo, or run with CAP_BPF and CAP_PERFMON"
	needPerf  = "use sudo, or run with CAP_PERFMON (CAP_SYS_ADMIN where kernel.perf_event_paranoid is above 2)"
	needAdmin = "use sudo, or run with CAP_SYS_ADMIN"
)

var checks = []check{
	{"uprobe_events", "add, list and del", true, tryUprobeEvents, needFiles, "use a kernel with CONFIG_UPROBE_EVENTS"},
	{"state_folder", "records of events and streams", true, tryStateFolder, needFiles, "make /run writable, and remove a /run/goprobe that is not root's alone"},
	{"bpf", "trace and stat", true, tryProgram, needBPF, "use a kernel with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS"},
	{"sleepable_bpf", "reading pages that the program has not touched", true, trySleepable, needBPF, "use Linux 6.1 or later"},
	{"perf_array", "trace", true, tryPerfArray, needPerf + ", and CAP_IPC_LOCK or a higher 'ulimit -l'", "use a kernel with CONFIG_PERF_EVENTS"},
	{"perf_uprobe", "attaching where uprobe_multi is missing", false, tryPerfUprobe, needAdmin, "use a kernel with CONFIG_UPROBE_EVENTS, and mount /sys"},
	{"uprobe_multi", "attaching many sites at once", false, tryUprobeMulti, needBPF, "use Linux 6.6 or later; until then each site takes about 0.1 s to detach"},
	{"tracepoints", "--follow and --counter", false, tryTracepoint, needBPF, "use a kernel with CONFIG_TRACEPOINTS"},
	{"kernel_btf", "--follow, --cgroup and pid namespaces", false, tryBTF, "make /sys/kernel/btf/vmlinux readable", "use a kernel with CONFIG_DEBUG_INFO_BTF, and mount /sys"},
	{"cgroups", "--cgroup", false, tryCgroups, "mount /proc", "use a kernel with CONFIG_CGROUP_PERF, and 'mount -t cgroup2 none /sys/fs/cgroup'"},
	{"bpf_by_id", "--share and --join", false, tryByID, needAdmin, "use a kernel with CONFIG_BPF_SYSCALL"},
	{"preserve_elems", "--keep", false, tryPreserve, needBPF, "use Linux 6.1 or later"},
	{"bpffs", "--keep and --detach", false, tryPin, needAdmin, "use a kernel with CONFIG_BPF_SYSCALL"},
	{"vector_registers", "floats in registers", false, tryVectors, needBPF, "use Linux 6.1 or later, with CONFIG_DEBUG_INFO_BTF"},
	{"real_time", "reading nearly all of those floats", false, preempt.TryRealTime, "use sudo, or run with CAP_SYS_NICE in a cgroup that has real-time runtime", "use a kernel with SCHED_FIFO"},
	{"watchpoints", "watch", false, tryWatchpoint, needPerf, "use x86-64, and a kernel with CONFIG_HAVE_HW_BREAKPOINT; 'goprobe read --interval' needs neither"},
	{"software_counters", "--counter task-clock, page-faults and the like", false, trySoftwareCounter, needPerf, "use a kernel with CONFIG_PERF_EVENTS"},
	{"hardware_counters", "--counter cycles, instructions and the like", false, tryHardwareCounter, needPerf, "use software counters, or have the hypervisor expose a PMU"},
}

// Run tries every capability. It leaves nothing behind but what any verb would:
// a mounted tracefs, and goprobe's state folder.
func Run() []Result {
	results := make([]Result, len(checks))
	for i, c := range checks {
		results[i] = c.run()
	}
	return results
}

func (c check) run() Result {
	err := c.try()
	r := Result{Check: c.name, OK: err == nil, Required: c.required, Enables: c.enables}
	if err != nil {
		r.Error, r.Remedy = cause(err), c.absent
	}
	if errors.Is(err, fs.ErrPermission) {
		r.Remedy = c.denied
	}
	return r
}

// cause is the kernel's answer, without the guesses that libraries add to it.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
