package golang

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/binary/binarytest"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/testenv"
)

// The compiler's own locations, where it gives any, judge the convention over
// the thousands of functions of the runtime.
func TestGoConventionAgreesWithCompiler(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"main.go": `package main
import ("fmt"; "slices")
func main() { s := []string{"b", "a"}; slices.Sort(s); fmt.Println(s) }`})
	testenv.Run(t, dir, "env", "GOARCH=amd64", "go", "build", "-o", "app", "main.go")
	b := binarytest.Open(t, filepath.Join(dir, "app"))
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
		site := lang.Site{Kind: lang.Entry, Place: ir.Place{Addr: fn.Entry}, Func: fn, Language: debuginfo.Go}
		f := &lang.Frame{File: b, Site: &site, Note: t.Logf, Of: func(debuginfo.Language) lang.Language { return Language{} }}
		if f.Scope() == nil {
			continue
		}
		for _, param := range f.Call().Params {
			if param.Variable != nil {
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

func compareRegisters(f *lang.Frame, param lang.Slot) (compared int, differences []string) {
	told := lang.Place{Location: described(f, f.Scope(), param.Variable)}
	leaves, _ := f.Leaves(param.Type)
	for _, l := range leaves {
		want, cause := told.Plus(8 * l.Offset).Low(8 * l.Size)
		if cause != "" || want.Op != ir.OpReg {
			continue
		}
		compared++
		if got, cause := (lang.Place{Location: param.Location}).Plus(8 * l.Offset).Low(8 * l.Size); cause != "" || got.String() != want.String() {
			differences = append(differences, fmt.Sprintf("%s: %s is in %s, and the compiler says %s",
				f.Func.Name, param.Variable.Name, lang.Describe(param.Location), lang.Describe(told.Location)))
		}
	}
	return compared, differences
}
