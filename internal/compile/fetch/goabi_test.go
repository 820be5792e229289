package fetch

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

func openBinary(t *testing.T, path string, arch ir.Arch) *Binary {
	t.Helper()
	file, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	data, err := debuginfo.Open(file, nil, debuginfo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &Binary{Name: path, ELF: file, Arch: arch, DWARF: func() (*debuginfo.Data, error) { return data, nil }}
}

// The compiler's own locations, where it gives any, judge the convention over
// the thousands of functions of the runtime.
func TestGoConventionAgreesWithCompiler(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"main.go": `package main
import ("fmt"; "slices")
func main() { s := []string{"b", "a"}; slices.Sort(s); fmt.Println(s) }`})
	testenv.Run(t, dir, "env", "GOARCH=amd64", "go", "build", "-o", "app", "main.go")
	b := openBinary(t, filepath.Join(dir, "app"), ir.AMD64)
	data, _ := b.DWARF()
	functions, err := data.MatchFunctions(func(string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	var disputed []string
	for _, fn := range functions {
		if fn.Inlined() || fn.Trampoline {
			continue
		}
		site := Site{Kind: Entry, Place: ir.Place{Addr: fn.Entry}, Func: fn, Language: debuginfo.Go}
		f := b.newRequest(&probespec.Spec{}).newFrame(&site)
		if f.scope() == nil {
			continue
		}
		for _, param := range f.call().params {
			if param.variable != nil {
				n, differences := compareRegisters(f, param)
				compared, disputed = compared+n, append(disputed, differences...)
			}
		}
	}
	// The compiler errs too: after "if a == 0 { a = b }" it can put a where b is.
	if compared < 2000 || len(disputed) > 2 {
		t.Errorf("of %d registers, these differ:\n%s", compared, strings.Join(disputed, "\n"))
	}
}

func compareRegisters(f *frame, param slot) (compared int, differences []string) {
	described := place{Location: f.locateGo(param.variable)}
	leaves, _ := f.leaves(param.typ)
	for _, l := range leaves {
		want, cause := described.plus(8 * l.offset).low(8 * l.size)
		if cause != "" || want.Op != ir.OpReg {
			continue
		}
		compared++
		if got, cause := (place{Location: param.loc}).plus(8 * l.offset).low(8 * l.size); cause != "" || got.String() != want.String() {
			differences = append(differences, fmt.Sprintf("%s: %s is in %s, and the compiler says %s",
				f.Func.Name, param.variable.Name, describe(param.loc), describe(described.Location)))
		}
	}
	return compared, differences
}
