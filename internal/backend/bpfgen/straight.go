package bpfgen

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// fetcher emits the reads of one attach point.
type fetcher struct {
	*emitter
	entry *hit.Entry
}

// lower emits, as straight code, the steps that build adds. Its result is a
// label for the steps to leave by, which goes to out.
func (f *fetcher) lower(layout *hit.Layout, out string, build func(l *lowerer, leave label)) {
	l := &lowerer{emitter: f.emitter, layout: layout, entry: f.entry, free: int(blockSlot), scope: newScope()}
	leave := l.newLabel()
	build(l, leave)
	names := map[label]string{leave: out}
	name := func(at label) string {
		if names[at] == "" {
			names[at] = f.label("step")
		}
		return names[at]
	}
	for i := range l.steps {
		for _, at := range l.steps[i].marks {
			f.mark(name(at))
		}
		straight{f, &l.steps[i], rRecord, name}.emitStep()
	}
	for _, at := range l.waiting {
		f.mark(name(at))
	}
}

// values reads arguments into the record, or faults in what that will need.
func (f *fetcher) values(cells []*hit.Cell) { f.valuesIn(nil, cells) }

// valuesIn is values for those that may be derived from others in a layout.
func (f *fetcher) valuesIn(layout *hit.Layout, cells []*hit.Cell) {
	if f.touching {
		cells = slices.DeleteFunc(slices.Clone(cells), func(c *hit.Cell) bool { return !readsMemory(c.Value) })
	}
	f.lower(layout, "", func(l *lowerer, _ label) {
		for _, c := range cells {
			l.countCell(c)
		}
		for _, c := range cells {
			l.arg(c)
		}
	})
}

func readsMemory(v *ir.Value) bool {
	reads := v.Uses(ir.OpLoad) || v.Uses(ir.OpFind)
	v.Walk(func(v *ir.Value) {
		reads = reads || v.Kind == ir.CString || v.Kind == ir.String || v.Type != nil || v.Elem != nil
	})
	return reads
}

// expr leaves x in R0, or jumps to fault.
func (f *fetcher) expr(x *ir.Expr, fault string) {
	var result step
	f.lower(nil, fault, func(l *lowerer, leave label) { result.b = l.number(x, failure{target: leave}) })
	straight{f, &result, rRecord, nil}.getB(asm.R0)
}

// filter jumps to reject unless the values in the record pass. At a call's
// start, a test that met an unreadable value passes: it may hold at the return.
func (f *fetcher) filter(layout *hit.Layout, test *ir.Expr, reject string) {
	var passes step
	f.clear(rRecord, doubtAt, 8)
	f.lower(layout, reject, func(l *lowerer, leave label) {
		l.count(test)
		l.bind(test)
		passes.b = l.number(test, failure{target: leave})
	})
	sure, passed := f.label("sure"), f.label("passed")
	defer f.mark(passed)
	f.emit(load(asm.R1, rRecord, doubtAt), asm.JEq.Imm(asm.R1, 0, sure))
	if layout.Stage == ir.Start {
		f.jump(passed)
	}
	f.increment(rControl, unreadableAt)
	f.mark(sure)
	straight{f, &passes, rRecord, nil}.getB(asm.R0)
	f.emit(asm.JEq.Imm(asm.R0, 0, reject))
}

// straight is a step whose operands are built into its code.
type straight struct {
	*fetcher
	*step
	// frame is rRecord, or rFrame in the machine.
	frame asm.Register
	name  func(label) string
}

func (s straight) emitStep() {
	switch s.op {
	case opLeaf:
		s.readLeaf(s.leaf)
		s.set()
	case opMeasure:
		if s.touching {
			s.jump(s.target())
		} else if s.measure.Kind == ir.Latency {
			s.latency(s.target())
		} else {
			s.delta(slices.Index(s.Plan.Counters, s.measure.Text), s.target())
		}
		s.set()
	case opRun:
		s.runMachine(s.b.n)
	default:
		s.execute(s.form, s)
	}
}

func (s straight) target() string { return s.name(s.step.target) }
func (s straight) mostRoom() int  { return s.step.room }
func (s straight) set()           { s.emit(store(s.frame, s.framesAt()+8*int(s.dst), asm.R0)) }

func (s straight) ownRoom(dst asm.Register) { s.constant(dst, int64(s.step.room)) }

// room is all of it outside the machine, since the plan keeps a place for text
// that is in no block.
func (s straight) room(dst asm.Register) {
	if s.ownRoom(dst); s.frame == rFrame {
		s.withinLimit(dst)
	}
}

func (s straight) get(dst asm.Register, f field) {
	from := s.a
	if f == dstField {
		from = s.dst
	}
	s.load(dst, operand{slot: from})
}

func (s straight) getB(dst asm.Register) { s.load(dst, s.b) }

func (s straight) load(dst asm.Register, o operand) {
	if o.slot == zeroSlot {
		s.constant(dst, o.n)
		return
	}
	s.emit(load(dst, s.frame, s.framesAt()+8*int(o.slot)))
	if o.n != 0 && o.n == int64(int32(o.n)) {
		s.emit(asm.Add.Imm(dst, int32(o.n)))
	} else if o.n != 0 {
		s.constant(asm.R5, o.n)
		s.emit(asm.Add.Reg(dst, asm.R5))
	}
}

func (s straight) locate(f field, size int) (asm.Register, int) {
	at := s.at
	if f == statusField {
		at = s.status
	}
	if s.a == zeroSlot {
		return rRecord, at
	}
	s.get(asm.R5, aField)
	s.address(asm.R5, asm.R5, at)
	s.atMost(asm.R5, s.recordSize()-size)
	s.emit(asm.Add.Reg(asm.R5, rRecord))
	return asm.R5, 0
}

// readLeaf leaves in R0 what only the probe's own context has.
func (e *emitter) readLeaf(x *ir.Expr) {
	switch x.Op {
	case ir.OpReg:
		if x.IsVector() {
			e.vector(x)
		} else {
			e.register(x.Reg)
		}
	case opUnsaved:
		e.emit(getVar(asm.R0, unsavedVar))
	case ir.OpThreadPointer:
		e.threadPointer()
	case ir.OpPID:
		e.emit(load32(asm.R0, asm.RFP, pidVar))
	case ir.OpTID:
		e.emit(load32(asm.R0, asm.RFP, tidVar))
	default:
		e.emit(asm.FnGetSmpProcessorId.Call())
	}
}

func (e *emitter) register(name string) {
	if at, ok := writeRegisters[name]; ok {
		e.writeRegister(at)
		return
	}
	offset, ok := arch.For(e.Arch).RegOffset(name)
	if !ok {
		e.fail(fmt.Errorf("%s has no register %%%s", e.Arch, name))
	}
	e.emit(load(asm.R0, rContext, offset))
}
