package debuginfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/ir"
)

// FuzzSections damages the DWARF and the call frame information of real
// programs. The input is a list of edits, so that no effort goes into the ELF
// headers or the code.
func FuzzSections(f *testing.F) {
	const randomSeeds = 40
	random := rand.NewChaCha8([32]byte{})
	var images [][]byte
	for _, name := range []string{"gcc-O0", "gcc-O2", "gcc-types4", "gcc-lto", "clang-O2"} {
		f.Add(uint8(len(images)), []byte{})
		for range randomSeeds {
			edits := make([]byte, 4*(1+len(images)))
			_, _ = random.Read(edits)
			f.Add(uint8(len(images)), edits)
		}
		images = append(images, must(os.ReadFile(build(f, formats[name])))(f))
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		image := bytes.Clone(images[int(which)%len(images)])
		var sections [][]byte
		for _, s := range must(elf.NewFile(bytes.NewReader(image)))(t).Sections {
			if strings.HasPrefix(s.Name, ".debug_") || strings.HasPrefix(s.Name, ".eh_frame") {
				sections = append(sections, image[s.Offset:][:s.Size])
			}
		}
		for ; len(edits) >= 4; edits = edits[4:] {
			s := sections[int(edits[0])%len(sections)]
			s[int(binary.LittleEndian.Uint16(edits[1:]))%len(s)] = edits[3]
		}
		if d, err := Open(must(elfsym.Parse(image))(t), nil, Options{}); err == nil {
			askEverything(d)
		}
	})
}

// FuzzExpression evaluates arbitrary bytes as a location.
func FuzzExpression(f *testing.F) {
	d := open(f, build(f, formats["gcc-O2"]))
	main := function(f, d, "main")
	for _, c := range expressions {
		f.Add(c.code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		d.err = nil
		l := (&evaluator{unit: main.entry.unit, scope: main.ScopeAt(main.Entry, 0)}).location(code)
		for _, p := range append(l.Pieces, Piece{Location: l}) {
			if (p.Kind == Memory || p.Kind == Value) && (p.X == nil || p.X.Depth() > ir.MaxExprDepth) || p.Kind == Unavailable && p.Cause == "" {
				t.Fatalf("a bad location: %+v", p)
			}
		}
	})
}

// askEverything calls every lookup. Errors are expected; panics and hangs are not.
func askEverything(d *Data) {
	_, _ = d.Functions("shared")
	_, _ = d.Globals("count")
	_, _ = d.GlobalAt(0x4040, "shape")
	_, _ = d.TypeNamed("geo::Shape")
	_, _ = d.SourceFiles()
	_, _ = d.FileLines("shapes.cc", 1, math.MaxInt32)
	// Go on after damage, as a caller does that has not yet looked at an error.
	d.err = nil
	seen := map[*Type]bool{}
	for _, u := range d.allUnits() {
		for e := range u.entries(isBody) {
			if f := d.function(e); f != nil {
				askFunction(f, seen)
			}
		}
	}
}

func askFunction(f *Function, seen map[*Type]bool) {
	_, _ = f.d.Frames(f.Entry)
	_, _, _ = f.SplitPart(), f.Typed(), f.UnitName()
	askType(f.Result(), seen)
	for _, addr := range []uint64{f.Entry, f.BodyStart(), f.Entry + 9} {
		s := f.ScopeAt(addr, 0)
		s.Lookup("count")
		for _, v := range append(s.Variables(), s.UnitGlobals()...) {
			s.Locate(v)
			askType(v.Type, seen)
		}
		for _, v := range s.Variables() {
			s.LiveRanges(v)
			s.LiveLines(v, 3)
		}
	}
}

func askType(t *Type, seen map[*Type]bool) {
	if seen[t] || t.Kind == Invalid {
		return
	}
	seen[t] = true
	_, _, _, _ = t.String(), t.Size(), t.Enumerators(), t.PassedByReference()
	_, _, _ = t.Variants(), t.TemplateArgs(), t.Incomplete()
	askType(t.Elem(), seen)
	for _, m := range t.Members() {
		m.Address(ir.Reg("di"))
		askType(m.Type, seen)
	}
}
