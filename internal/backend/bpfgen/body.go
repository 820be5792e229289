package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Labels that the bodies of a program share.
const (
	deliverLabel = "deliver"
	releaseLabel = "release"
)

// body emits what is particular to one attach point.
func (e *emitter) body(p *point) {
	f := &fetcher{emitter: e}
	switch p.role {
	case hitRole:
		site := &e.Plan.Sites[p.site]
		f.entry = site.Layout.Entry
		if site.When != nil {
			f.expr(site.When, releaseLabel)
			f.emit(asm.JEq.Imm(asm.R0, 0, releaseLabel))
		}
		if site.Stage == "" { // any other has it from the tail call
			f.findBias(p, site.Layout.Args)
		}
		f.hit(site, p.site)
	case entryRole:
		call := &e.Plan.Calls[p.call]
		cells := call.Entry.Cells
		if f.entry = call.Entry; call.Start >= 0 {
			cells = slices.Concat(cells, e.Plan.Sites[call.Start].Layout.Args)
		}
		f.findBias(p, cells)
		f.enter(call)
	case stepRole:
		if !e.touching {
			f.callStep(p)
		}
	case guardRole:
		if !e.touching {
			e.guard()
		}
	}
	e.jump(releaseLabel)
}

func uses(cells []hit.Cell, test func(*ir.Value) bool) bool {
	found := false
	for i := range cells {
		cells[i].Value.Walk(func(v *ir.Value) { found = found || test(v) })
	}
	return found
}

// findBias works out where the file is loaded, if any value needs to know.
func (f *fetcher) findBias(p *point, cells []hit.Cell) {
	if uses(cells, func(v *ir.Value) bool {
		return v.Uses(ir.OpAddr) || v.Uses(ir.OpFind) || v.Elem != nil || v.Type != nil
	}) {
		f.locate(p)
	}
}

// locate sets biasAt.
func (f *fetcher) locate(p *point) {
	switch {
	case f.mode == Watch:
		f.watchedBias()
		return
	case !p.uretprobe:
		f.register(arch.For(f.Arch).IP)
	case f.mode == Multi:
		// The registers are already the caller's.
		f.emit(asm.Mov.Reg(asm.R1, rContext), asm.FnGetFuncIp.Call())
	default:
		f.dispatched("uprobe_dispatch_data.bp_addr")
	}
	f.emit(asm.Mov.Reg(asm.R9, asm.R0))
	f.lookup(pointsMap, pointVar, releaseLabel)
	f.emit(load(asm.R1, asm.R0, pointAddrAt), asm.Sub.Reg(asm.R9, asm.R1), store(rRecord, biasAt, asm.R9))
}

func (f *fetcher) hit(site *hit.Site, index int) {
	l := &site.Layout
	f.begin(l)
	if site.Paired {
		f.recall(site)
	}
	switch site.Span {
	case ir.Opens:
		f.open(site, index)
		return
	case ir.Closes:
		f.close(site)
	}
	f.readSite(site, index, releaseLabel)
	if l.Stack != 0 {
		f.stack(l)
	}
	if f.touching {
		return
	}
	if f.Summary {
		f.key(l)
		f.addends(l)
	}
	f.jump(deliverLabel)
}

// readSite reads a site's values, or jumps if they fail its filter.
func (f *fetcher) readSite(site *hit.Site, index int, reject string) {
	l := &site.Layout
	var filter *ir.Expr
	if f.Filters != nil {
		filter = f.Filters[index]
	}
	var tested, rest, derived []*hit.Cell
	for i := range l.Args {
		switch cell := &l.Args[i]; {
		case cell.AtEntry || cell.Name == ir.SpanKey:
		case mentions(filter, i):
			tested = append(tested, cell)
		case !f.wants(l, i):
		case cell.Value.IsDerived():
			derived = append(derived, cell)
		default:
			rest = append(rest, cell)
		}
	}
	// What the filter does not need is read only for hits that pass it.
	f.values(tested)
	if filter != nil && !f.touching {
		f.filter(l, filter, reject)
	}
	f.values(rest)
	f.valuesIn(l, derived)
}

// wants reports whether an argument is delivered, or goes into a summary.
func (e *emitter) wants(l *hit.Layout, arg int) bool {
	name := l.Args[arg].Name
	return !e.Summary || slices.Contains(e.Plan.By, name) ||
		l.Stage != ir.Start && slices.ContainsFunc(e.Plan.Tallies, func(t hit.Tally) bool { return t.Name == name }) ||
		slices.ContainsFunc(l.Args, func(c hit.Cell) bool { return mentions(c.Value.X, arg) })
}

// mentions reports whether a filter, or a derived value, reads an argument.
func mentions(filter *ir.Expr, arg int) (found bool) {
	filter.Walk(func(x *ir.Expr) bool {
		found = found || len(x.Path) > 0 && x.Path[0] == arg
		return !found
	})
	return found
}

// begin starts a record.
func (f *fetcher) begin(l *hit.Layout) {
	f.emit(
		asm.Mov.Imm(asm.R1, int32(l.Arena.Start)), store(rRecord, cursorAt, asm.R1),
		asm.Mov.Imm(asm.R1, int32(l.Arena.Limit)), store(rRecord, limitAt, asm.R1),
	)
	if f.touching {
		return
	}
	f.emit(asm.FnKtimeGetNs.Call(), store(rRecord, hit.TimeAt, asm.R0))
	f.clearAll(l.Zero)
	f.counters(l.Counters)
	if uses(l.Args, func(v *ir.Value) bool { return v.Kind == ir.Comm }) {
		f.comm()
	}
}
