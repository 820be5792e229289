package bpfgen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// threadPointer leaves in R0 the base of thread-local storage.
func (e *emitter) threadPointer() {
	switch e.Arch {
	case ir.ARM64:
		e.current("task_struct.thread.uw.tp_value")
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
