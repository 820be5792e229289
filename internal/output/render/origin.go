package render

import (
	"bytes"

	"github.com/goprobe/goprobe/internal/hit"
)

// origin is the part of a line that says where a hit came from. It repeats
// from hit to hit, and is most of the work of printing one, so it is cached.
type origin struct {
	// header is the record's site, thread, CPU and name.
	header [hit.HeaderSize - hit.PIDAt]byte
	text   []byte
}

func (p *Printer) origin() {
	r := p.hit.Record
	cached := &p.origins[(r.Uint32(hit.TIDAt)*7+r.Uint32(hit.SiteAt))%uint32(len(p.origins))]
	header := r[hit.PIDAt:hit.HeaderSize]
	if cached.text != nil && bytes.Equal(header, cached.header[:]) {
		p.out = append(p.out, cached.text...)
		return
	}
	start := len(p.out)
	if p.json {
		p.jsonOrigin(r, p.hit.Layout)
	} else {
		p.textOrigin(r, p.hit.Layout)
	}
	copy(cached.header[:], header)
	cached.text = append(cached.text[:0], p.out[start:]...)
}

func (p *Printer) jsonOrigin(r hit.Record, layout *hit.Layout) {
	p.raw(`,"event":`)
	p.word(layout.Event)
	p.raw(`,"site":`)
	p.word(layout.Site)
	p.raw(`,"pid":`)
	p.uint(uint64(r.Uint32(hit.PIDAt)))
	p.raw(`,"tid":`)
	p.uint(uint64(r.Uint32(hit.TIDAt)))
	p.raw(`,"comm":`)
	p.text(comm(r))
	p.raw(`,"cpu":`)
	p.uint(uint64(r.Uint16(hit.CPUAt)))
	p.raw(`,"args":{`)
}

func (p *Printer) textOrigin(r hit.Record, layout *hit.Layout) {
	p.raw(" ")
	p.out = appendBare(p.out, comm(r))
	p.raw(" ")
	p.uint(uint64(r.Uint32(hit.PIDAt)))
	p.raw("/")
	p.uint(uint64(r.Uint32(hit.TIDAt)))
	p.raw(" ")
	p.word(layout.Event)
}

func comm(r hit.Record) []byte {
	name := r[hit.CommAt : hit.CommAt+hit.CommSize]
	if end := bytes.IndexByte(name, 0); end >= 0 {
		return name[:end]
	}
	return name
}

// args writes the hit's arguments. Their names are escaped once for each site.
func (p *Printer) args() {
	site := int(p.hit.Record.Uint32(hit.SiteAt))
	for len(p.keys) <= site {
		p.keys = append(p.keys, nil)
	}
	parts := p.hit.Args()
	for i := 0; parts.More(); i++ {
		v := parts.Next()
		if keys := p.keys[site]; i < len(keys) {
			p.raw(keys[i])
		} else {
			start := len(p.out)
			if i == 0 {
				p.pick("", " ")
			}
			p.key(i, v.Name())
			p.keys[site] = append(keys, string(p.out[start:]))
		}
		p.keyed(v)
	}
}
