package pclntab_test

import (
	"debug/gosym"
	"os"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/testenv"
)

const source = `package main

var sink, other int

func inner(n int) { sink += n }

func outer(n int) { inner(n); other *= 3; println() }

func main() {
	outer(sink)
	inner(sink)
}
`

func build(t testing.TB) []byte {
	data, err := os.ReadFile(testenv.Build(t, "go build -ldflags=-w", "main.go", source))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTable(t *testing.T) {
	f, err := elfsym.Parse(build(t))
	if err != nil {
		t.Fatal(err)
	}
	table, err := pclntab.New(f)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := f.SectionData(".gopclntab")
	oracle, err := gosym.NewTable(nil, gosym.NewLineTable(data, f.Lookup("runtime.text")[0].Addr))
	if err != nil || table.Len() != len(oracle.Funcs) {
		t.Fatalf("%d functions, and debug/gosym says otherwise (%v)", table.Len(), err)
	}
	for _, want := range oracle.Funcs {
		got, _ := table.FuncAt(want.End - 1)
		if string(got.Name()) != want.Name || got.Entry != want.Entry {
			t.Fatalf("got %s at %#x, want %s at %#x", got.Name(), got.Entry, want.Name, want.Entry)
		}
		if !got.HasLines() {
			continue
		}
		if s, _ := f.SymbolAt(got.Entry); s.Addr+s.Size != got.CodeEnd() && !strings.HasPrefix(want.Name, "go:") {
			t.Errorf("%s ends at %#x, and its symbol at %#x", want.Name, got.CodeEnd(), s.Addr+s.Size)
		}
		file, line := got.Position(got.CodeEnd() - 1)
		if wantFile, wantLine, _ := oracle.PCToLine(got.CodeEnd() - 1); file != wantFile || line != wantLine {
			t.Errorf("%s: got %s:%d, want %s:%d", want.Name, file, line, wantFile, wantLine)
		}
	}
	for symbol, want := range map[string]bool{"runtime.args": false, "runtime.args.abi0": true} {
		if got, _ := table.FuncAt(f.Lookup(symbol)[0].Addr); got.IsWrapper() != want {
			t.Errorf("%s: wrapper is %v", symbol, !want)
		}
	}

	copies, ok := table.InlinedCopies(func(name []byte) bool { return string(name) == "main.inner" })
	if !ok || len(copies) != 2 {
		t.Fatalf("got %d copies of main.inner", len(copies))
	}
	for i, want := range []int{7, 11} {
		if _, line := copies[i].Host.Position(copies[i].Mark); line != want || copies[i].Line != 5 {
			t.Errorf("copy %d is of line %d and called at %d, want 5 and %d", i, copies[i].Line, line, want)
		}
	}
}

// FuzzTable damages a real table, since a whole Go program is too big to mutate.
func FuzzTable(f *testing.F) {
	image := build(f)
	file, err := elfsym.Parse(image)
	if err != nil {
		f.Fatal(err)
	}
	section := file.Section(".gopclntab")
	f.Add(uint32(8), []byte{0xff, 0xff})
	f.Add(uint32(section.Size/2), []byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(_ *testing.T, offset uint32, patch []byte) {
		place := image[section.Offset+uint64(offset)%section.Size : section.Offset+section.Size]
		saved := append([]byte(nil), place[:min(len(patch), len(place))]...)
		defer copy(place, saved)
		copy(place, patch)
		table, err := pclntab.New(file)
		if err != nil {
			return
		}
		table.InlinedCopies(func(name []byte) bool { return len(name) == len("main.inner") })
		for i := int(offset % 16); i < table.Len(); i += 16 {
			fn := table.Func(i)
			fn.Inlined()
			fn.Position(fn.CodeEnd() - 1)
			fn.Lines(func([]byte) bool { return true })
		}
	})
}
