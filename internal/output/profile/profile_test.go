package profile

import (
	"bytes"
	"math/big"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/goprobe/goprobe/internal/ir"
)

func stack(line int, addr uint64, names ...string) ir.Stack {
	var s ir.Stack
	for _, name := range names {
		s.Frames = append(s.Frames, ir.Frame{Func: name, File: "a.c", Line: line, Addr: addr})
	}
	return s
}

func folded(t *testing.T, p *Profile) string {
	t.Helper()
	var out bytes.Buffer
	if err := p.WriteFolded(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFolded(t *testing.T) {
	p := New()
	if got := folded(t, p); got != "" {
		t.Errorf("an empty profile gives %q", got)
	}
	p.Add("g:a", stack(1, 0x10, "leaf", "main"), big.NewInt(1))
	p.Add("g:a", stack(2, 0x20, "leaf", "main"), big.NewInt(1))
	cut := stack(1, 0x30, "f<[u8; 4]>\n", "")
	cut.Cut = "no table"
	p.Add("g:a", cut, big.NewInt(1))
	if diff := cmp.Diff("[cut];0x30;f<[u8, 4]>? 1\nmain;leaf 2\n", folded(t, p)); diff != "" {
		t.Error(diff)
	}
	p.Add("g:b", stack(1, 0x10, "leaf", "main"), big.NewInt(1))
	if diff := cmp.Diff("g:a;[cut];0x30;f<[u8, 4]>? 1\ng:a;main;leaf 2\ng:b;main;leaf 1\n", folded(t, p)); diff != "" {
		t.Error(diff)
	}
}

func TestPprofMergesRunsAtDifferentAddresses(t *testing.T) {
	p := New()
	p.Add("g:a", stack(7, 0x10, "leaf", "main"), big.NewInt(1))
	p.Add("g:a", stack(7, 0x20, "leaf", "main"), big.NewInt(1))
	var out bytes.Buffer
	if err := p.WritePprof(&out); err != nil {
		t.Fatal(err)
	}
	read, err := pprof.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	s := read.Sample[0]
	leaf := s.Location[0].Line[0]
	if len(read.Sample) != 1 || s.Value[0] != 2 || s.Label["event"][0] != "g:a" || leaf.Function.Name != "leaf" || leaf.Line != 7 {
		t.Errorf("read back:\n%v", read)
	}
}
