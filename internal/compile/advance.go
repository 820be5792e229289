package compile

import (
	"cmp"
	"debug/elf"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// advance moves entry sites, and the entries that return sites pair with, to
// instructions that cost less to probe. sites are t's, finished.
func (c *compilation) advance(t *target, sites []ir.Site) {
	if c.Exact || c.spec.Point.Kind != probespec.AtEntry {
		return
	}
	for first, end := 0, 0; first < len(sites); first = end {
		s := &t.sites[first]
		for end < len(sites) && t.sites[end].body == s.body {
			end++
		}
		start := cmp.Or(s.at.Start, &s.at)
		if start.Kind != fetch.Entry || start.Addr != s.body.entry && s.body.goFunc == nil {
			continue
		}
		if f, err := c.decode(s.body.entry); err == nil {
			c.advanceBody(f, sites[first:end], t.sites[first:end])
		}
	}
}

// advanceBody leaves a uretprobe on a tail call where it is: only one on the
// function's start moves with the entry.
func (c *compilation) advanceBody(f *arch.Func, sites []ir.Site, original []site) {
	for i := range sites {
		sites[i].Uretprobe = sites[i].Uretprobe && sites[i].Stage == ""
	}
	c.text().Advance(f, sites)
	for i := range sites {
		sites[i].Uretprobe = original[i].Uretprobe
	}
}

func (b *Binary) newText() *arch.Text {
	var segments []arch.Code
	for _, p := range b.elf.ELF.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			segments = append(segments, arch.Code{Addr: p.Vaddr, Bytes: b.elf.Data(p.Vaddr, p.Filesz)})
		}
	}
	text := b.arch.NewText(segments, func(addr uint64) (uint64, bool) {
		code, ok := b.codeAt(addr)
		return code.Addr, ok
	})
	text.Fragile, text.ShadowStack = b.fragileCode(), b.elf.AllowsShadowStack()
	return text
}
