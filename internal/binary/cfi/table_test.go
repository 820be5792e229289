package cfi

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/testenv"
)

const source = `
__attribute__((noinline)) void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
long early(long n, long m) { if (n < 0) return 0; use(&n); if (m) return n * m; use(&m); return n + m; }
long dynamic(int n) { long v[n]; use(v); return v[0]; }
int main(void) { return 0; }
`

// binutils' reading of every row is the expected one.
func TestRowsMatchReadelf(t *testing.T) {
	x86 := map[int]string{6: "rbp", 7: "rsp"}
	for compiler, registers := range map[string]map[int]string{
		"gcc -O2":                       x86,
		"gcc -O2 -Wl,--no-eh-frame-hdr": x86,
		"clang -O2 -g -fno-asynchronous-unwind-tables":          x86,
		"aarch64-linux-gnu-gcc -O2 -mbranch-protection=pac-ret": {29: "x29", 31: "sp"},
	} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			path := testenv.Build(t, compiler, "app.c", source)
			f, err := elfsym.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			table := Open(f, nil)
			checked, signed := 0, false
			for addr, want := range readelfRows(t, path) {
				if addr < f.Section(".text").Addr { // the PLT has a row of no length
					continue
				}
				row, err := table.Row(addr)
				if err != nil {
					t.Fatalf("%#x: %v", addr, err)
				}
				if got := describe(row, registers); got != want {
					t.Errorf("%#x: got %s, want %s", addr, got, want)
				}
				checked, signed = checked+1, signed || row.SignedReturn
			}
			if checked < 6 || signed != strings.Contains(compiler, "pac-ret") {
				t.Errorf("checked %d rows; signed return addresses: %v", checked, signed)
			}
			main := f.Lookup("main")[0]
			if start, end, err := table.Bounds(main.Addr + 1); start != main.Addr || end != main.Addr+main.Size {
				t.Errorf("main is at %#x-%#x, %v; want %+v", start, end, err, main)
			}
			if _, err := table.Row(1); !errors.Is(err, ErrNotFound) {
				t.Errorf("outside the code: %v", err)
			}
		})
	}
}

// readelfRows returns the canonical frame address and return address rule at each address.
func readelfRows(t *testing.T, path string) map[uint64]string {
	t.Helper()
	rows := map[uint64]string{}
	listing := testenv.Run(t, "", "readelf", "--debug-dump=frames-interp", path)
	for _, m := range regexp.MustCompile(`(?m)^([0-9a-f]{16}) (\S+) .*?(c-\d+) *$`).FindAllStringSubmatch(listing, -1) {
		if addr, _ := strconv.ParseUint(m[1], 16, 64); addr != 0 {
			rows[addr] = m[2] + " " + m[3]
		}
	}
	return rows
}

func describe(r *Row, registers map[int]string) string {
	cfa := fmt.Sprintf("%s%+d", registers[r.CFA.Reg], r.CFA.Offset)
	if r.CFA.Expr != nil {
		cfa = "exp"
	}
	return fmt.Sprintf("%s c%+d", cfa, r.Regs[r.ReturnReg].Offset)
}
