package bpfgen

import (
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/goprobe/goprobe/internal/ir"
)

// The machine is a function that bpf_loop calls once for each step. All its
// state is in the scratch slot.
const (
	machineLabel = "gp_machine"
	runLabel     = "gp_run"
	// maxSteps bounds one run, and so the time that a hit can take.
	maxSteps = 1 << 20

	rFrame = asm.R6
	rStep  = asm.R8
)

// An element of the trail, which has one for each object that is being read.
const (
	trailAddressAt = 0
	trailTypeAt    = 8  // u32
	trailResumeAt  = 12 // u32, the step after the call
	trailFrameAt   = 16 // u32, the caller's
	trailLevelAt   = 20 // u32, the caller's
	trailSize      = 24
)

// runMachine runs the table from a step until opStop, or maxSteps.
func (e *emitter) runMachine(start int64) {
	e.emit(load32(asm.R1, rRecord, slotAt), asm.Mov.Imm(asm.R2, int32(start)), asm.Call.Label(runLabel))
}

// appendMachine adds the machine to a finished program that runs it. It is
// started by a global function, which the verifier checks once, not at each call.
func (e *emitter) appendMachine() {
	if !e.targets[runLabel] {
		return
	}
	integer := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	function := func(at int, name string, linkage btf.FuncLinkage, params ...btf.FuncParam) {
		e.insns[at] = btf.WithFuncMetadata(e.insns[at], &btf.Func{Name: name, Linkage: linkage, Type: &btf.FuncProto{Return: integer, Params: params}})
	}
	function(0, "gp_main", btf.StaticFunc)
	start := len(e.insns)
	e.run()
	function(start, runLabel, btf.GlobalFunc, btf.FuncParam{Name: "scratch", Type: integer}, btf.FuncParam{Name: "step", Type: integer})
	start = len(e.insns)
	e.machine()
	function(start, machineLabel, btf.StaticFunc)
}

// run takes the index of a scratch slot, and the step to start from.
func (e *emitter) run() {
	done := e.label("ran")
	e.mark(runLabel)
	e.emit(store32(asm.RFP, wordVar, asm.R1), asm.Mov.Reg32(asm.R9, asm.R2))
	e.lookup(e.slots(), wordVar, done)
	e.address(rRecord, asm.R0, -e.trailAt())
	e.clear(rRecord, frameAt, machineStateSize)
	e.emit(
		store(rRecord, e.framesAt(), asm.R1), // zeroSlot, which straight code never reads
		store(rRecord, nextStepAt, asm.R9), setVar(wordVar, rRecord), asm.Mov.Imm(asm.R1, maxSteps),
		asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: asm.R2, Src: asm.PseudoFunc, Constant: -1}.WithReference(machineLabel),
	)
	e.address(asm.R3, asm.RFP, wordVar)
	e.emit(asm.Mov.Imm(asm.R4, 0), asm.FnLoop.Call())
	e.mark(done)
	e.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
	e.targets[machineLabel] = true
}

// machine runs one step.
func (e *emitter) machine() {
	m := machine{e, e.label("jump"), e.label("next"), e.label("stop")}
	e.mark(machineLabel)
	e.emit(
		load(rRecord, asm.R2, 0),
		load(asm.R1, rRecord, nextStepAt), asm.JGT.Imm(asm.R1, int32(len(e.table.code)-stepSize), m.stop),
		mapValue(rStep, stepsMap), asm.Add.Reg(rStep, asm.R1),
		asm.Add.Imm(asm.R1, stepSize), store(rRecord, nextStepAt, asm.R1),
		load(rFrame, rRecord, frameAt), asm.JGT.Imm(rFrame, int32(e.stackSize()), m.stop), asm.Add.Reg(rFrame, rRecord),
	)
	m.field(asm.R1, stepFormAt, asm.Byte)
	m.dispatch(0, len(e.table.forms))
	e.mark(m.jumping)
	m.field(asm.R0, stepTargetAt, asm.Word)
	e.emit(load(asm.R1, rRecord, nextStepAt), asm.Add.Reg(asm.R1, asm.R0), asm.Add.Imm32(asm.R1, -stepSize), store(rRecord, nextStepAt, asm.R1))
	e.mark(m.next)
	e.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
	e.mark(m.stop)
	e.emit(asm.Mov.Imm(asm.R0, 1), asm.Return())
}

