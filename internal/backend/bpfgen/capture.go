package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// value reads a cell into the record, or faults in what that will need.
func (f *fetcher) value(c *hit.Cell) {
	if f.touching && !readsMemory(c.Value) {
		return
	}
	done := f.label("after_" + string(c.Kind))
	switch v := c.Value; {
	case v.IsScalar():
		f.expr(v.X, done)
		f.narrow(v)
		f.keep(c)
	case v.IsString() && f.touching:
		f.touchString(c, done)
	case v.IsString():
		f.text(c, done)
	case v.Kind == ir.Choice:
		f.choice(c, done)
	case v.Kind == ir.List && v.Len != nil:
		f.slice(c, done)
	case v.Kind == ir.Latency:
		f.latency(done)
		f.keep(c)
	case v.Kind == ir.Delta:
		f.delta(slices.Index(f.Plan.Counters, v.Text), done)
		f.keep(c)
	default:
		for i := range c.Fields {
			f.value(&c.Fields[i])
		}
	}
	f.mark(done)
}

func readsMemory(v *ir.Value) bool {
	reads := false
	v.Walk(func(v *ir.Value) {
		reads = reads || v.Kind == ir.CString || v.Kind == ir.String || v.X.Uses(ir.OpLoad) || v.Len.Uses(ir.OpLoad)
	})
	return reads
}

// keep makes R0 the cell's value.
func (f *fetcher) keep(c *hit.Cell) {
	if !f.touching {
		f.emit(store(rRecord, c.Slot, asm.R0))
		f.setStatus(c.Status, hit.Read)
	}
}

func (e *emitter) setStatus(at int, status int64) {
	e.emit(asm.StoreImm(rRecord, int16(at), status, asm.Byte))
}

// hold keeps R0 as the cell's value, and returns how to load it into R0 again.
func (f *fetcher) hold(c *hit.Cell) (reload asm.Instruction, release func()) {
	if f.touching {
		return getVar(asm.R0, f.push()), f.pop
	}
	f.keep(c)
	return load(asm.R0, rRecord, c.Slot), func() {}
}

func (f *fetcher) slice(c *hit.Cell, done string) {
	f.expr(c.Value.Len, done)
	length, release := f.hold(c)
	defer release()
	for i := range c.Fields {
		f.emit(length, asm.JLE.Imm(asm.R0, int32(i), done))
		f.value(&c.Fields[i])
	}
}

func (f *fetcher) choice(c *hit.Cell, done string) {
	f.expr(c.Value.X, done)
	f.narrow(c.Value)
	selector, release := f.hold(c)
	defer release()
	for i := range c.Fields {
		option, chosen, next := &c.Fields[i], f.label("case"), f.label("next_case")
		f.emit(selector)
		for _, match := range option.Match {
			f.constant(asm.R1, int64(match))
			f.emit(asm.JEq.Reg(asm.R0, asm.R1, chosen))
		}
		if len(option.Match) > 0 {
			f.jump(next)
		}
		f.mark(chosen)
		f.value(option)
		f.jump(done)
		f.mark(next)
	}
}

// text copies a string into the record. Its length passes through R9.
func (f *fetcher) text(c *hit.Cell, done string) {
	v := c.Value
	switch v.Kind {
	case ir.Comm:
		f.address(asm.R0, rRecord, hit.CommAt)
		f.copyTerminated(c, asm.FnProbeReadKernelStr, done)
	case ir.CString:
		f.expr(v.X, done)
		f.copyTerminated(c, asm.FnProbeReadUserStr, done)
	default:
		f.copyCounted(c, done)
	}
	fits := f.label("fits")
	f.setStatus(c.Status, hit.Read)
	f.emit(asm.JLE.Imm(asm.R9, int32(c.Room), fits), asm.Mov.Imm(asm.R9, int32(c.Room)))
	f.setStatus(c.Status, hit.Truncated)
	f.mark(fits)
	f.emit(store32(rRecord, c.Slot+4, asm.R9))
	if c.Buffer == 0 {
		f.advance(asm.R9)
	}
}

func (e *emitter) advance(by asm.Register) {
	e.emit(load(asm.R1, rRecord, cursorAt), asm.Add.Reg(asm.R1, by), store(rRecord, cursorAt, asm.R1))
}

// destination points R1 at the string's place, and notes it in the slot.
func (f *fetcher) destination(c *hit.Cell, full string) {
	if c.Buffer == 0 {
		f.cursor(asm.R4, c.Room+hit.StringSlack, full)
	} else {
		f.emit(asm.Mov.Imm(asm.R4, int32(c.Buffer)))
	}
	f.emit(store32(rRecord, c.Slot, asm.R4), asm.Mov.Reg(asm.R1, rRecord), asm.Add.Reg(asm.R1, asm.R4))
}

