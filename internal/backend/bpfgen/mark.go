package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// RootsMap has the outermost root call of each thread or goroutine that is in
// one. Its key is the start of a call's.
const (
	RootsMap    = "gp_roots"
	rootKeySize = callFrameAt

	rootFrameAt  = 0
	rootReturnAt = 8
	rootSinceAt  = 16
	rootSize     = 24
	// rootVar is a copy of an element, on the stack. No expression is read while it is in use.
	rootVar = firstTemp - rootSize
	// elementVar points at the element. It is the part of a call's key that a root's lacks.
	elementVar = callKeyVar + rootKeySize
)

// OutsideMap counts, for each marked site, the calls that began beneath no root (u32 to u64).
const OutsideMap = "gp_outside"

// maxRoots is how many threads and goroutines can be in a root call at once.
const maxRoots = 1 << 16

// isMarked reports whether the plan is that of a call tree, whose sites all have marks.
func (c *Config) isMarked() bool { return len(c.Plan.Sites) > 0 && c.Plan.Sites[0].Mark != nil }

func (c *Config) markMaps() []*ebpf.MapSpec {
	if !c.isMarked() {
		return nil
	}
	roots := hash(RootsMap, rootKeySize, rootSize, maxRoots)
	roots.Type = ebpf.LRUHash // threads that end in a root age out
	return []*ebpf.MapSpec{roots, array(OutsideMap, 8, len(c.Plan.Sites))}
}

// anyBody emits what is particular to a point, marked or not.
func (e *emitter) anyBody(p *point) {
	if p.role != hitRole || p.mark == nil {
		e.body(p)
		return
	}
	site := &e.Plan.Sites[p.site]
	m := marker{&fetcher{emitter: e}, site.Mark, &site.Layout}
	if m.Kind == ir.MarkRoot {
		m.findBias(p, site.Layout.Args)
		m.begin(m.layout)
		m.readSite(site, p.site, releaseLabel)
	}
	if !e.touching {
		m.report()
	}
	e.jump(releaseLabel)
}

// marker emits the body of a marked site.
type marker struct {
	*fetcher
	*ir.Mark
	layout *hit.Layout
}

func (m marker) at(field ir.MarkField) int { return m.layout.MarkSlot(field) }

func (m marker) report() {
	fault, outside := m.label("mark_unread"), m.label("outside")
	m.unlessTaken(m.Taken)
	m.identifyOwner(fault)
	if m.Kind != ir.MarkRoot && !m.IsApart() {
		m.lookup(RootsMap, callKeyVar, outside)
		m.emit(setVar(elementVar, asm.R0))
	}
	if m.Guarded && m.Kind.Begins() {
		m.uretprobeDepth()
		m.emit(asm.JGE.Imm(asm.R0, maxUretprobeDepth, fault))
	}
	if m.Kind == ir.MarkRoot {
		m.comm()
	} else {
		m.emit(asm.Mov.Imm(asm.R1, int32(m.layout.Arena.Start)), store(rRecord, cursorAt, asm.R1))
	}
	m.readFrame(fault)
	m.emit(asm.FnKtimeGetNs.Call(), store(rRecord, hit.TimeAt, asm.R0))
	m.clear(rRecord, m.at(ir.FieldRoot), 8)
	switch {
	case m.IsApart():
	case m.Kind == ir.MarkRoot:
		m.openRoot(fault)
	default:
		m.checkRoot(fault)
	}
	m.jump(deliverLabel)
	if m.mark(outside); m.Kind.Begins() {
		m.lookup(OutsideMap, pointVar, releaseLabel)
		m.increment(asm.R0, 0)
	}
	m.jump(releaseLabel)
	m.mark(fault)
	m.lose()
}

func (m marker) identifyOwner(fault string) {
	switch {
	case m.Owner != nil:
		m.expr(m.Owner, fault)
	case m.IsApart():
		m.emit(asm.Mov.Imm(asm.R0, 0))
	default:
		m.emit(asm.FnGetCurrentPidTgid.Call())
	}
	m.emit(
		setVar(callKeyVar+callOwnerAt, asm.R0), store(rRecord, m.at(ir.FieldOwner), asm.R0),
		asm.FnGetCurrentPidTgid.Call(), asm.RSh.Imm(asm.R0, 32), setVar(callKeyVar+callProcessAt, asm.R0),
	)
}

func (m marker) readFrame(fault string) {
	frame := m.Frame
	if m.Owner != nil { // a distance from the top
		frame = ir.Apply(ir.OpSub, ir.Const(0), frame)
	}
	m.expr(frame, fault)
	m.emit(store(rRecord, m.at(ir.FieldFrame), asm.R0))
	m.register(arch.For(m.Arch).IP)
	m.emit(store(rRecord, m.at(ir.FieldIP), asm.R0))
	if m.Kind == ir.MarkEnter || m.Kind == ir.MarkRoot || m.Kind == ir.MarkFollowed {
		m.trueReturnAddress(&ir.Call{Owner: m.Owner}, m.Frame)
		m.emit(getVar(asm.R0, returnVar), store(rRecord, m.at(ir.FieldReturn), asm.R0))
	}
}

