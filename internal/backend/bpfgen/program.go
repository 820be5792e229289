package bpfgen

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// Sizes in instructions.
const (
	// programBudget is where the next body starts a new program, since the
	// verifier's time grows faster than a program does.
	programBudget = 6000
	// maxBody keeps every jump within its 16 bits.
	maxBody = 22000
)

// role is what a uprobe is for.
type role int

const (
	hitRole role = iota
	// entryRole saves a call's entry for its return.
	entryRole
	// guardRole counts the returns that a uretprobe will miss.
	guardRole
	// stepRole keeps a waiting entry true.
	stepRole
)

// point is one uprobe. Those of the plan's sites come first, in its order, so
// a hit's point is its site.
type point struct {
	ir.Place
	role       role
	site, call int
	step       *ir.Step
	target     Target
	uretprobe  bool
	semaphore  uint64
	label      string
	mark       *ir.Mark
	// readsVectors is known once its body has been emitted.
	readsVectors bool
}

func (c *Config) points() []point {
	var hits, others []point
	for i := range c.Plan.Sites {
		site := &c.Plan.Sites[i]
		p := point{
			Place: site.Place, site: i, call: site.CallIndex, target: c.Targets[site.Probe],
			uretprobe: site.Uretprobe, semaphore: site.Semaphore, label: site.Layout.Site, mark: site.Mark,
		}
		if site.Elsewhere != nil {
			p.target = c.Elsewhere[site.Elsewhere.Path]
		}
		hits = append(hits, p)
		if p.uretprobe && site.Stage == "" && p.target.Mode != Tracefs && (p.mark == nil || !p.mark.Guarded) {
			p.role, p.uretprobe = guardRole, false
			others = append(others, p)
		}
	}
	for i, call := range c.Plan.Calls {
		others = append(others, point{
			Place: call.Call.Entry, role: entryRole, site: call.Start, call: i, target: c.Targets[call.Probe],
			label: fmt.Sprintf("the entry at %#x", call.Call.Entry.Addr),
		})
	}
	for i, call := range c.Plan.Calls {
		for j := range call.Steps {
			step := &call.Steps[j]
			others = append(others, point{
				Place: step.Place, role: stepRole, call: i, step: step, target: c.Targets[call.Probe],
				label: fmt.Sprintf("the branch at %#x", step.Addr),
			})
		}
	}
	return append(hits, others...)
}

// batch is the points that will share one program.
type batch struct {
	target    Target
	uretprobe bool
	touching  bool
	// bodies holds one point for each distinct body, found by its code.
	bodies  []*point
	byCode  map[string]int
	size    int
	uprobes []Uprobe
}

func (c *Config) programs(points []point) ([]Program, error) {
	var programs []Program
	for _, touching := range []bool{false, true} {
		batches, err := c.batches(points, touching)
		if err != nil {
			return nil, err
		}
		for _, b := range batches {
			insns, err := c.assemble(b)
			if err != nil {
				return nil, err
			}
			program := Program{Spec: uprobeSpec(insns, b.target.Mode, touching), Target: b.target, Uretprobe: b.uretprobe, Uprobes: b.uprobes}
			if touching && b.target.Mode == Tracefs {
				// On one tracefs event, the program attached first runs first.
				programs = slices.Insert(programs, 0, program)
			} else {
				programs = append(programs, program)
			}
		}
	}
	return programs, nil
}

func (c *Config) batches(points []point, touching bool) ([]*batch, error) {
	type key struct {
		target    Target
		uretprobe bool
	}
	var batches []*batch
	open := map[key]*batch{}
	for _, index := range c.attachOrder(points) {
		p := &points[index]
		e := newEmitter(c)
		e.mode, e.touching = p.target.Mode, touching
		e.anyBody(p)
		p.readsVectors = p.readsVectors || e.readsVectors
		if len(e.insns) > maxBody {
			e.fail(fmt.Errorf("%w: reading it takes %d BPF instructions, and %d fit: ask for fewer values", ErrTooLarge, len(e.insns), maxBody))
		}
		if e.err != nil {
			return nil, fmt.Errorf("%s: %w", p.label, e.err)
		}
		if touching && (e.mode == Watch || !slices.ContainsFunc(e.insns, isTouch)) {
			continue
		}
		code, b := fingerprint(e.insns), open[key{p.target, p.uretprobe}]
		// A root's MarkEnter must not share the program that takes its MarkRoot's receipt.
		if b == nil || !b.takes(code, len(e.insns)) || p.mark != nil && p.readsVectors != b.bodies[0].readsVectors {
			b = &batch{target: p.target, uretprobe: p.uretprobe, touching: touching, byCode: map[string]int{}}
			open[key{p.target, p.uretprobe}] = b
			batches = append(batches, b)
		}
		b.add(p, index, code, len(e.insns))
	}
	return batches, nil
}

