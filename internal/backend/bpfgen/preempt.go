package bpfgen

import (
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// Where a value is in a vector register, a third program runs before the others.
// It rings its CPU's bell, on which a thread of goprobe waits at real-time
// priority, and stays preemptible until that thread has displaced it. Only then
// does it leave a receipt, which the program that reads the values takes away.

// BellsMap has a Bell for each possible CPU. Whoever loads the programs fills it.
const BellsMap = "gp_bells"

const (
	receiptsMap = "gp_receipts"
	// A receipt is all key: the thread, then the point.
	receiptSize = 16
	maxReceipts = 16384
	// preemptTries bounds how long a thread waits for a switch that may not come.
	preemptTries = 200
)

// Bell describes a user ring buffer, which is never written. Draining one can
// wake whoever polls it, and a sleepable program may do that.
func Bell() *ebpf.MapSpec {
	return &ebpf.MapSpec{Name: "gp_bell", Type: ebpf.UserRingbuf, MaxEntries: uint32(os.Getpagesize())}
}

func (c *Config) preemptionMaps() []*ebpf.MapSpec {
	receipts := hash(receiptsMap, receiptSize, 4, maxReceipts)
	receipts.Type = ebpf.LRUHash // one is left behind when the probes are silenced during a hit
	return []*ebpf.MapSpec{
		receipts,
		{Name: BellsMap, Type: ebpf.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: uint32(c.CPUs), InnerMap: Bell()},
	}
}

// preempters returns the programs for the points that read vector registers.
func (c *Config) preempters(points []point) ([]Program, error) {
	var programs []Program
	for index, p := range points {
		if !p.readsVectors {
			continue
		}
		i := slices.IndexFunc(programs, func(q Program) bool { return q.Target == p.target && q.Uretprobe == p.uretprobe })
		if i < 0 {
			spec, err := c.preempter(p.target.Mode)
			if err != nil {
				return nil, err
			}
			i, programs = len(programs), append(programs, Program{Spec: spec, Target: p.target, Uretprobe: p.uretprobe})
		}
		programs[i].Uprobes = append(programs[i].Uprobes, Uprobe{Offset: p.Offset, Semaphore: p.semaphore, Label: p.label, cookie: uint64(index)})
	}
	return programs, nil
}

func (c *Config) preempter(mode Mode) (*ebpf.ProgramSpec, error) {
	const rSwitches, ignoreLabel = rRecord, "gp_ignore"
	e := newEmitter(c)
	e.mode = mode
	// No receipt of an earlier hit may stand, even if this one goes no further.
	e.emit(asm.Mov.Reg(rContext, asm.R1), asm.FnGetAttachCookie.Call(), store32(asm.RFP, pointVar, asm.R0))
	e.onReceipt(asm.FnMapDeleteElem)
	e.emit(asm.Mov.Reg(asm.R1, rContext))
	e.prologue(&batch{})
	e.checkScope(true)
	if e.Rows > 1 { // only readers wait on the bells
		e.emit(load(asm.R1, rControl, activeAt), asm.JEq.Imm(asm.R1, 0, exitLabel))
	}
	e.checkVectorState()
	e.switchCount()
	e.emit(asm.Mov.Reg(rSwitches, asm.R0))
	e.ringBell(ignoreLabel)

	again, switched := e.label("again"), e.label("switched")
	e.emit(asm.Mov.Imm(asm.R1, preemptTries), setVar(loopVar, asm.R1))
	e.mark(again)
	e.yield()
	e.switchCount()
	e.emit(asm.JNE.Reg(asm.R0, rSwitches, switched))
	e.countDown(again, exitLabel)
	e.mark(switched)
	e.onReceipt(asm.FnMapUpdateElem)

	insns, err := e.finish(0)
	function := func(ins asm.Instruction, name string) asm.Instruction {
		return btf.WithFuncMetadata(ins, &btf.Func{Name: name, Type: &btf.FuncProto{Return: &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}}})
	}
	insns[0] = function(insns[0], "gp_main")
	insns = append(insns, function(asm.Mov.Imm(asm.R0, 1).WithSymbol(ignoreLabel), ignoreLabel), asm.Return())
	spec := uprobeSpec(insns, mode, true)
	spec.Name = "gp_preempt"
	return spec, err
}

// ringBell drains the CPU's bell into a callback that is never called.
func (e *emitter) ringBell(callback string) {
	const forceWakeup = 2 // BPF_RB_FORCE_WAKEUP
	e.emit(asm.FnGetSmpProcessorId.Call(), store32(asm.RFP, wordVar, asm.R0))
	e.lookup(BellsMap, wordVar, exitLabel)
	e.emit(
		asm.Mov.Reg(asm.R1, asm.R0),
		asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: asm.R2, Src: asm.PseudoFunc, Constant: -1}.WithReference(callback),
		asm.Mov.Imm(asm.R3, 0), asm.Mov.Imm(asm.R4, forceWakeup), asm.FnUserRingbufDrain.Call(),
	)
}

// yield reads a byte of the stack as another process would, for the sake of a
// point on that path where even a kernel without preemption reschedules.
func (e *emitter) yield() {
	e.emit(asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R4, asm.R0))
	e.register("sp")
	e.address(asm.R1, asm.RFP, wordVar)
	e.emit(asm.Mov.Imm(asm.R2, 1), asm.Mov.Reg(asm.R3, asm.R0), asm.Mov.Imm(asm.R5, 0), asm.FnCopyFromUserTask.Call())
}

// switchCount leaves in R0 how often the thread has been switched out. It uses R9.
func (e *emitter) switchCount() {
	e.current("task_struct.nvcsw")
	e.emit(asm.Mov.Reg(asm.R9, asm.R0))
	e.current("task_struct.nivcsw")
	e.emit(asm.Add.Reg(asm.R0, asm.R9))
}

// onReceipt calls a map's helper with the key of this thread and point.
func (e *emitter) onReceipt(helper asm.BuiltinFunc) {
	e.emit(
		asm.FnGetCurrentPidTgid.Call(), setVar(callKeyVar, asm.R0),
		load32(asm.R1, asm.RFP, pointVar), setVar(callKeyVar+8, asm.R1), asm.Mov.Imm(asm.R4, 0),
	)
	e.address(asm.R3, asm.RFP, callKeyVar)
	e.onMap(helper, receiptsMap, callKeyVar)
}

// takeReceipt sets unsavedVar. The program that touches leaves the receipt there.
func (e *emitter) takeReceipt() {
	if !e.touching {
		e.onReceipt(asm.FnMapDeleteElem)
		e.emit(setVar(unsavedVar, asm.R0))
		return
	}
	missing := e.label("no_receipt")
	e.onReceipt(asm.FnMapLookupElem)
	e.emit(asm.Mov.Imm(asm.R1, 1), asm.JEq.Imm(asm.R0, 0, missing), asm.Mov.Imm(asm.R1, 0))
	e.mark(missing)
	e.emit(setVar(unsavedVar, asm.R1))
}
