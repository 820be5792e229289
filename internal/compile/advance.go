package compile

import (
	"cmp"
	"debug/elf"
	"slices"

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

// Anticipate returns the probes of one trace with their return instructions seen
// from earlier jumps, where that is cheaper. Only a BPF program can do so.
func (b *Binary) Anticipate(probes []ir.Probe, o Options) []ir.Probe {
	if o.Exact {
		return probes
	}
	probed := map[uint64]bool{}
	for _, p := range probes {
		for _, site := range p.Sites {
			if site.Call == nil {
				probed[site.Addr] = true
				continue
			}
			probed[site.Call.Entry.Addr] = true
			for _, step := range site.Call.Steps {
				probed[step.Addr] = true
			}
			// A return may come before that of the call which jumped to it.
			probed[site.Addr] = probed[site.Addr] || site.Stage != "" && site.Stage != ir.Followed
		}
	}
	probes = slices.Clone(probes)
	for i := range probes {
		probes[i].Sites = b.anticipate(probes[i].Sites, func(addr uint64) bool { return probed[addr] })
	}
	return probes
}

func (b *Binary) anticipate(sites []ir.Site, probed func(uint64) bool) (moved []ir.Site) {
	movers := map[ir.Place]*arch.Anticipator{}
	for _, site := range sites {
		if site.Call == nil || site.Uretprobe || site.Stage != "" {
			moved = append(moved, site)
			continue
		}
		entry := site.Call.Entry
		if code, ok := b.codeAt(entry.Addr); ok && movers[entry] == nil {
			if f, err := b.decode(code.Addr); err == nil {
				movers[entry] = b.text().Anticipator(f, probed)
			}
		}
		if mover := movers[entry]; mover != nil {
			moved = append(moved, mover.Move(site)...)
		} else {
			moved = append(moved, site)
		}
	}
	return moved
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
	text.Loaded = func(addr uint64) bool {
		return slices.ContainsFunc(b.elf.ELF.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Memsz })
	}
	return text
}