// machine is a step whose operands are in the table.
type machine struct {
	*emitter
	// These labels go to the step's target, to the next step, and out.
	jumping, next, stop string
}

// dispatch searches for the form numbered R1, among those from low to high.
func (m machine) dispatch(low, high int) {
	if high-low > 1 {
		middle, upper := (low+high)/2, m.label("form")
		m.emit(asm.JGE.Imm(asm.R1, int32(middle), upper))
		m.dispatch(low, middle)
		m.mark(upper)
		m.dispatch(middle, high)
		return
	}
	switch s := m.table.forms[low]; s.op {
	case opBlock:
		m.block()
	case opCall:
		m.call(s.counted)
	case opReturn:
		m.resume()
	case opStop:
		m.jump(m.stop)
	default:
		m.execute(s, m)
	}
	m.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
}

func (m machine) field(dst asm.Register, at int16, size asm.Size) {
	m.emit(asm.LoadMem(dst, rStep, at, size))
}

// slot points dst, less framesAt, at the slot that a field of the step names.
func (m machine) slot(dst asm.Register, at int16) {
	m.field(dst, at, asm.Byte)
	m.emit(asm.LSh.Imm(dst, 3), asm.Add.Reg(dst, rFrame))
}

func (m machine) get(dst asm.Register, f field) {
	m.slot(dst, map[field]int16{dstField: stepDstAt, aField: stepAAt}[f])
	m.emit(load(dst, dst, m.framesAt()))
}

func (m machine) getB(dst asm.Register) {
	m.slot(dst, stepBAt)
	m.field(asm.R5, stepNAt, asm.DWord)
	m.emit(load(dst, dst, m.framesAt()), asm.Add.Reg(dst, asm.R5))
}

func (m machine) set() {
	m.slot(asm.R5, stepDstAt)
	m.emit(store(asm.R5, m.framesAt(), asm.R0))
}

func (m machine) locate(f field, size int) (asm.Register, int) {
	m.get(asm.R5, aField)
	m.field(asm.R4, map[field]int16{atField: stepAtAt, statusField: stepStatusAt}[f], asm.Half)
	m.emit(asm.Add.Reg(asm.R5, asm.R4), asm.JGT.Imm(asm.R5, int32(scratchPrefix+m.recordSize()-size), m.stop), asm.Add.Reg(asm.R5, rRecord))
	return asm.R5, -scratchPrefix
}

func (m machine) target() string           { return m.jumping }
func (m machine) mostRoom() int            { return m.Plan.MaxString }
func (m machine) ownRoom(dst asm.Register) { m.field(dst, stepRoomAt, asm.Half) }

func (m machine) room(dst asm.Register) {
	m.ownRoom(dst)
	m.emit(
		load(asm.R4, rRecord, limitAt), load(asm.R5, rRecord, cursorAt), asm.Sub.Reg(asm.R4, asm.R5),
		// Text that is in no block may have passed the limit, which leaves 0.
		asm.Mov.Reg(asm.R5, asm.R4), asm.RSh.Imm(asm.R5, 63), asm.Xor.Imm(asm.R5, 1), asm.Mul.Reg(asm.R4, asm.R5),
	)
	m.lesser(dst, asm.R4)
}

