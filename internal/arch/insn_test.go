package arch

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/regnum"

	"github.com/goprobe/goprobe/internal/ir"
)

func textOf(a *Arch, code Code) (*Text, *Func) {
	return a.NewText([]Code{code}, func(uint64) (uint64, bool) { return 0, false }), a.DecodeStart(code)
}

func TestCheck(t *testing.T) {
	for _, tt := range []struct {
		arch   *Arch
		code   string
		offset uint64
		want   string
	}{
		{amd64, "f30f1efa 55", 4, ""},
		{amd64, "f30f1efa 55", 1, "nearest start at +0x0 and +0x4"},
		{amd64, "62e17520da5701 c3", 7, ""}, // vpminub, with EVEX
		{amd64, "06 c3", 1, "cannot decode"},
		{amd64, "48b80102", 0, "cannot decode"},
		{amd64, "c3", 1, "outside"},
		{amd64, "f0ff07", 0, "prefix"},
		{amd64, "3effe0", 0, "prefix"},
		{amd64, "cc", 0, "refuses that opcode"},
		{amd64, "c5f96ec6", 0, "refuses that opcode"}, // vmovd
		{amd64, "c5fd740f", 0, "for a branch"},        // vpcmpeqb
		{amd64, "c5f877", 0, "for a branch"},          // vzeroupper
		{amd64, "4190", 0, "for a nop"},
		{amd64, "660f6ec6", 0, ""},
		{amd64, "0f05", 0, "system call"},
		{i386, "0f34", 0, "system call"},
		{i386, "cd80", 0, "refuses that opcode"},
		{amd64, "48cf", 0, "refuses that opcode"}, // iret
		{amd64, "8ed0", 0, "refuses that opcode"}, // mov to ss
		{amd64, "669c", 0, "trap flag"},
		{amd64, "9d", 0, ""},
		{amd64, "f348a5", 0, "rep string"},
		{i386, "f2ae", 0, "rep string"},
		{amd64, "48a5", 0, ""},
		{amd64, "f3c3", 0, ""},
		{amd64, "0f0107", 0, "emulates it"}, // sgdt
		{amd64, "0f01e0", 0, "emulates it"}, // smsw
		{amd64, "0f01f9", 0, ""},            // rdtscp
		{amd64, "0f01d0", 0, ""},            // xgetbv
		{amd64, "ff1f", 0, "far"},
		{amd64, "0f01d7", 0, "branches"},
		{amd64, "8fe878c0050000000001", 0, "XOP"},
		{amd64, "c7f800000000 ff07 0f01d5 89f8", 0, "transaction"},
		{amd64, "c7f800000000 ff07 0f01d5 89f8", 6, "transaction"},
		{amd64, "c7f800000000 ff07 0f01d5 89f8", 11, ""},
		{amd64, "d9ee 90 d97424e4", 0, "x87"},
		{amd64, "d9ee 0fae07", 0, "x87"},
		{amd64, "d9ee d9e8 d97424e4", 0, ""},
		{amd64, "d92f d97424e4", 0, ""}, // fldcw
		{arm64, "40040119", 0, "memory copy"},
		{arm64, "50000054", 0, "branches"}, // bc.eq
		{arm64, "4000c174", 0, "branches"}, // cbeq
		{arm64, "40000054", 0, ""},
		{arm64, "fea3c1da", 0, "own place"}, // paciasppc
		{arm64, "ff2403d5 3f2303d5", 4, "own place"},
		{arm64, "20423bd5", 0, "interrupt mask"},
		{arm64, "40d03bd5", 0, ""}, // mrs tpidr_el0
		{arm64, "017c5f88 5f3f03d5 21040011", 8, ""},
		{i386, "40 c3", 1, ""},
		{arm64, "3f2303d5 c0035fd6", 0, ""}, // paciasp
		{arm64, "3f2303d5 c0035fd6", 4, ""},
		{arm64, "3f2303d5 c0035fd6", 2, "inside an instruction"},
		{arm64, "ff0b5fd6", 0, "authenticates"}, // retaa
		{arm64, "bf2303d5", 0, "hint"},          // autiasp
		{arm64, "010000d4", 0, "system call"},
		{arm64, "017c5f88 21040011 017c0288 c0035fd6", 4, "exclusive"},
		{arm64, "017c5f88 21040011 017c0288 c0035fd6", 12, ""},
		{arm64, "40000058 c0035fd6 c0035fd6 00000000", 0, "literal"},
		{arm64, "40000058 c0035fd6 c0035fd6 00000000", 8, "constant"},
	} {
		bytes, err := hex.DecodeString(strings.ReplaceAll(tt.code, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		text, f := textOf(tt.arch, Code{Addr: 0x1000, Bytes: bytes})
		err = text.Check(f, 0x1000+tt.offset)
		if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s %s at +%d: got %v, want %q", tt.arch.Name, tt.code, tt.offset, err, tt.want)
		}
	}
}

func TestSidestep(t *testing.T) {
	for code, want := range map[string]uint64{
		"\xc5\xf9\x6e\xc6\xc4\xe2\x7d\x78\xc0\x89\xf8": 9, // vmovd, vpbroadcastb, mov
		"\xc5\xf9\x7e\xc6\xc3":                         0, // vmovd to a general register
		"\xc5\xfe\x6f\x07\xc3":                         0, // vmovdqu from memory
		"\x2e\x0f\x1f\x00\xc3":                         4, // a nop with a prefix
		"\x2e\x0f\x1f\x00\x75\xfe":                     0, // and a loop after it
		"\xf3\xaa\xc3":                                 0, // rep stos
	} {
		text, f := textOf(amd64, Code{Bytes: []byte(code)})
		if got, ok := text.Sidestep(f, 0, PassValues); ok && got != want || ok != (want > 0) {
			t.Errorf("% x: got %d, %v, want %d", code, got, ok, want)
		}
	}
}

func TestDWARFNumbersAgreeWithDelve(t *testing.T) {
	for a, nameOf := range map[*Arch]func(uint64) string{amd64: regnum.AMD64ToName, i386: regnum.I386ToName, arm64: regnum.ARM64ToName} {
		for number := range uint64(len(a.dwarf)) {
			got, _ := a.DWARFRegister(number)
			want, _ := a.Register(strings.ToLower(nameOf(number)))
			if _, inPtRegs := a.RegOffset(got); got != want.Name || !inPtRegs {
				t.Errorf("%s register %d is %q, want %q", a.Name, number, got, want.Name)
			}
		}
	}
}

// FuzzDecode checks that no bytes make the analysis panic or hang.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\x48\x83\xec\x08\x74\x02\xff\xe0\xc3"))
	f.Add([]byte("\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x62"))
	f.Add([]byte("\xfd\x7b\xbf\xa9\x00\x00\x1f\xd6"))
	f.Fuzz(func(t *testing.T, bytes []byte) {
		code := Code{Addr: 0x1000, Bytes: bytes}
		for _, a := range []*Arch{amd64, i386, arm64} {
			text, start := textOf(a, code)
			_ = text.Check(start, a.GoEntry(code))
			text.ThreadPointerWrites()
			fn, err := a.Decode(code)
			if err != nil {
				continue
			}
			sites := []ir.Site{{Place: ir.Place{Addr: code.Addr}}}
			text.Advance(fn, sites)
			if err := text.Check(fn, sites[0].Addr); err != nil && sites[0].Addr != code.Addr {
				t.Errorf("moved to a bad place: %v", err)
			}
			for _, exit := range fn.Exits() {
				if !code.contains(exit.Addr) {
					t.Errorf("an exit at %#x", exit.Addr)
				}
			}
		}
	})
}
