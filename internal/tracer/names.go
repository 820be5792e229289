package tracer

import (
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/output/unwind"
)

// followMappings starts to gather what names the values of :symbol and $caller.
func (s *Session) followMappings() (err error) {
	if d := &s.Stream.Description; ir.NamesAddresses(d.Probes) {
		s.names, err = unwind.New(unwind.Options{DebugDirs: s.debugDirs, PID: d.PID, Probes: d.Probes})
	}
	return err
}

// named returns h, with the names of its addresses.
func (s *Session) named(h *hit.Hit) *hit.Hit {
	if s.names != nil {
		h.NameAddresses(s.names.Name)
	}
	return h
}
