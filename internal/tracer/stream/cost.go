package stream

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// These start with the two kinds of instruction. On x86-64 the kernel steps the
// return and emulates the push; on arm64 it emulates the return and steps the store.

//go:noinline
func onlyReturns() {}

//go:noinline
//go:nosplit
func savesFrame() { unprobed() }

//go:noinline
func unprobed() {}

// trapCost is what TrapCost found.
type trapCost struct {
	once              sync.Once
	emulated, stepped time.Duration
	err               error
	// closing is for the probes of the measurement, each of which takes a grace period.
	closing sync.WaitGroup
}

// TrapCost returns what a trap costs on this machine, with an instruction that the
// kernel emulates and one that it steps. The first call probes this very process.
func (s *Stream) TrapCost() (emulated, stepped time.Duration, err error) {
	c := &s.trapCost
	c.once.Do(func() {
		if err := c.measure(); err != nil {
			c.err = fmt.Errorf("measure the cost of a probe: %w", err)
		}
	})
	return c.emulated, c.stepped, c.err
}

func (c *trapCost) measure() error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	a := attachment{Program: bpfgen.Program{Target: bpfgen.Target{Mode: uprobeMode()}}, source: Source{File: self}, pid: os.Getpid()}
	a.source.Probe.Binary.Path = self.Name()
	if a.loaded, err = ebpf.NewProgram(bpfgen.EmptyProgram(a.Target.Mode)); err != nil {
		return err
	}
	defer a.loaded.Close()
	for _, f := range []func(){onlyReturns, savesFrame} {
		offset, err := fileOffset(uint64(reflect.ValueOf(f).Pointer()))
		if err != nil {
			return err
		}
		a.Uprobes = append(a.Uprobes, bpfgen.Uprobe{Offset: offset})
	}
	links, err := a.attach()
	x, y := quickest(onlyReturns), quickest(savesFrame)
	c.emulated, c.stepped = min(x, y), max(x, y)
	c.closing.Go(func() { closeLinks(links) })
	return err
}

// quickest times f in short bursts, some of which nothing will interrupt.
func quickest(f func()) time.Duration {
	const bursts, calls = 12, 8
	least := time.Duration(math.MaxInt64)
	for range bursts {
		start := time.Now()
		for range calls {
			f()
		}
		least = min(least, time.Since(start)/calls)
	}
	return least
}

// fileOffset returns where in this process's executable one of its addresses is.
// In a plugin or a shared library it is nowhere, and a probe there would do harm.
func fileOffset(addr uint64) (uint64, error) {
	exe, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return 0, err
	}
	maps, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end, offset uint64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &access, &offset); err == nil && addr >= start && addr < end && strings.HasSuffix(line, " "+exe+"\n") {
			return addr - start + offset, nil
		}
	}
	return 0, errors.Join(err, fmt.Errorf("%#x is not in %s", addr, exe))
}