// copyTerminated copies from the address in R0 up to a NUL.
func (f *fetcher) copyTerminated(c *hit.Cell, helper asm.BuiltinFunc, fault string) {
	f.emit(asm.Mov.Reg(asm.R3, asm.R0))
	f.destination(c, fault)
	f.emit(asm.Mov.Imm(asm.R2, int32(reach(c))), helper.Call(), asm.JSLT.Imm(asm.R0, 0, fault))
	// The count includes the NUL, but Linux 6.1 and 6.12 give 0 for an empty string.
	empty := f.label("empty")
	f.emit(asm.Mov.Reg(asm.R9, asm.R0), asm.JSLT.Imm(asm.R9, 1, empty), asm.Add.Imm(asm.R9, -1))
	f.mark(empty)
}

// reach is the size to give a helper that copies up to a NUL.
func reach(c *hit.Cell) int {
	if c.Value.Bound == c.Room {
		return c.Room + 1 // the array ends here, so it cannot be cut
	}
	return c.Room + hit.StringSlack
}

func (f *fetcher) copyCounted(c *hit.Cell, fault string) {
	f.expr(c.Value.Len, fault)
	length := f.push()
	defer f.pop()
	f.expr(c.Value.X, fault)
	fits := f.label("fits")
	f.emit(asm.Mov.Reg(asm.R3, asm.R0))
	f.destination(c, fault)
	f.emit(getVar(asm.R2, length), asm.JLE.Imm(asm.R2, int32(c.Room), fits), asm.Mov.Imm(asm.R2, int32(c.Room)))
	f.mark(fits)
	copied := f.label("copied")
	// An empty string may have any address.
	f.emit(asm.JEq.Imm(asm.R2, 0, copied), asm.FnProbeReadUser.Call(), asm.JNE.Imm(asm.R0, 0, fault))
	f.mark(copied)
	f.emit(getVar(asm.R9, length))
}

// pageSize is the smallest page of any supported machine.
const pageSize = 4096

// touchString faults in each page that the string may reach.
func (f *fetcher) touchString(c *hit.Cell, done string) {
	if c.Kind == ir.Comm {
		return
	}
	if c.Kind == ir.String {
		fits := f.label("fits")
		f.expr(c.Value.Len, done)
		f.emit(asm.JEq.Imm(asm.R0, 0, done), asm.JLE.Imm(asm.R0, int32(c.Room), fits), asm.Mov.Imm(asm.R0, int32(c.Room)))
		f.mark(fits)
	} else {
		f.emit(asm.Mov.Imm(asm.R0, int32(reach(c))))
	}
	length := f.push()
	defer f.pop()
	f.expr(c.Value.X, done)
	f.touchPages(length, reach(c), done)
}

// touchPages faults in the pages from the address in R0, until one fails.
// Their length, at most limit, is in a temporary, which it overwrites.
func (f *fetcher) touchPages(length int16, limit int, done string) {
	f.emit(asm.Mov.Reg(asm.R9, asm.R0), getVar(asm.R1, length), asm.Add.Reg(asm.R1, asm.R0), setVar(length, asm.R1))
	for range limit/pageSize + 2 {
		f.emit(asm.Mov.Reg(asm.R0, asm.R9))
		f.readUser(1, done)
		f.emit(asm.Or.Imm(asm.R9, pageSize-1), asm.Add.Imm(asm.R9, 1), getVar(asm.R1, length), asm.JGE.Reg(asm.R9, asm.R1, done))
	}
}

// stack copies the registers, and the stack up to its end or hit.StackSize.
func (f *fetcher) stack(l *hit.Layout) {
	done := f.label("after_stack")
	defer f.mark(done)
	if f.touching {
		f.emit(asm.Mov.Imm(asm.R0, hit.StackSize))
		length := f.push()
		defer f.pop()
		f.register("sp")
		f.touchPages(length, hit.StackSize, done)
		return
	}
	for at := 0; at < l.Regs.Size; at += 8 {
		f.emit(load(asm.R1, rContext, at), store(rRecord, l.Regs.At+at, asm.R1))
	}
	f.emit(load(asm.R1, rRecord, cursorAt), store32(rRecord, l.Stack, asm.R1), asm.StoreImm(rRecord, int16(l.Stack+4), 0, asm.Word))
	for range hit.StackSize / pageSize {
		// Each copy runs to the end of a page, so a fault loses nothing before it.
		f.register("sp")
		f.emit(
			load32(asm.R3, rRecord, l.Stack+4), asm.Add.Reg(asm.R3, asm.R0),
			asm.Mov.Reg(asm.R9, asm.R3), asm.Xor.Imm(asm.R9, -1), asm.And.Imm(asm.R9, pageSize-1), asm.Add.Imm(asm.R9, 1),
		)
		f.cursor(asm.R4, pageSize, done)
		f.emit(
			asm.Mov.Reg(asm.R1, rRecord), asm.Add.Reg(asm.R1, asm.R4), asm.Mov.Reg(asm.R2, asm.R9),
			asm.FnProbeReadUser.Call(), asm.JNE.Imm(asm.R0, 0, done),
			load32(asm.R1, rRecord, l.Stack+4), asm.Add.Reg(asm.R1, asm.R9), store32(rRecord, l.Stack+4, asm.R1),
		)
		f.advance(asm.R9)
	}
}
