package unwind

import (
	"encoding/binary"
	"testing"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// threadAt has its stack pointer at 0x7000, where the words are 11 and 22.
func threadAt(ip uint64) thread {
	a := arch.For(ir.AMD64)
	s := Sample{Regs: make([]byte, a.RegsSize), Stack: []byte{0: 11, 8: 22, 15: 0}}
	for name, value := range map[string]uint64{"ip": ip, "sp": 0x7000, "bp": 0x7010} {
		offset, _ := a.RegOffset(name)
		binary.NativeEndian.PutUint64(s.Regs[offset:], value)
	}
	return newThread(a, &s)
}

// pltCFA is what GNU ld writes: sp + 8, and 8 more once an entry has pushed.
const pltCFA = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"

func TestEvaluate(t *testing.T) {
	for _, tt := range []struct {
		code string
		ip   uint64
		want slot
	}{
		{pltCFA, 0x1036, slot{value: 0x7008}},
		{pltCFA, 0x103b, slot{value: 0x7010}},
		{"\x76\x78\x06", 0, slot{value: 22}},
		{"\x77\x09\x06", 0, slot{cut: cutCapture}},
		{"\x77\x78\x06", 0, slot{cut: cutCapture}},
		{"\x8f\x00", 0, slot{cut: cutRegister}},
		{"\x77", 0, slot{cut: cutTable}},
		{"\x31\x22", 0, slot{cut: cutTable}},
	} {
		th := threadAt(tt.ip)
		if got := th.evaluate([]byte(tt.code)); got != tt.want {
			t.Errorf("% x at %#x is %+v, want %+v", tt.code, tt.ip, got, tt.want)
		}
	}
}

// FuzzEvaluate checks that no expression causes a panic.
func FuzzEvaluate(f *testing.F) {
	f.Add([]byte(pltCFA))
	f.Fuzz(func(_ *testing.T, code []byte) {
		th := threadAt(0)
		th.evaluate(code)
	})
}
