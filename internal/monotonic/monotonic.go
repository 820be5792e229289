// Package monotonic reads the clock that BPF programs and perf records are
// stamped with. Package time uses it too, but does not give its value.
package monotonic

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Now returns the kernel's own CLOCK_MONOTONIC in nanoseconds.
func Now() uint64 {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // cannot fail for this clock
	return uint64(ts.Nano() - namespaceOffset())
}

// Boot returns the time at which Now read zero.
func Boot() time.Time { return time.Now().Add(-time.Duration(Now())).Round(0) }

// namespaceOffset is what a time namespace, as of a restored container, adds to
// this process's clock. The kernel's stamps do not have it.
var namespaceOffset = sync.OnceValue(func() int64 {
	// The file is about the children's namespace, which unshare may have changed.
	own, _ := os.Readlink("/proc/self/ns/time")
	if children, _ := os.Readlink("/proc/self/ns/time_for_children"); children != own {
		return 0
	}
	var seconds, nanoseconds int64
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // a kernel without it has no offsets
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*int64(time.Second) + nanoseconds
})
