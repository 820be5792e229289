// Package hotplug notices CPUs that come online. The kernel stops a CPU's perf
// events when it goes offline, as all but one do in a suspend, and never starts
// them again.
package hotplug

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Every is how often a Watch looks.
const Every = time.Second

// life tells a CPU's stretches of being online apart, and is 0 between them.
// The kernel makes the topology folder anew for each. Asking an event instead
// would interrupt its CPU.
func life(cpu int) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology", cpu), &stat)
	return stat.Ino
}

// IsOnline reports whether a CPU is.
func IsOnline(cpu int) bool { return life(cpu) != 0 }

// Online counts how many of the possible CPUs are online.
func Online(possible int) (n int) {
	for cpu := range possible {
		if IsOnline(cpu) {
			n++
		}
	}
	return cmp.Or(n, possible)
}

// Watch knows which CPUs have a working event. The zero value knows of none.
type Watch struct {
	opened  map[int]uint64
	checked time.Time
}

// Renew calls open for each of the possible CPUs that has no working event,
// unless it has looked lately. open fails with ENODEV for one that is offline.
func (w *Watch) Renew(possible int, open func(cpu int) error) error {
	if w.opened == nil {
		w.opened = map[int]uint64{}
	} else if time.Since(w.checked) < Every {
		return nil
	}
	w.checked = time.Now()
	for cpu := range possible {
		now := life(cpu)
		if then, ok := w.opened[cpu]; ok && then == now {
			continue
		}
		if err := open(cpu); err == nil {
			w.opened[cpu] = now
		} else if !errors.Is(err, unix.ENODEV) {
			return err
		}
	}
	return nil
}
