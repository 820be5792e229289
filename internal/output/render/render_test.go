package render

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// builder fills a record as a BPF program would.
type builder struct{ r hit.Record }

func (b *builder) cell(name string, kind ir.Kind, size int, n uint64, status byte) hit.Cell {
	at := len(b.r)
	b.r = append(binary.NativeEndian.AppendUint64(b.r, n), status)
	return hit.Cell{Name: name, Kind: kind, Size: size, Slot: at, Status: at + 8}
}

func (b *builder) text(name, s string, status byte) hit.Cell {
	start := len(b.r)
	b.r = append(b.r, s...)
	return b.cell(name, ir.CString, 0, uint64(len(s))<<32|uint64(start), status)
}

func sampleHit() *hit.Hit {
	b := builder{make(hit.Record, hit.HeaderSize)}
	copy(b.r[hit.CommAt:], "app")
	b.r[hit.PIDAt], b.r[hit.TIDAt], b.r[hit.CPUAt] = 7, 8, 1
	color := b.cell("color", ir.Signed, 4, math.MaxUint64, hit.Read)
	color.Enum = []ir.Enumerator{{Name: "NONE", Value: -1}}
	slice := b.cell("v", ir.List, 0, 3, hit.Read)
	slice.Fields = []hit.Cell{b.cell("", ir.Bool, 1, 1, hit.Read), b.cell("", ir.Bool, 1, 1, hit.Unread)}
	layout := &hit.Layout{Event: "g:e", Site: "step app.c:12", Args: []hit.Cell{
		b.cell("big", ir.Unsigned, 8, math.MaxUint64, hit.Read),
		b.cell("p", ir.Hex, 8, 255, hit.Read),
		b.cell("f", ir.Float, 4, uint64(math.Float32bits(0.1)), hit.Read),
		b.cell("nan", ir.Float, 8, math.Float64bits(math.NaN()), hit.Read),
		b.cell("c", ir.Char, 1, 'x', hit.Read),
		color, slice, b.text("s", "a\xff", hit.Truncated),
		{Name: "gone", Kind: ir.Unavailable, Text: ir.OptimizedOut},
		{Name: "bad", Kind: ir.Struct, Fields: []hit.Cell{b.cell("m", ir.Signed, 4, 0, hit.Unread)}},
	}}
	return &hit.Hit{Layout: layout, Record: b.r, Time: 1_000_020_300, LostBefore: 2}
}

func TestFormats(t *testing.T) {
	boot := time.Date(2026, 1, 2, 14, 3, 6, 0, time.UTC)
	for asJSON, want := range map[bool]string{
		true: `{"time":"2026-01-02T14:03:07.000020300Z","ns":1000020300,"event":"g:e","site":"step app.c:12","pid":7,"tid":8,"comm":"app","cpu":1,` +
			`"args":{"big":18446744073709551615,"p":"0xff","f":0.1,"nan":"NaN","c":"x","color":"NONE","v":[true,null],"s":"a\\xff","gone":null,"bad":null},` +
			`"errors":{"v[1]":"fault","gone":"optimized out","bad":"fault"},"truncated":["v","s"],"lost_before":2}`,
		false: boot.Add(time.Second).Local().Format(time.TimeOnly) + `.000020 app 7/8 g:e big=18446744073709551615 p=0xff f=0.1 nan=NaN c="x" color=NONE ` +
			`v=[true,<fault>]... s="a\xff"... gone=<optimized out> bad=<fault> lost_before=2`,
	} {
		var out bytes.Buffer
		p := NewPrinter(&out, Options{JSON: asJSON, Boot: boot})
		if p.Print(sampleHit(), nil) != nil || p.Flush() != nil || out.String() != want+"\n" {
			t.Errorf("got  %swant %s", &out, want)
		}
		hit, quiet := sampleHit(), NewPrinter(io.Discard, Options{JSON: asJSON})
		if n := testing.AllocsPerRun(2000, func() { _ = quiet.Print(hit, nil) }); n != 0 {
			t.Errorf("JSON %v: %v allocations a hit", asJSON, n)
		}
	}
}

func TestMultiplexedCounterIsScaledAndMarked(t *testing.T) {
	r := make(hit.Record, hit.HeaderSize)
	for _, n := range []uint64{hit.Read, 100, 40, 10, 5, 40, 0} {
		r = binary.NativeEndian.AppendUint64(r, n)
	}
	var out bytes.Buffer
	p := NewPrinter(&out, Options{JSON: true, Counters: []string{"cycles", "idle"}})
	want := `"counters":{"cycles":400,"idle":null},"errors":{"idle":"counter not read"},"scaled":["cycles"]}` + "\n"
	if p.Print(&hit.Hit{Layout: &hit.Layout{Counters: hit.HeaderSize}, Record: r}, nil) != nil || p.Flush() != nil || !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %swant the end %s", &out, want)
	}
}

func TestAnyBytesStayText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", `"`, `\`, "\n", "\x1b", "\x7f", "\u009b", "\u202e", "é", "\U000e0001", "😀", "\xff", "\xc3"}
	for range 2000 {
		s := ""
		for range random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		asJSON, asText := string(appendJSON(nil, []byte(s))), string(appendText(nil, []byte(s)))
		if all := asJSON + asText; !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("%q is printed raw: %q", s, all)
		}
		var back string
		if err := json.Unmarshal([]byte(asJSON), &back); err != nil || utf8.ValidString(s) && back != s {
			t.Fatalf("%q came back from JSON as %q, %v", s, back, err)
		}
		if back, _ := strconv.Unquote(asText); back != s {
			t.Fatalf("%q came back from text as %q", s, back)
		}
	}
}

func TestQuantilesAreWithinFourPercent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		unit := uint64(1) << random.IntN(33)
		h := tally{Tally: &hit.Tally{Sides: 1, Buckets: hit.Bucket(math.MaxUint64) + 1}, count: 1000}
		for i := range uint64(1000) {
			h.include(signed((i+1)*unit, false))
			h.buckets[hit.Bucket((i+1)*unit)]++
		}
		for q, want := range map[float64]uint64{0.5: 500 * unit, 0.99: 990 * unit} {
			if got := h.quantile(q).Uint64(); math.Abs(float64(got)/float64(want)-1) > 0.04 {
				t.Fatalf("quantile %v is %d, want %d", q, got, want)
			}
		}
	}
}

func BenchmarkPrint(b *testing.B) {
	for name, asJSON := range map[string]bool{"text": false, "json": true} {
		b.Run(name, func(b *testing.B) {
			hit, p := sampleHit(), NewPrinter(io.Discard, Options{JSON: asJSON})
			hit.Layout.Args = hit.Layout.Args[:2]
			b.ReportAllocs()
			for b.Loop() {
				_ = p.Print(hit, nil)
			}
		})
	}
}
