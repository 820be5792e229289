// Package arch knows the instruction sets that goprobe compiles for: their
// registers and calling conventions, where their instructions begin, how a
// function is left, and where a probe costs least.
package arch

import "github.com/goprobe/goprobe/internal/ir"

// Arch describes one instruction set. Registers go by the kernel's names,
// without the percent sign. An Arch is shared and must not be changed.
type Arch struct {
	Name ir.Arch
	// PtrSize is the size of a pointer, and of a general register.
	PtrSize int
	// IP, SP and FP name the instruction, stack and frame pointers.
	IP, SP, FP string
	// Link holds the return address at entry. It is empty where a call pushes it.
	Link string
	// EntryCFA is the distance from the stack pointer up to the canonical frame
	// address, at a function's first instruction and at its return instructions.
	EntryCFA int64
	// RegsSize is the size of the kernel's pt_regs, as a BPF program sees it.
	RegsSize int
	// C is the platform's calling convention. Go is Go's internal one.
	C, Go Convention
	// G holds the running goroutine in Go code. It is empty on 386.
	G string
	// Vectors counts the vector registers that a probe can read.
	Vectors int

	set    instructionSet
	ptRegs []string // in the order of the kernel's struct
	dwarf  []string // by DWARF number
	// dwarfVector is the DWARF number of the first vector register.
	dwarfVector uint64
	registers   map[string]Register
}

// Convention says where a call keeps its integer and pointer values.
type Convention struct {
	// Args and Results are in order. Values past them are on the stack.
	Args, Results []string
	// FloatArgs counts the vector registers that take arguments.
	FloatArgs int
	// StackArgs is the distance from the stack pointer at entry up to the first
	// argument on the stack.
	StackArgs int64
	// IndirectResult points, at entry, to a result that is returned in memory.
	// It is empty where that pointer is a hidden first argument, or in Go.
	IndirectResult string
}

// For returns the description of an instruction set, or nil if it is not one
// of probe's constants.
func For(name ir.Arch) *Arch {
	switch name {
	case ir.AMD64:
		return amd64
	case ir.I386:
		return i386
	case ir.ARM64:
		return arm64
	default:
		return nil
	}
}

var amd64 = &Arch{
	Name: ir.AMD64, PtrSize: 8, IP: "ip", SP: "sp", FP: "bp", EntryCFA: 8, G: "r14",
	Vectors: 16, dwarfVector: 17,
	RegsSize: 8 * len(x86PtRegs),
	C: Convention{
		Args:    []string{"di", "si", "dx", "cx", "r8", "r9"},
		Results: []string{"ax", "dx"}, FloatArgs: 8, StackArgs: 8,
	},
	Go:        Convention{Args: amd64GoRegs, Results: amd64GoRegs, FloatArgs: 15, StackArgs: 8},
	ptRegs:    x86PtRegs,
	dwarf:     append(append([]string{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"}, numbered("r", 8, 15)...), "ip"),
	registers: x86Registers(8),
	set:       x86{long: true},
}

var amd64GoRegs = []string{"ax", "bx", "cx", "di", "si", "r8", "r9", "r10", "r11"}

// i386 programs run on a 64-bit kernel, so they have its pt_regs.
var i386 = &Arch{
	Name: ir.I386, PtrSize: 4, IP: "ip", SP: "sp", FP: "bp", EntryCFA: 4,
	Vectors: 8, dwarfVector: 21,
	RegsSize:  8 * len(x86PtRegs),
	C:         Convention{Results: []string{"ax", "dx"}, StackArgs: 4},
	Go:        Convention{StackArgs: 4},
	ptRegs:    x86PtRegs,
	dwarf:     []string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "ip"},
	registers: x86Registers(4),
	set:       x86{},
}

var arm64 = &Arch{
	Name: ir.ARM64, PtrSize: 8, IP: "pc", SP: "sp", FP: "x29", Link: "x30", G: "x28",
	Vectors: 32, dwarfVector: 64,
	RegsSize: 8 * len(arm64PtRegs),
	C: Convention{
		Args: numbered("x", 0, 7), Results: numbered("x", 0, 1), FloatArgs: 8, IndirectResult: "x8",
	},
	// Go keeps the word at the stack pointer for the caller's link register.
	Go:        Convention{Args: numbered("x", 0, 15), Results: numbered("x", 0, 15), FloatArgs: 16, StackArgs: 8},
	ptRegs:    arm64PtRegs,
	dwarf:     append(numbered("x", 0, 30), "sp", "pc"),
	registers: arm64Registers(),
	set:       aarch64{},
}
