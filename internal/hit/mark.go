package hit

import "github.com/goprobe/goprobe/internal/ir"

// MarkSlot returns where the records of a marked site have a field.
func (l *Layout) MarkSlot(field ir.MarkField) int {
	return l.Args[len(l.Args)-int(ir.MarkFields-field)].Slot
}

// Mark returns a field of a marked site's hit.
func (h *Hit) Mark(field ir.MarkField) uint64 { return h.Record.Uint64(h.Layout.MarkSlot(field)) }
