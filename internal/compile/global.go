package compile

import (
	"cmp"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Globals returns a probe whose one site is nowhere, and reads a spec's values.
func (b *Binary) Globals(spec *probespec.Spec) (ir.Probe, error) {
	args, notes, err := b.values.Globals(spec)
	return b.placeless("read", args, notes), err
}

// Watch returns the memory of a spec's one value, and a probe for its writes.
// running is set for a process that has had time to set its pointers.
func (b *Binary) Watch(spec *probespec.Spec, running bool) (ir.Watch, ir.Probe, error) {
	w, args, notes, err := b.values.Watched(spec, running)
	return w, b.placeless(cmp.Or(spec.Args[0].Name.Text, defaultEvent(w.Source, &spec.Point)), args, notes), err
}

func (b *Binary) placeless(event string, args []ir.Arg, notes []string) ir.Probe {
	// Nothing is put in the file, so its identity is not held against it.
	file := ir.Binary{Path: b.info.Path, Arch: b.info.Arch}
	return ir.Probe{Group: defaultGroup(b.info.Path), Event: event, Binary: file, Sites: []ir.Site{{Args: args}}, Notes: notes}
}
