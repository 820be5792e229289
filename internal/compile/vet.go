package compile

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/probespec"
)

// vet is the gate that every site passes. One on an instruction that the kernel
// would reject or get wrong goes to an equivalent place, or else is dropped and
// reported. So is a second site at an address.
func (c *compilation) vet(t *target) error {
	var refusal error
	var refused, shared []string
	var kept []site
	taken, seen := map[uint64]bool{}, map[uint64]bool{}
	for _, s := range t.sites {
		taken[s.Addr] = true
	}
	for _, s := range t.sites {
		if s.Stage != "" { // package returns has checked it, in whichever file it is
			if err := c.checkProbe(s.Call.Entry.Addr); err != nil {
				refusal, refused = err, append(refused, hex(s.Addr))
			} else {
				kept = append(kept, s)
			}
			continue
		}
		if seen[s.Addr] {
			if s.body.inlined && c.spec.Point.Kind == probespec.AtEntry {
				shared = append(shared, hex(s.Addr))
			}
			continue
		}
		seen[s.Addr] = true
		err := c.checkProbe(s.Addr)
		if err != nil && c.sidestep(t, &s, taken, err) {
			err = nil
		}
		if s.Call != nil && err == nil {
			err = c.checkProbe(s.Call.Entry.Addr)
		}
		if err != nil {
			refusal, refused = err, append(refused, hex(s.Addr))
			continue
		}
		kept = append(kept, s)
	}
	switch t.sites = kept; {
	case len(kept) == 0:
		return c.spec.Errorf(c.spec.Point.Span, "%s: %v", t.title, refusal)
	case refusal != nil:
		t.notef("%s is not covered at %s: %v", t.title, some(refused), refusal)
	}
	if len(shared) > 0 {
		t.notef("several inlined calls of %s start at one instruction, and give one hit between them: %s", t.title, some(shared))
	}
	return nil
}

// sidestep moves a site past the instructions that take no probe, if nothing
// that it reports can change. Other sites of its event have taken some places.
func (c *compilation) sidestep(t *target, s *site, taken map[uint64]bool, cause error) bool {
	var refusal *arch.Refusal
	if s.Call != nil || s.Uretprobe || !errors.As(cause, &refusal) {
		return false
	}
	f := c.wholeFunction(s.Addr)
	if f == nil {
		return false
	}
	next, same := c.text().Sidestep(f, s.Addr, arch.PassValues)
	ok := same
	if !same && !c.wantsValues {
		next, ok = c.text().Sidestep(f, s.Addr, arch.PassCounts)
	}
	if !ok || taken[next] {
		return false
	}
	s.Place = c.place(next)
	s.Placement += fmt.Sprintf("; moved past the %s: %s", refusal.Mnemonic, refusal.Why)
	if !same {
		s.at.Kind, s.at.Place = fetch.Inside, s.Place
		t.notef("%s is probed just after the %s at %#x, so a fault there gives no hit: %s", t.title, refusal.Mnemonic, refusal.Addr, refusal.Why)
	}
	return true
}

// firstProbeable returns a body's entry or, if that takes no probe, a place after
// it where all that is read is the same.
func (b *Binary) firstProbeable(h *body) uint64 {
	if b.checkProbe(h.entry) == nil {
		return h.entry
	}
	if f := b.wholeFunction(h.entry); f != nil {
		if next, ok := b.text().Sidestep(f, h.entry, arch.PassValues); ok {
			return next
		}
	}
	return h.entry
}

// checkProbe says why no probe may go at an address that the file's own tables
// give as an instruction's.
func (b *Binary) checkProbe(addr uint64) error {
	if !b.elf.IsCode(addr) {
		return fmt.Errorf("%#x is not in the file's code", addr)
	}
	if b.elf.Segment(addr).Flags&elf.PF_W != 0 {
		return fmt.Errorf("the code at %#x is in a writable segment, where the kernel puts no probe", addr)
	}
	code, known := b.codeAt(addr)
	reach := uint64(arch.Reach)
	if known {
		reach = min(reach, code.Addr+uint64(len(code.Bytes))-addr)
	}
	var f *arch.Func
	if addr != code.Addr { // nothing comes before an entry
		f = b.wholeFunction(addr)
	}
	if f == nil {
		f = b.arch.DecodeStart(arch.Code{Addr: addr, Bytes: b.elf.Data(addr, reach)})
	}
	return b.checkIn(f, addr)
}

// checkIn checks an instruction of f, and names the next that takes a probe.
func (b *Binary) checkIn(f *arch.Func, addr uint64) error {
	err := b.text().Check(f, addr)
	var refusal *arch.Refusal
	if !errors.As(err, &refusal) || refusal.Next == 0 {
		return err
	}
	next := hex(refusal.Next)
	if code, known := b.codeAt(refusal.Next); known && b.label(code.Addr) != hex(code.Addr) {
		next = fmt.Sprintf("%s+%#x (%s)", b.label(code.Addr), refusal.Next-code.Addr, next)
	}
	return fmt.Errorf("%w; the next instruction that takes a probe is %s", err, next)
}

// wholeFunction returns the code that holds addr, or nil if it cannot be decoded.
func (b *Binary) wholeFunction(addr uint64) *arch.Func {
	code, known := b.codeAt(addr)
	if !known {
		return nil
	}
	f, _ := b.decode(code.Addr)
	return f
}

// fragileCode returns the parts of the code that take no probe.
func (b *Binary) fragileCode() []arch.Fragile {
	var parts []arch.Fragile
	for _, r := range b.elf.TextRelocations() {
		parts = append(parts, arch.Fragile{Addr: r.Addr, Size: r.Size})
	}
	for _, r := range b.elf.RestartableSequences() {
		parts = append(parts, arch.Fragile{Addr: r.Addr, Size: r.Size, Sequence: true})
	}
	slices.SortFunc(parts, func(x, y arch.Fragile) int { return cmp.Compare(x.Addr+x.Size, y.Addr+y.Size) })
	// A part inside another must not hide it from a search.
	for i := len(parts) - 1; i > 0; i-- {
		if parts[i].Addr <= parts[i-1].Addr {
			parts = slices.Delete(parts, i-1, i)
		}
	}
	return parts
}