func (m machine) block() {
	m.cursor(asm.R0, 0, m.jumping)
	m.ownRoom(asm.R1)
	m.emit(
		asm.Add.Reg(asm.R1, asm.R0), load(asm.R2, rRecord, limitAt), asm.JGT.Reg(asm.R1, asm.R2, m.jumping), store(rRecord, cursorAt, asm.R1),
		asm.Mov.Reg(asm.R2, rRecord), asm.Add.Reg(asm.R2, asm.R0),
	)
	m.clear(asm.R2, 0, 8)
	m.set()
}

// call starts on an object. With the stack full it only leaves blockSlot at 0.
func (m machine) call(counted bool) {
	frames, trail := m.framesAt(), m.trailAt()
	m.get(asm.R0, aField)
	m.field(asm.R3, stepNAt, asm.Word)
	m.emit(load(asm.R9, rRecord, levelAt))
	if counted {
		m.ownRoom(asm.R1)
		m.emit(asm.JGE.Reg(asm.R9, asm.R1, m.jumping))
		m.leaveInCycle()
	}
	m.slot(asm.R5, stepDstAt)
	m.clear(asm.R5, frames, 8*int(addressSlot))
	m.emit(store(asm.R5, frames+8*int(addressSlot), asm.R0))
	m.field(asm.R5, stepDstAt, asm.Byte)
	m.emit(
		load(asm.R1, rRecord, frameAt), asm.LSh.Imm(asm.R5, 3), asm.Add.Reg(asm.R5, asm.R1), asm.JGT.Imm(asm.R5, int32(m.stackSize()), m.next),
		load(asm.R2, rRecord, openAt), asm.JGE.Imm(asm.R2, ir.MaxNesting, m.next),
		asm.Mul.Imm(asm.R2, trailSize), asm.Add.Reg(asm.R2, rRecord),
		store(asm.R2, trail+trailAddressAt, asm.R0), store32(asm.R2, trail+trailTypeAt, asm.R3),
		store32(asm.R2, trail+trailFrameAt, asm.R1), store(rRecord, frameAt, asm.R5), store32(asm.R2, trail+trailLevelAt, asm.R9),
		load(asm.R1, rRecord, nextStepAt), store32(asm.R2, trail+trailResumeAt, asm.R1),
		asm.Mul.Imm(asm.R3, stepSize), store(rRecord, nextStepAt, asm.R3),
		load(asm.R1, rRecord, openAt), asm.Add.Imm(asm.R1, 1), store(rRecord, openAt, asm.R1),
	)
	if counted {
		m.emit(asm.Add.Imm(asm.R9, 1), store(rRecord, levelAt, asm.R9))
	}
}

// leaveInCycle goes to the target if the object at R0, of type R3, is on the trail.
func (m machine) leaveInCycle() {
	fresh := m.label("fresh")
	m.emit(load(asm.R2, rRecord, openAt))
	for i := range ir.MaxNesting {
		other, at := m.label("other"), m.trailAt()+i*trailSize
		m.emit(
			asm.JLE.Imm(asm.R2, int32(i), fresh),
			load(asm.R1, rRecord, at+trailAddressAt), asm.JNE.Reg(asm.R1, asm.R0, other),
			load32(asm.R1, rRecord, at+trailTypeAt), asm.JEq.Reg(asm.R1, asm.R3, m.jumping),
		)
		m.mark(other)
	}
	m.mark(fresh)
}

// resume goes back to the step after the last call.
func (m machine) resume() {
	m.emit(
		load(asm.R2, rRecord, openAt), asm.Add.Imm(asm.R2, -1), asm.JGE.Imm(asm.R2, ir.MaxNesting, m.stop), store(rRecord, openAt, asm.R2),
		asm.Mul.Imm(asm.R2, trailSize), asm.Add.Reg(asm.R2, rRecord),
	)
	for _, saved := range [][2]int{{trailResumeAt, nextStepAt}, {trailFrameAt, frameAt}, {trailLevelAt, levelAt}} {
		m.emit(load32(asm.R1, asm.R2, m.trailAt()+saved[0]), store(rRecord, saved[1], asm.R1))
	}
}
