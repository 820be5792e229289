package arch

import (
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// maxSkipped bounds the instructions that a probe moves over.
const maxSkipped = 32

// Advance moves the entry of f forward to an instruction that the kernel
// emulates, where that provably changes no count and no value. The sites are
// one entry site, or all the return sites of f, complete with Args and Call.
//
// It updates them in place: Place, Call.Entry, the expressions that are read at
// entry, and Placement, which gets the reason whether or not anything moved.
func (t *Text) Advance(f *Func, sites []ir.Site) {
	if t.arch != amd64 || len(sites) == 0 {
		return
	}
	reason := t.advance(f, sites)
	if sites[0].Call != nil && !sites[0].Uretprobe {
		reason = "the call's entry probe " + reason
	}
	for i := range sites {
		addPlacement(&sites[i], reason)
	}
}

func addPlacement(site *ir.Site, reason string) {
	if site.Placement != "" {
		site.Placement += "; "
	}
	site.Placement += reason
}

func (t *Text) advance(f *Func, sites []ir.Site) (reason string) {
	from := sites[0].Addr
	if sites[0].Call != nil {
		from = sites[0].Call.Entry.Addr
	}
	first, ok := f.index(from)
	if !ok {
		return "stays: it is not on one of the function's instructions"
	}
	if emulated(&f.insns[first]) {
		return fmt.Sprintf("stays on %s, which the kernel emulates", f.describe(first))
	}
	r := &rewriter{effect: noEffect()}
	last, stores, refusal := t.skip(f, first, r.effect)
	if refusal != "" {
		return "stays: " + refusal
	}
	distance := f.insns[last].addr - from
	moved, refusal := r.relocate(sites, distance)
	if refusal == "" && stores && r.readsFrame {
		refusal = "a pointer is followed, and the frame has been written by then"
	}
	if refusal == "" {
		refusal = t.otherWayIn(f, first, last)
	}
	if refusal != "" {
		return fmt.Sprintf("stays short of %s: %s", f.describe(last), refusal)
	}
	copy(sites, moved)
	return fmt.Sprintf("moved %d bytes to %s, which the kernel emulates instead of single-stepping", distance, f.describe(last))
}

func (f *Func) describe(i int) string {
	return fmt.Sprintf("the %s at +%#x", f.arch.set.mnemonic(&f.insns[i]), int64(f.insns[i].addr-f.entry))
}

// skip runs from instruction first up to the next emulated one, and adds them to e.
func (t *Text) skip(f *Func, first int, e effect) (last int, stores bool, refusal string) {
	for i := first; i < first+maxSkipped; i++ {
		stored, refusal := t.pass(e, &f.insns[i])
		if refusal != "" {
			return 0, false, f.describe(i) + " " + refusal
		}
		stores = stores || stored
		if i+1 == len(f.insns) || f.insns[i+1].addr != f.insns[i].end() {
			break
		}
		next := &f.insns[i+1]
		if _, fragile := t.fragile(next); fragile || emulated(next) && t.refusal(f, i+1).why != "" {
			return 0, false, f.describe(i+1) + " takes no probe"
		}
		if t.ShadowStack && next.flow.isCall() {
			return 0, false, f.describe(i+1) + " would not reach a shadow stack, which the file allows"
		}
		if emulated(next) {
			return i + 1, stores, ""
		}
	}
	return 0, false, "no instruction that the kernel emulates is near"
}

// otherWayIn says how control could reach instruction last without passing
// first, which would add hits. It is empty if there is no way.
func (t *Text) otherWayIn(f *Func, first, last int) string {
	from, to := f.insns[first].addr, f.insns[last].addr
	for i, in := range f.insns {
		if in.flow.isDirect() && in.target > from && in.target <= to {
			return fmt.Sprintf("a branch at +%#x goes into the skipped code", int64(in.addr-f.entry))
		}
		if in.flow == flowIndirectJump && f.mayLandIn(i, first+1, last) {
			return f.describe(i) + " is indirect, and might go into the skipped code"
		}
	}
	for _, in := range f.insns[first+1 : last+1] {
		if t.entersAt(f, in.addr) {
			return fmt.Sprintf("other code may enter at +%#x", in.addr-f.entry)
		}
	}
	return ""
}

// mayLandIn reports whether an indirect jump could go to one of a range of
// instructions. It can only go where the stack is as deep as at the jump.
func (f *Func) mayLandIn(jump, first, last int) bool {
	if f.indirect(jump).slot != 0 {
		return false
	}
	at := f.depths()[jump]
	return slices.ContainsFunc(f.depths()[first:last+1], func(d depth) bool {
		if at.kind == depthUnknown || d.kind != depthExact {
			return true
		}
		return d.bytes == at.bytes || at.kind == depthAtLeast && d.bytes > at.bytes
	})
}

// relocate returns copies of sites whose entry is distance bytes on.
func (r *rewriter) relocate(sites []ir.Site, distance uint64) (moved []ir.Site, refusal string) {
	sameSP := r.effect["sp"] == holding{origin: "sp", size: 8}
	for _, site := range sites {
		atEntry := site.Call == nil && !site.Uretprobe
		if site.Uretprobe && !sameSP {
			return nil, "a return probe needs the return address at the stack pointer"
		}
		if atEntry || site.Uretprobe {
			site.Place = forward(site.Place, distance)
		}
		site.Args = slices.Clone(site.Args)
		for i, arg := range site.Args {
			if atEntry || arg.AtEntry {
				r.readsFrame = r.readsFrame || mayReadFrame(&arg.Value)
				site.Args[i].Value = r.value(arg.Value)
			} else {
				site.Args[i].Value = arg.Value.MapExprs(r.entryParts)
			}
		}
		if r.readsReturnAddress {
			return nil, "the return address is read, and a return probe may have replaced it by then"
		}
		if site.Call != nil {
			if refusal := r.call(&site, distance); refusal != "" {
				return nil, refusal
			}
		}
		moved = append(moved, site)
	}
	if r.lost != "" {
		return nil, fmt.Sprintf("%%%s is read, and has changed by then", r.lost)
	}
	return moved, ""
}

func (r *rewriter) call(site *ir.Site, distance uint64) (refusal string) {
	call := *site.Call
	call.Entry = forward(call.Entry, distance)
	call.EntryFrame = r.expr(call.EntryFrame, addressUse)
	site.Call = &call
	switch {
	case call.Owner != nil && r.expr(call.Owner, addressUse).String() != call.Owner.String():
		return "the goroutine's register has changed by then"
	case !site.Uretprobe && site.Addr == call.Entry.Addr:
		return "the return is probed there"
	default:
		return ""
	}
}

func forward(p ir.Place, distance uint64) ir.Place {
	return ir.Place{Offset: p.Offset + distance, Addr: p.Addr + distance}
}
