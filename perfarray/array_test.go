package perfarray_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/perfarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// caller loads a program that calls a helper on its CPU's entry of a row, and
// returns a function that runs it with a number and gives the helper's errno.
func caller(array *perfarray.Array, row int, call ...asm.Instruction) func(n uint64) unix.Errno {
	program := must(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.RawTracepoint, License: "Dual MIT/GPL", Instructions: slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.LoadMem(asm.R1, asm.R6, 0, asm.DWord), asm.StoreMem(asm.RFP, -24, asm.R1, asm.DWord),
		asm.FnGetSmpProcessorId.Call(), asm.Add.Imm(asm.R0, int32(row*array.CPUs())),
		asm.LoadMapPtr(asm.R7, array.Map().FD()), asm.Mov.Reg(asm.R8, asm.RFP), asm.Add.Imm(asm.R8, -24),
	}, call, asm.Instructions{asm.Neg.Imm(asm.R0, 0), asm.Return()})}))
	return func(n uint64) unix.Errno { return unix.Errno(must(program.Run(&ebpf.RunOptions{Context: n}))) }
}

func writer(array *perfarray.Array, row int) func(n uint64) unix.Errno {
	return caller(array, row,
		asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Reg(asm.R2, asm.R7), asm.Mov.Reg(asm.R3, asm.R0),
		asm.Mov.Reg(asm.R4, asm.R8), asm.Mov.Imm(asm.R5, 8), asm.FnPerfEventOutput.Call())
}

// reopen gives a second open file for an array, as another process has.
func reopen(array *perfarray.Array) *perfarray.Array {
	id, _ := must(array.Map().Info()).ID()
	return must(perfarray.FromMap(must(ebpf.NewMapFromID(id))))
}

func numbers(r *perfarray.Reader) (all []uint64, lost uint64) {
	r.Drain(func(s *perfarray.Sample) bool {
		all, lost = append(all, binary.NativeEndian.Uint64(s.Data)), lost+s.Lost
		return true
	})
	return all, lost
}

// moveTo pins the test's thread, which ends with it, to the nth usable CPU.
func moveTo(t *testing.T, usable *unix.CPUSet, n int) {
	t.Helper()
	runtime.LockOSThread()
	var cpus []int
	for cpu := 0; len(cpus) < usable.Count(); cpu++ {
		if usable.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	var one unix.CPUSet
	one.Set(cpus[n%len(cpus)])
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		t.Fatal(err)
	}
}

func usableCPUs() *unix.CPUSet {
	var usable unix.CPUSet
	return must(&usable, unix.SchedGetaffinity(0, &usable))
}

func TestKernelOrderAcrossCPUs(t *testing.T) {
	array := must(perfarray.New(perfarray.Options{}))
	defer array.Close()
	reader := must(array.NewReader(0, os.Getpagesize()))
	defer reader.Close()
	write, usable := writer(array, 0), usableCPUs()
	// The rounds take the rings past their ends.
	for round := range uint64(8) {
		var want []uint64
		for n := round * 60; n < (round+1)*60; n++ {
			moveTo(t, usable, int(n/7))
			write(n)
			want = append(want, n)
		}
		if got, _ := numbers(reader); !slices.Equal(got, want) {
			t.Fatalf("read %v, want %v", got, want)
		}
	}
}

func TestKernelSlowRowLosesAlone(t *testing.T) {
	array := must(perfarray.New(perfarray.Options{Rows: 2}))
	defer array.Close()
	moveTo(t, usableCPUs(), 0)
	slow, fast := must(array.NewReader(0, 1)), must(array.NewReader(1, 1<<20))
	defer slow.Close()
	defer fast.Close()
	writeSlow, writeFast := writer(array, 0), writer(array, 1)
	const total = 3000
	refused := uint64(0)
	for n := range uint64(total) {
		if writeSlow(n) == unix.ENOSPC {
			refused++
		}
		writeFast(n)
	}
	kept, _ := numbers(slow)
	writeSlow(total)
	if _, lost := numbers(slow); refused == 0 || lost != refused || len(kept)+int(lost) != total {
		t.Errorf("slow row: read %d and lost %d; the kernel refused %d of %d", len(kept), lost, refused, total)
	}
	if all, lost := numbers(fast); len(all) != total || lost != 0 {
		t.Errorf("fast row: read %d and lost %d of %d", len(all), lost, total)
	}
}

func TestKernelPreserve(t *testing.T) {
	for preserve, want := range map[bool]unix.Errno{false: unix.ENOENT, true: 0} {
		array := must(perfarray.New(perfarray.Options{Preserve: preserve}))
		read := caller(array, 0,
			asm.Mov.Reg(asm.R1, asm.R7), asm.Mov.Reg(asm.R2, asm.R0), asm.FnPerfEventRead.Call(),
			// Turn a count into 0, and keep an error.
			asm.Mov.Reg(asm.R1, asm.R0), asm.ArSh.Imm(asm.R1, 63), asm.And.Reg(asm.R0, asm.R1))
		creator := reopen(array)
		if err := creator.Count(0, unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS}); err != nil {
			t.Fatal(err)
		}
		before := read(0)
		creator.Close()
		if after := read(0); before != 0 || after != want {
			t.Errorf("preserve %v: errno %d while the creator lived and %d after, want 0 and %d", preserve, before, after, want)
		}
		array.Close()
	}
}

func TestRoster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows")
	open := func() (*os.File, *perfarray.Roster) {
		file := must(os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600))
		t.Cleanup(func() { file.Close() })
		return file, perfarray.NewRoster(file, 2)
	}
	firstFile, first := open()
	_, second := open()
	_, third := open()
	if a, b := must(first.Claim()), must(second.Claim()); a != 0 || b != 1 {
		t.Fatalf("claimed rows %d and %d, want 0 and 1", a, b)
	}
	if _, err := third.Claim(); !errors.Is(err, perfarray.ErrFull) {
		t.Errorf("third claim: %v, want ErrFull", err)
	}
	firstFile.Close()
	if live := must(third.Live()); !slices.Equal(live, []int{1}) {
		t.Errorf("live rows %v, want [1]", live)
	}
	if row := must(third.Claim()); row != 0 {
		t.Errorf("claimed row %d, want the freed 0", row)
	}
}
