package unwind

import (
	"encoding/binary"
	"testing"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

func TestSignedReturnAddressIsStripped(t *testing.T) {
	a := arch.For(ir.ARM64)
	const signed, plain = 0x0055_aaaa_1234_5678, 0xaaaa_1234_5678
	th := newThread(a, &Sample{Regs: make([]byte, a.RegsSize), Stack: binary.LittleEndian.AppendUint64(nil, signed)})
	if cut := th.step(&place{row: frameRow(a, 16)}); cut != "" || th.pc != plain {
		t.Errorf("the caller is at %#x, cut %q", th.pc, cut)
	}
	// A caller with no frame would return to itself for ever.
	if cut := th.step(&place{row: frameRow(a, 0)}); cut != cutTable {
		t.Errorf("a frame that makes no progress gives %q", cut)
	}
}