// attachOrder puts the sites of returns first, so that they run last where a
// function's first instruction is its return. Other sites are reversed, so
// that events at one address fire in the order that they were given, and then
// entries and steps. Among them are those that end a call before their
// instruction begins another.
func (c *Config) attachOrder(points []point) []int {
	var returns, others []int
	for i := len(points) - 1; i >= 0; i-- {
		if points[i].role != hitRole {
			others = append(others, i)
			continue
		}
		switch site := &c.Plan.Sites[points[i].site]; {
		case site.Stage == ir.Start: // the entry's program reads it
		case site.Call == nil || site.Stage == ir.Resumed || site.Stage == ir.Reentry:
			others = append(others, i)
		default:
			returns = append(returns, i)
		}
	}
	return append(returns, others...)
}

func isTouch(ins asm.Instruction) bool {
	return ins.IsBuiltinCall() && ins.Constant == asm.FnCopyFromUser.Call().Constant || ins.IsFunctionCall()
}

func fingerprint(insns asm.Instructions) string {
	var code []byte
	for _, ins := range insns {
		code = binary.AppendVarint(binary.AppendVarint(code, int64(ins.OpCode)), ins.Constant)
		code = append(binary.AppendVarint(code, int64(ins.Offset)), byte(ins.Dst), byte(ins.Src))
		code = append(append(append(append(code, ins.Reference()...), 0), ins.Symbol()...), 0)
	}
	return string(code)
}

func (b *batch) takes(code string, size int) bool {
	_, known := b.byCode[code]
	return known || b.size+size <= programBudget
}

func (b *batch) add(p *point, index int, code string, size int) {
	body, known := b.byCode[code]
	if !known {
		body = len(b.bodies)
		b.byCode[code], b.bodies, b.size = body, append(b.bodies, p), b.size+size
	}
	b.uprobes = append(b.uprobes, Uprobe{
		Offset: p.Offset, Semaphore: p.semaphore, Label: p.label, mark: p.mark,
		cookie: uint64(index) | uint64(body)<<bodyShift,
	})
}

// assemble joins a batch's bodies with what they share.
func (c *Config) assemble(b *batch) (asm.Instructions, error) {
	const busyLabel = "no_scratch"
	e := newEmitter(c)
	e.mode, e.touching = b.target.Mode, b.touching
	e.prologue(b)
	if slices.ContainsFunc(b.bodies, func(p *point) bool { return p.readsVectors }) {
		e.takeReceipt()
	}
	e.checkScope(b.touching)
	if b.touching {
		e.claimScratch(exitLabel)
	} else {
		e.claimScratch(busyLabel)
	}
	e.emit(getVar(asm.R1, cookieVar), asm.RSh.Imm(asm.R1, bodyShift), asm.And.Imm(asm.R1, bodyMask))
	e.dispatch(b, 0, len(b.bodies))

	e.mark(busyLabel)
	e.emit(load32(asm.R1, asm.RFP, pointVar), asm.JGE.Imm(asm.R1, int32(len(c.Plan.Sites)), exitLabel))
	e.lose()
	e.jump(exitLabel)

	e.mark(deliverLabel)
	if c.Summary {
		e.summarize()
	} else {
		e.output()
	}
	e.mark(releaseLabel)
	e.releaseScratch()
	if e.mode == Tracefs {
		return e.finish(1) // 0 would hide the hit from the event's other users
	}
	return e.finish(0)
}

// prologue finds out which point fired, and exits if its link is silenced or paused.
func (e *emitter) prologue(b *batch) {
	if e.mode == Watch {
		e.observe()
		return
	}
	e.emit(asm.Mov.Reg(rContext, asm.R1), asm.FnGetAttachCookie.Call(), setVar(cookieVar, asm.R0), mapValue(rControl, ControlMap))
	e.loadGeneration(asm.R2)
	e.emit(asm.RSh.Imm(asm.R0, generationShift), asm.JNE.Reg(asm.R0, asm.R2, exitLabel))
	e.startMeter()
	e.emit(
		getVar(asm.R0, cookieVar), asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, generationShift),
		load(asm.R2, rControl, generationAt), asm.JNE.Reg(asm.R1, asm.R2, exitLabel),
	)
	if e.mode == Tracefs {
		// One cookie serves all the event's sites, so go by their offsets.
		known := e.label("known_site")
		e.dispatched("uprobe_dispatch_data.tu", "trace_uprobe.offset")
		e.emit(asm.Mov.Reg(asm.R2, asm.R0))
		for _, u := range b.uprobes {
			e.constant(asm.R0, int64(u.cookie))
			e.constant(asm.R1, int64(u.Offset))
			e.emit(asm.JEq.Reg(asm.R1, asm.R2, known))
		}
		e.jump(exitLabel)
		e.mark(known)
	}
	e.emit(setVar(cookieVar, asm.R0), store32(asm.RFP, pointVar, asm.R0))
}

// dispatch searches for the body numbered R1, among those from low to high.
func (e *emitter) dispatch(b *batch, low, high int) {
	if high-low == 1 {
		e.anyBody(b.bodies[low])
		return
	}
	middle, upper := (low+high)/2, e.label("body")
	e.emit(asm.JGE.Imm(asm.R1, int32(middle), upper))
	e.dispatch(b, low, middle)
	e.mark(upper)
	e.dispatch(b, middle, high)
}
