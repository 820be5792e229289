package eval

import (
	"bytes"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Of returns a reader of a hit that was read elsewhere, to test it again. Only
// what its record holds is readable.
func Of(h *hit.Hit) *Reader {
	leaves := map[string]uint64{
		string(ir.OpPID): uint64(h.Record.Uint32(hit.PIDAt)),
		string(ir.OpTID): uint64(h.Record.Uint32(hit.TIDAt)),
		string(ir.OpCPU): uint64(h.Record.Uint16(hit.CPUAt)),
	}
	return &Reader{layout: h.Layout, record: h.Record, cursor: len(h.Record), thread: &Thread{Memory: bytes.NewReader(nil), Leaves: leaves}}
}
