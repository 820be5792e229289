package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/testenv"
)

const cycleSource = `typedef int number;
number count, table[2];
volatile int sink;
static inline __attribute__((always_inline)) void step(void) { sink++; }
int main(void) { step(); return 0; }
`

// selfReferring returns a copy of the file in which an attribute of e refers to e.
func selfReferring(t *testing.T, path string, e entry, a dwarf.Attr) *Data {
	t.Helper()
	image := must(os.ReadFile(path))(t)
	at := e.unit.obj.file.Section(".debug_info").Offset + e.attrs
	for _, spec := range e.abbrev.attrs {
		if spec.attr == a {
			break
		}
		at += uint64(spec.size)
	}
	binary.LittleEndian.PutUint32(image[at:], uint32(e.offset-e.unit.offset))
	return must(Open(must(elfsym.Parse(image))(t), nil, Options{}))(t)
}

func TestCycles(t *testing.T) {
	t.Parallel()
	path := testenv.Build(t, "gcc -g", "app.c", cycleSource)
	good := open(t, path)

	number := global(t, selfReferring(t, path, global(t, good, "count").Type.entry, dwarf.AttrType), "count").Type
	equal(t, "a typedef of itself", number.Underlying().Kind, Invalid)
	table := global(t, selfReferring(t, path, global(t, good, "table").Type.entry, dwarf.AttrType), "table").Type
	equal(t, "an array of itself", table.Size(), -1)
	equal(t, "its spelling", table.String(), "...")

	d := selfReferring(t, path, function(t, good, "step").entry, dwarf.AttrAbstractOrigin)
	if _, err := d.MatchFunctions(func(string) bool { return true }); err == nil || !strings.Contains(err.Error(), "refers to itself") {
		t.Errorf("a copy of itself: %v", err)
	}
}

func TestOverlongUnit(t *testing.T) {
	t.Parallel()
	image := must(os.ReadFile(testenv.Build(t, "gcc -g", "app.c", cycleSource)))(t)
	f := must(elfsym.Parse(image))(t)
	image[f.Section(".debug_info").Offset+3] = 0x7f
	if _, err := Open(f, nil, Options{}); err == nil || !strings.HasPrefix(err.Error(), "damaged DWARF: a bad unit header") {
		t.Errorf("got %v", err)
	}
}
