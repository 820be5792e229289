package bpfgen

import (
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/goprobe/goprobe/internal/ir"
)

// threadPointer leaves in R0 the base of thread-local storage.
func (e *emitter) threadPointer() {
	switch e.Arch {
	case ir.ARM64:
		e.arm64ThreadPointer()
	case ir.I386:
		// A libc takes the thread's first segment descriptor, which keeps the
		// base in bits 16 to 39 and 56 to 63.
		offset, _ := e.member("task_struct.thread.tls_array")
		e.current()
		e.readKernel(offset, 8)
		e.emit(
			asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 56), asm.LSh.Imm(asm.R1, 24),
			asm.RSh.Imm(asm.R0, 16), asm.And.Imm(asm.R0, 0xffffff), asm.Or.Reg(asm.R0, asm.R1),
		)
	default:
		e.current("task_struct.thread.fsbase")
	}
}

// arm64ThreadPointer gives 0, which faults, for a value that is left from before
// an exec. A program sets the register itself, and the kernel saves it only at a
// switch. glibc's list of robust futexes, just below the true value, tells.
func (e *emitter) arm64ThreadPointer() {
	const threadSize = 4096 // more than glibc's struct pthread
	pointer, _ := e.member("task_struct.thread.uw.tp_value")
	path := "task_struct.robust_list"
	if spec, err := kernelTypes(); err == nil && spec.TypeByName("futex_sched_data", new(*btf.Struct)) == nil {
		path = "task_struct.futex.robust_list" // in Linux 7
	}
	done := e.label("thread_pointer")
	e.current(path) // which leaves it in wordVar too
	e.emit(
		asm.FnGetCurrentTaskBtf.Call(), load(asm.R0, asm.R0, pointer), load(asm.R1, asm.RFP, wordVar),
		asm.JEq.Imm(asm.R1, 0, done),
		asm.Mov.Reg(asm.R2, asm.R0), asm.Sub.Reg(asm.R2, asm.R1), asm.JLT.Imm(asm.R2, threadSize, done),
		asm.Mov.Imm(asm.R0, 0),
	)
	e.mark(done)
}
