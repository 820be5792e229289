package stream

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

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

// TrapCost measures what a trap costs on this machine, with an instruction that
// the kernel emulates and one that it steps, by probing this very process.
func (s *Stream) TrapCost() (emulated, stepped time.Duration, err error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return 0, 0, err
	}
	defer self.Close()
	model := s.request.object.Programs[0]
	spec := model.Spec.Copy()
	spec.Name, spec.Instructions = "gp_cost", asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
	a := attachment{Program: bpfgen.Program{Target: model.Target}, source: Source{File: self}, pid: os.Getpid()}
	if a.loaded, err = ebpf.NewProgram(spec); err != nil {
		return 0, 0, err
	}
	defer a.loaded.Close()
	for _, f := range []func(){onlyReturns, savesFrame} {
		offset, err := fileOffset(uint64(reflect.ValueOf(f).Pointer()))
		if err != nil {
			return 0, 0, err
		}
		a.Uprobes = append(a.Uprobes, bpfgen.Uprobe{Offset: offset})
	}
	links, err := a.attach()
	s.links = append(s.links, links...) // to close them now would take a grace period
	x, y := quickest(onlyReturns), quickest(savesFrame)
	return min(x, y), max(x, y), err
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

// fileOffset returns where in its file an address of this process is.
func fileOffset(addr uint64) (uint64, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end, offset uint64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &access, &offset); err == nil && addr >= start && addr < end {
			return addr - start + offset, nil
		}
	}
	return 0, errors.Join(err, fmt.Errorf("%#x is not mapped", addr))
}
