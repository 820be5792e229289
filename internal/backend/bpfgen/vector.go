package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// A probe's context has no vector registers. They are read from where the kernel
// put them when it switched the thread out, which preempt.go brings about. That
// copy is the thread's own until it returns to the program.

// opUnsaved is a leaf that is 0 if the copy was made during this hit.
const opUnsaved ir.Op = "unsaved"

const (
	vectorSize = 16
	// legacyState is the size of x86's state where it has no header.
	legacyState = 512
	// xsaveSSE is set in the header unless the xmm registers are all zero.
	xsaveSSE = 1 << 1
	// svcrStreaming is arm64's streaming mode, which has a vector length of its own.
	svcrStreaming = 1
)

// FindVectors fails if this kernel's types do not say where it saves the registers.
func FindVectors(a ir.Arch) error {
	e := newEmitter(&Config{Arch: a})
	e.checkVectorState()
	e.vector(ir.Vector(a, 0))
	return e.err
}

// requireVectors fails unless the vector registers can be read.
func (l *lowerer) requireVectors(dst slot, f failure) {
	l.readsVectors = true
	saved := l.newLabel()
	l.add(step{form: form{op: opLeaf}, dst: dst, leaf: &ir.Expr{Op: opUnsaved}})
	l.goIf(dst, asm.JEq, constant(0), saved)
	l.give(f, constant(int64(l.Plan.Tables.Status(ir.NotSaved))))
	l.place(saved)
}

// vector leaves in R0 a word of a saved vector register. It uses R9.
func (e *emitter) vector(x *ir.Expr) {
	n, word, _ := x.VectorWord()
	done := e.label("after_vector")
	if e.Arch == ir.ARM64 {
		e.vectorOfARM64(n, word, done)
	} else {
		e.vectorOfX86(n, word, done)
	}
	e.mark(done)
}

// fpState leaves in R0 the thread's struct fpstate.
func (e *emitter) fpState() {
	if hasMember("task_struct.thread.fpu") {
		e.current("task_struct.thread.fpu.fpstate")
		return
	}
	// From Linux 6.16, struct fpu follows the task.
	_, size := e.member("task_struct")
	e.current()
	e.address(asm.R0, asm.R0, size)
	e.chase("fpu.fpstate")
}

func (e *emitter) vectorOfX86(n, word int, done string) {
	written := e.label("xmm_written")
	inState := func(path string) {
		e.emit(asm.Mov.Reg(asm.R0, asm.R9))
		e.chase(path)
	}
	e.fpState()
	e.emit(asm.Mov.Reg(asm.R9, asm.R0))
	inState("fpstate.size")
	e.emit(asm.JLE.Imm(asm.R0, legacyState, written))
	inState("fpstate.regs.xsave.header.xfeatures")
	e.emit(asm.And.Imm(asm.R0, xsaveSSE), asm.JEq.Imm(asm.R0, 0, done))
	e.mark(written)
	registers, _ := e.member("fpstate.regs.fxsave.xmm_space")
	e.emit(asm.Mov.Reg(asm.R0, asm.R9))
	e.readKernel(registers+n*vectorSize+8*word, 8)
}

// knowsSVEFormat reports whether a task says which of its two copies is the live one.
func knowsSVEFormat() bool { return hasMember("task_struct.thread.fp_type") }

func (e *emitter) vectorOfARM64(n, word int, done string) {
	if knowsSVEFormat() {
		// A thread that has used SVE keeps each register at the start of a longer one.
		plain := e.label("fpsimd")
		e.current("task_struct.thread.fp_type")
		e.emit(asm.JNE.Imm(asm.R0, int32(e.enumerator("fp_type", "FP_STATE_SVE")), plain))
		lengths, _ := e.member("task_struct.thread.vl")
		e.current("task_struct.thread.svcr")
		e.emit(asm.And.Imm(asm.R0, svcrStreaming), asm.Mul.Imm(asm.R0, 4), asm.Mov.Reg(asm.R9, asm.R0))
		e.current()
		e.emit(asm.Add.Reg(asm.R0, asm.R9))
		e.readKernel(lengths, 4)
		e.emit(asm.Mul.Imm(asm.R0, int32(n)), asm.Mov.Reg(asm.R9, asm.R0))
		e.current("task_struct.thread.sve_state")
		e.emit(asm.Add.Reg(asm.R0, asm.R9))
		e.readKernel(8*word, 8)
		e.jump(done)
		e.mark(plain)
	}
	registers, _ := e.member("task_struct.thread.uw.fpsimd_state.vregs")
	e.current()
	e.readKernel(registers+n*vectorSize+8*word, 8)
}

// checkVectorState exits if the thread's copy is not where vector would look.
func (e *emitter) checkVectorState() {
	const largestState = 1 << 16
	switch {
	case e.Arch != ir.ARM64:
		e.fpState()
		e.chase("fpstate.size")
		e.emit(asm.JLT.Imm(asm.R0, legacyState, exitLabel), asm.JGT.Imm(asm.R0, largestState, exitLabel))
	case !knowsSVEFormat():
		e.current("task_struct.thread.sve_state")
		e.emit(asm.JNE.Imm(asm.R0, 0, exitLabel))
	}
}

func hasMember(path string) bool {
	trial := newEmitter(nil)
	trial.member(path)
	return trial.err == nil
}
