package compile

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
)

// addEntries gives t one site for each way in which a call of f can begin.
func (c *compilation) addEntries(t *target, heads []*body) {
	var loops []string
	for _, h := range heads {
		s := c.entrySite(h)
		if h.goCopy == nil && c.reentered(h, s.Addr) {
			loops = append(loops, hex(s.Addr))
		}
		t.sites = append(t.sites, s)
	}
	if len(loops) > 0 {
		t.notef("%s jumps back to its first instruction (%s), in a loop or a call of itself, so one call can give several hits", t.title, some(loops))
	}
	// Which copies were merged or moved cannot be told from the file.
	if slices.ContainsFunc(heads, func(h *body) bool { return h.inlined }) {
		t.notef("inlined copies are probed too; one that the optimiser merged, hoisted or erased is counted as often as its code runs")
	}
}

func (c *compilation) entrySite(h *body) site {
	switch {
	case h.goCopy != nil:
		return c.newSite(h, fetch.Inside, c.goCopyEntry(h), c.inlinedAt(h))
	case h.inlined && c.wantsFrame && h.dwarf.BodyStart() != h.entry && !c.reentered(h, h.dwarf.BodyStart()):
		return c.newSite(h, fetch.Inside, h.dwarf.BodyStart(), c.inlinedAt(h))
	case h.inlined:
		return c.newSite(h, fetch.Inside, c.pastPadding(h), c.inlinedAt(h))
	case h.name.language == debuginfo.Go:
		code, _ := c.codeAt(h.entry)
		if addr := c.arch.GoEntry(code); addr > h.entry {
			return c.newSite(h, fetch.Entry, addr, "after the stack check, which runs again when the stack grows")
		}
	case h.dwarf != nil && c.wantsFrame && !c.values.NeedsEntry(c.spec, h.dwarf):
		// A loop at the top of the body would give a hit for each turn.
		if addr := h.dwarf.BodyStart(); addr != h.entry && !c.reentered(h, addr) {
			return c.newSite(h, fetch.Body, addr, "after the prologue, which stores the parameters")
		}
	}
	if addr := c.firstProbeable(h); addr != h.entry {
		return c.newSite(h, fetch.Entry, addr, "the first instruction that the kernel can probe")
	}
	return c.newSite(h, fetch.Entry, h.entry, "the function's first instruction")
}

// pastPadding returns where an inlined copy is entered. LLVM counts the padding
// before a loop as part of the copy that comes first in it, but the padding runs
// only once. It is the right place only if the loop is the copy's own.
func (b *Binary) pastPadding(h *body) uint64 {
	addr := h.entry
	for b.arch.IsNop(b.instructionAt(addr)) && h.holds(addr) && !strings.HasPrefix(h.dwarf.Producer(), "GNU") {
		size, _ := b.classify(b.instructionAt(addr).Bytes)
		if size == 0 {
			break
		}
		addr += uint64(size)
	}
	if addr != h.entry && (!h.holds(addr) || b.reentered(h, addr)) {
		return h.entry
	}
	return addr
}

// reentered reports whether a body's own code jumps to addr, its entry.
func (b *Binary) reentered(h *body, addr uint64) bool {
	return slices.ContainsFunc(b.jumpsTo(h.frameEntry(), addr), func(from uint64) bool {
		return !h.inlined || from >= addr && h.holds(from)
	})
}

// inlinedAt says where an inlined copy is.
func (b *Binary) inlinedAt(h *body) string {
	if h.goCopy != nil {
		file, line := h.goFunc.Position(h.goCopy.Mark)
		return fmt.Sprintf("inlined in %s at %s:%d", h.goFunc.Name(), path.Base(file), line)
	}
	call := h.dwarf.CallSite()
	return fmt.Sprintf("inlined in %s at %s:%d", cmp.Or(h.dwarf.Outermost().Name, b.label(h.frameEntry())), path.Base(call.File), call.Line)
}

// noteInlined reports the inlined copies that a probe leaves out.
func (b *Binary) noteInlined(t *target, heads []*body, why string) {
	var places []string
	for _, h := range heads {
		if h.inlined {
			places = append(places, b.inlinedAt(h))
		}
	}
	if len(places) > 0 {
		t.notef("%s %s of %s: %s", why, count(len(places), "inlined copy", "inlined copies"), t.title, some(slices.Compact(places)))
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
