package bpfgen

import (
	"structs"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// MeterMap has one Meter for each CPU, at key 0.
const MeterMap = "gp_meter"

// Paused is a bit of Control.Generation. While it is set, traps are counted and
// nothing else happens, so that probes come out and go in again at one instant.
const Paused = 1 << (64 - generationShift)

// Trap is what the kernel does to get a program run.
type Trap uint64

// The traps.
const (
	// SharedTrap is one that another program counts.
	SharedTrap Trap = iota
	EmulatedTrap
	SteppedTrap
	// ReturnTrap is that of a uretprobe's trampoline.
	ReturnTrap
	traps
)

// Charge has the uprobe's runs counted as traps of that kind, in later links.
func (u *Uprobe) Charge(t Trap) { u.cookie |= uint64(t) << trapShift }

// SampleEvery is how many runs of programs one timed run stands for. It is
// prime, as the programs of a loop take turns.
const SampleEvery = 61

// longestRun is where a timed run is taken to have been preempted.
const longestRun = time.Millisecond

// Meter is what the probes have cost one CPU. It is written without atomics, as a
// count that preemption loses does an estimate no harm.
type Meter struct {
	_     structs.HostLayout
	Traps [traps]uint64
	// Sampled is the nanoseconds that the timed runs took.
	Sampled uint64
	// Untimed counts the runs since the last that was timed, and Started is the
	// start of this one, or 0.
	Untimed, Started uint64
}

const (
	sampledAt = int(unsafe.Offsetof(Meter{}.Sampled))
	untimedAt = int(unsafe.Offsetof(Meter{}.Untimed))
	startedAt = int(unsafe.Offsetof(Meter{}.Started))
)

// EmptyProgram only returns, so a hit of it costs what the trap does.
func EmptyProgram(mode Mode) *ebpf.ProgramSpec {
	spec := uprobeSpec(asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}, mode, false)
	spec.Name = "gp_cost"
	return spec
}

func meterMap() *ebpf.MapSpec {
	spec := array(MeterMap, int(unsafe.Sizeof(Meter{})), 1)
	spec.Type = ebpf.PerCPUArray
	return spec
}

// findMeter leaves the CPU's Meter in R9.
func (e *emitter) findMeter(missing string) {
	e.emit(asm.StoreImm(asm.RFP, wordVar, 0, asm.Word))
	e.lookup(MeterMap, wordVar, missing)
	e.emit(asm.Mov.Reg(asm.R9, asm.R0))
}

// startMeter counts the trap that cookieVar names, and begins to time some runs.
func (e *emitter) startMeter() {
	untimed := e.label("untimed")
	e.metered = true
	e.findMeter(exitLabel)
	e.emit(
		getVar(asm.R1, cookieVar), asm.RSh.Imm(asm.R1, trapShift), asm.And.Imm(asm.R1, int32(traps-1)), asm.LSh.Imm(asm.R1, 3),
		asm.Add.Reg(asm.R0, asm.R1), load(asm.R1, asm.R0, 0), asm.Add.Imm(asm.R1, 1), store(asm.R0, 0, asm.R1),
		asm.Mov.Imm(asm.R0, 0), load(asm.R1, asm.R9, untimedAt), asm.Add.Imm(asm.R1, 1), asm.JLT.Imm(asm.R1, SampleEvery, untimed),
		asm.FnKtimeGetNs.Call(), asm.Mov.Imm(asm.R1, 0),
	)
	e.mark(untimed)
	e.emit(store(asm.R9, untimedAt, asm.R1), store(asm.R9, startedAt, asm.R0))
}

// stopMeter ends a run that may be timed.
func (e *emitter) stopMeter() {
	done := e.label("metered")
	e.findMeter(done)
	e.emit(
		load(asm.R1, asm.R9, startedAt), asm.JEq.Imm(asm.R1, 0, done),
		asm.FnKtimeGetNs.Call(), load(asm.R2, asm.R9, startedAt), asm.Sub.Reg(asm.R0, asm.R2),
	)
	e.clear(asm.R9, startedAt, 8)
	e.emit(
		asm.JGT.Imm(asm.R0, int32(longestRun), done),
		load(asm.R1, asm.R9, sampledAt), asm.Add.Reg(asm.R1, asm.R0), store(asm.R9, sampledAt, asm.R1),
	)
	e.mark(done)
}

// loadGeneration leaves Control.Generation in dst, less Paused.
func (e *emitter) loadGeneration(dst asm.Register) {
	e.emit(load(dst, rControl, generationAt), asm.And.Imm(dst, Paused-1))
}
