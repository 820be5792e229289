package bpfgen

import (
	"fmt"

	"github.com/cilium/ebpf/asm"
)

// Registers that keep one meaning throughout a program. R9 is free for any
// emitter that calls no other.
const (
	rContext = asm.R6
	rRecord  = asm.R7
	rControl = asm.R8
)

// Places on the BPF stack, 8 bytes each unless noted.
const (
	cookieVar  = -8
	unsavedVar = -16 // 0 if the vector registers can be read
	pidVar     = -24 // u32
	tidVar     = -20 // u32
	wordVar    = -32 // where helpers put a word, and small map keys
	callKeyVar = -56 // callKeySize bytes
	pointVar   = -64 // u32, the index of the attach point
	loopVar    = -72
	taskVar    = -80
	returnVar  = -88 // a return address
	// firstTemp is the first place that is free, from here down.
	firstTemp = -96
)

// exitLabel ends every program.
const exitLabel = "exit"

// emitter assembles one program and keeps its first error. It drops what no
// jump reaches, which the verifier would refuse.
type emitter struct {
	*Config
	mode Mode
	// touching is set in the sleepable program, which only faults pages in.
	touching bool
	// readsVectors is set once a value has needed a vector register.
	readsVectors bool
	// metered is set once the program has started the meter.
	metered bool
	insns   asm.Instructions
	err     error

	labels  int
	pending string
	aliases map[string]string
	targets map[string]bool
	dead    bool
}

func newEmitter(c *Config) *emitter {
	return &emitter{Config: c, aliases: map[string]string{}, targets: map[string]bool{}}
}

func (e *emitter) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *emitter) emit(insns ...asm.Instruction) {
	for _, ins := range insns {
		if e.dead {
			return
		}
		if e.pending != "" {
			ins, e.pending = ins.WithSymbol(e.pending), ""
		}
		e.insns = append(e.insns, ins)
		if isBranch(ins) {
			e.targets[ins.Reference()] = true
		}
		op := ins.OpCode.JumpOp()
		e.dead = op == asm.Ja || op == asm.Exit
	}
}

func isBranch(ins asm.Instruction) bool {
	return ins.OpCode.Class().IsJump() && ins.Reference() != ""
}

// label returns a fresh label, for mark to place.
func (e *emitter) label(name string) string {
	e.labels++
	return fmt.Sprintf("%s_%d", name, e.labels)
}

// mark puts a label on the next instruction.
func (e *emitter) mark(label string) {
	switch {
	case e.dead && !e.targets[label]:
	case e.pending != "":
		e.aliases[label] = e.pending
	default:
		e.pending, e.dead = label, false
	}
}

func (e *emitter) jump(label string) { e.emit(asm.Ja.Label(label)) }

// finish ends the program, which returns result.
func (e *emitter) finish(result int32) (asm.Instructions, error) {
	if e.mark(exitLabel); e.metered {
		e.stopMeter()
	}
	e.emit(asm.Mov.Imm(asm.R0, result), asm.Return())
	e.appendMachine()
	for i, ins := range e.insns {
		if real, ok := e.aliases[ins.Reference()]; ok && isBranch(ins) {
			e.insns[i] = ins.WithReference(real)
		}
	}
	return e.insns, e.err
}

// constant loads any 64-bit number.
func (e *emitter) constant(dst asm.Register, n int64) {
	if n == int64(int32(n)) {
		e.emit(asm.Mov.Imm(dst, int32(n)))
	} else {
		e.emit(asm.LoadImm(dst, n, asm.DWord))
	}
}

// address sets dst to base + offset.
func (e *emitter) address(dst, base asm.Register, offset int) {
	e.emit(asm.Mov.Reg(dst, base), asm.Add.Imm(dst, int32(offset)))
}

// onMap calls a helper whose arguments start with a map and a stack address.
func (e *emitter) onMap(helper asm.BuiltinFunc, name string, key int16) {
	e.emit(mapPointer(asm.R1, name))
	e.address(asm.R2, asm.RFP, int(key))
	e.emit(helper.Call())
}

// lookup leaves in R0 the value whose key is on the stack.
func (e *emitter) lookup(name string, key int16, missing string) {
	e.onMap(asm.FnMapLookupElem, name, key)
	e.emit(asm.JEq.Imm(asm.R0, 0, missing))
}

// increment adds one atomically. It uses R1.
func (e *emitter) increment(base asm.Register, at int) {
	e.emit(asm.Mov.Imm(asm.R1, 1), asm.AddAtomic.Mem(base, asm.R1, asm.DWord, int16(at)))
}

// clear zeroes size bytes, a multiple of 8. It uses R1.
func (e *emitter) clear(base asm.Register, at, size int) {
	e.emit(asm.Mov.Imm(asm.R1, 0))
	for i := 0; i < size; i += 8 {
		e.emit(store(base, at+i, asm.R1))
	}
}

// unlessRead jumps if a status byte is still hit.Unread.
func (e *emitter) unlessRead(status int, unread string) {
	e.emit(asm.LoadMem(asm.R1, rRecord, int16(status), asm.Byte), asm.JEq.Imm(asm.R1, 0, unread))
}

func (e *emitter) setStatus(at int, status int64) {
	e.emit(asm.StoreImm(rRecord, int16(at), status, asm.Byte))
}

func mapPointer(dst asm.Register, name string) asm.Instruction {
	return asm.LoadMapPtr(dst, 0).WithReference(name)
}

// mapValue points dst at the only value of an array.
func mapValue(dst asm.Register, name string) asm.Instruction {
	return asm.LoadMapValue(dst, 0, 0).WithReference(name)
}

func load(dst, base asm.Register, at int) asm.Instruction {
	return asm.LoadMem(dst, base, int16(at), asm.DWord)
}

func store(base asm.Register, at int, src asm.Register) asm.Instruction {
	return asm.StoreMem(base, int16(at), src, asm.DWord)
}

func load32(dst, base asm.Register, at int) asm.Instruction {
	return asm.LoadMem(dst, base, int16(at), asm.Word)
}

func store32(base asm.Register, at int, src asm.Register) asm.Instruction {
	return asm.StoreMem(base, int16(at), src, asm.Word)
}

func getVar(dst asm.Register, at int16) asm.Instruction { return load(dst, asm.RFP, int(at)) }
func setVar(at int16, src asm.Register) asm.Instruction { return store(asm.RFP, int(at), src) }

func sizeOf(bytes int) asm.Size {
	switch bytes {
	case 1:
		return asm.Byte
	case 2:
		return asm.Half
	case 4:
		return asm.Word
	default:
		return asm.DWord
	}
}
