package render

import "github.com/goprobe/goprobe/internal/hit"

// PrintReading writes values that were read from a process, at no probe.
func (p *Printer) PrintReading(h *hit.Hit) error {
	p.reset(h)
	p.pick(`{"time":"`, "")
	p.clock()
	p.pick(`Z","pid":`, " ")
	p.uint(uint64(h.Record.Uint32(hit.PIDAt)))
	p.pick(`,"args":{`, " ")
	p.members(h.Args())
	if p.json {
		p.raw("}")
		p.marks()
		p.raw("}")
	}
	p.raw("\n")
	return p.Flush()
}