// openRoot notes a root call, unless it is beneath another.
func (m marker) openRoot(fault string) {
	outermost := m.label("outermost")
	m.lookup(RootsMap, callKeyVar, outermost)
	m.emit(
		load(asm.R1, asm.R0, rootSinceAt), store(rRecord, m.at(ir.FieldRoot), asm.R1),
		load(asm.R1, asm.R0, rootFrameAt), load(asm.R2, rRecord, m.at(ir.FieldFrame)), asm.JSLT.Reg(asm.R2, asm.R1, deliverLabel),
	)
	m.mark(outermost)
	m.emit(
		load(asm.R1, rRecord, m.at(ir.FieldFrame)), setVar(rootVar+rootFrameAt, asm.R1),
		load(asm.R1, rRecord, m.at(ir.FieldReturn)), setVar(rootVar+rootReturnAt, asm.R1),
		load(asm.R1, rRecord, hit.TimeAt), setVar(rootVar+rootSinceAt, asm.R1), store(rRecord, m.at(ir.FieldRoot), asm.R1),
		asm.Mov.Imm(asm.R4, 0),
	)
	m.address(asm.R3, asm.RFP, rootVar)
	m.onMap(asm.FnMapUpdateElem, RootsMap, callKeyVar)
	m.emit(asm.JNE.Imm(asm.R0, 0, fault))
}

// checkRoot names the root call in the record, or forgets one that is gone.
func (m marker) checkRoot(fault string) {
	a := arch.For(m.Arch)
	gone, above := m.label("root_gone"), m.label("above_root")
	if m.Owner != nil {
		m.expr(ir.Load(ir.Offset(m.Owner, int64(a.PtrSize)), a.PtrSize), fault)
	} else {
		m.emit(asm.Mov.Imm(asm.R0, int32(-a.EntryCFA)))
	}
	m.emit(setVar(loopVar, asm.R0)) // with a frame added, the place of its return address
	m.emit(getVar(asm.R0, elementVar))
	m.copyWords(asm.RFP, rootVar, asm.R0, 0, rootSize)
	compare := func(jump asm.JumpOp, to string) {
		m.emit(load(asm.R1, rRecord, m.at(ir.FieldFrame)), getVar(asm.R2, rootVar+rootFrameAt), jump.Reg(asm.R1, asm.R2, to))
	}
	compare(asm.JSGT, above)
	if m.Kind.Begins() && a.Link == "" {
		m.unlessRootIntact(gone)
	}
	m.emit(getVar(asm.R1, rootVar+rootSinceAt), store(rRecord, m.at(ir.FieldRoot), asm.R1))
	if m.Kind.Ends() {
		compare(asm.JEq, gone)
	}
	m.jump(deliverLabel)
	m.mark(above)
	if m.Owner == nil && m.Stacks != ir.OneStack && a.Link == "" { // it may be on a signal's stack
		m.unlessRootIntact(gone)
		m.jump(releaseLabel)
	}
	m.mark(gone)
	m.onMap(asm.FnMapDeleteElem, RootsMap, callKeyVar)
}

// unlessRootIntact jumps if the root's return address is no longer on the stack.
func (m marker) unlessRootIntact(gone string) {
	intact := m.label("root_intact")
	m.clear(asm.RFP, returnVar, 8)
	m.address(asm.R1, asm.RFP, returnVar)
	m.emit(
		getVar(asm.R3, loopVar), getVar(asm.R2, rootVar+rootFrameAt), asm.Add.Reg(asm.R3, asm.R2),
		asm.Mov.Imm(asm.R2, int32(arch.For(m.Arch).PtrSize)), asm.FnProbeReadUser.Call(), asm.JNE.Imm(asm.R0, 0, intact),
		getVar(asm.R1, returnVar), getVar(asm.R2, rootVar+rootReturnAt), asm.JEq.Reg(asm.R1, asm.R2, intact),
	)
	m.trampoline()
	m.emit(getVar(asm.R1, returnVar), asm.JNE.Reg(asm.R0, asm.R1, gone))
	m.emit(getVar(asm.R0, elementVar), store(asm.R0, rootReturnAt, asm.R1)) // so that the next look is short
	m.mark(intact)
}

// Part is some of a program's uprobes, which go in and out together.
type Part struct {
	Program
	// Func is the function of a call tree that they are for, or -1.
	Func int
}

// Parts splits a program by the functions of its marks, and keeps its order.
func (p Program) Parts() []Part {
	var parts []Part
	for rest := p.Uprobes; len(rest) > 0; rest = rest[len(p.Uprobes):] {
		fn := rest[0].treeFunc()
		p.Uprobes = rest
		if end := slices.IndexFunc(rest, func(u Uprobe) bool { return u.treeFunc() != fn }); end >= 0 {
			p.Uprobes = rest[:end]
		}
		parts = append(parts, Part{p, fn})
	}
	return parts
}

func (u Uprobe) treeFunc() int {
	if u.mark == nil {
		return -1
	}
	return u.mark.Func
}
