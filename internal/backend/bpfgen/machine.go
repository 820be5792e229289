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
	word, scratch := &btf.Int{Name: "long", Size: 8}, btf.FuncParam{Name: "scratch", Type: integer}
	function := func(at int, name string, linkage btf.FuncLinkage, params ...btf.FuncParam) {
		e.insns[at] = btf.WithFuncMetadata(e.insns[at], &btf.Func{Name: name, Linkage: linkage, Type: &btf.FuncProto{Return: integer, Params: params}})
	}
	function(0, "gp_main", btf.StaticFunc)
	start := len(e.insns)
	e.run()
	function(start, runLabel, btf.GlobalFunc, scratch, btf.FuncParam{Name: "step", Type: integer})
	start = len(e.insns)
	e.machine()
	function(start, machineLabel, btf.StaticFunc)
	if start = len(e.insns); e.targets[fillLabel] {
		e.fill()
		function(start, fillLabel, btf.GlobalFunc, scratch, btf.FuncParam{Name: "addr", Type: word}, btf.FuncParam{Name: "size", Type: word})
	}
}

// run takes the index of a scratch slot, and the step to start from.
func (e *emitter) run() {
	done := e.label("ran")
	e.mark(runLabel)
	e.emit(asm.Mov.Reg32(asm.R9, asm.R2))
	e.findScratch(done)
	e.forget()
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

// findScratch sets rRecord for the scratch slot whose index is in R1.
func (e *emitter) findScratch(missing string) {
	e.emit(store32(asm.RFP, wordVar, asm.R1))
	e.lookup(e.slots(), wordVar, missing)
	e.address(rRecord, asm.R0, -e.slotStart())
}

// machine runs one step from the table, or compiled ones up to a loop or a call.
func (e *emitter) machine() {
	m := machine{e, e.label("jump"), e.label("next"), e.label("stop"), map[*routine]map[int]string{}}
	for _, r := range e.table.compiled {
		m.entries[r] = map[int]string{}
	}
	e.mark(machineLabel)
	e.emit(
		load(rRecord, asm.R2, 0),
		load(asm.R1, rRecord, nextStepAt), asm.JGT.Imm(asm.R1, int32(len(e.table.code)-stepSize), m.stop),
		mapValue(rStep, stepsMap), asm.Add.Reg(rStep, asm.R1),
		asm.Add.Imm(asm.R1, stepSize), store(rRecord, nextStepAt, asm.R1),
		load(rFrame, rRecord, frameAt), asm.JGT.Imm(rFrame, int32(e.stackSize()), m.stop), asm.Add.Reg(rFrame, rRecord),
	)
	m.field(asm.R1, stepFormAt, asm.Half)
	m.dispatch(0, len(e.table.forms))
	for _, r := range e.table.compiled {
		m.compiled(r, m.entries[r])
	}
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
	// entries has the labels that opEnter goes to.
	entries map[*routine]map[int]string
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
	case opEnter:
		m.entries[s.routine][s.entry] = m.label("entry")
		m.jump(m.entries[s.routine][s.entry])
	case opCall:
		m.call(s.counted)
	default:
		m.step(s, m)
	}
	m.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
}

// step emits what is the same for a step in the table and a compiled one.
func (m machine) step(s form, o operands) {
	switch {
	case s.op == opBlock:
		m.block(o)
	case s.op == opReturn:
		m.resume()
		m.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
	case s.op == opStop:
		m.jump(m.stop)
	case s.op == opForget && !m.touching:
		m.forget()
	case s.op == opForget:
	case s.op == opLoad && m.cacheSize() > 0:
		o.getB(asm.R0)
		m.readCached(s.size, o.target())
		o.set()
	default:
		m.execute(s, o)
	}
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
	m.withinLimit(dst)
}

// withinLimit lowers dst to what is left of the arena.
func (e *emitter) withinLimit(dst asm.Register) {
	e.emit(
		load(asm.R4, rRecord, limitAt), load(asm.R5, rRecord, cursorAt), asm.Sub.Reg(asm.R4, asm.R5),
		// Text that is in no block may have passed the limit, which leaves 0.
		asm.Mov.Reg(asm.R5, asm.R4), asm.RSh.Imm(asm.R5, 63), asm.Xor.Imm(asm.R5, 1), asm.Mul.Reg(asm.R4, asm.R5),
	)
	e.lesser(dst, asm.R4)
}

func (m machine) block(o operands) {
	m.cursor(asm.R0, 0, o.target())
	o.ownRoom(asm.R1)
	m.emit(
		asm.Add.Reg(asm.R1, asm.R0), load(asm.R2, rRecord, limitAt), asm.JGT.Reg(asm.R1, asm.R2, o.target()), store(rRecord, cursorAt, asm.R1),
		asm.Mov.Reg(asm.R2, rRecord), asm.Add.Reg(asm.R2, asm.R0),
	)
	m.clear(asm.R2, 0, 8)
	o.set()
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
