package fetch

import (
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/testenv"
)

// Whatever types a standard library holds, each value stays within its bounds.
func TestValuesOfRealTypesAreBounded(t *testing.T) {
	for _, c := range []struct{ compiler, name, source string }{
		{"go build", "main.go", `package main
import "fmt"
func main() { fmt.Println() }`},
		{"g++ -g", "app.cc", `#include <map>
#include <string>
#include <vector>
int main(int n, char **v) { std::map<std::string, std::vector<std::string>> m; m[*v].push_back(v[n - 1]); return m.size(); }`},
		{"rustc -g", "app.rs", `fn main() {
	let m: std::collections::BTreeMap<String, Vec<Option<String>>> = std::env::vars().map(|(k, v)| (k, vec![Some(v)])).collect();
	println!("{:?}", m);
}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := openBinary(t, testenv.Build(t, c.compiler, c.name, c.source))
			if values := sweep(t, b); values < 100 {
				t.Errorf("only %d values were read", values)
			}
		})
	}
}

// sweep reads all the variables and results of every function.
func sweep(t *testing.T, b *Binary) (values int) {
	data, _ := b.DWARF()
	functions, err := data.MatchFunctions(func(string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	atEntry, atReturn := parse(t, "$vars"), parse(t, "$params $retval")
	for _, fn := range functions {
		if fn.Inlined() || !fn.Typed() {
			continue
		}
		entry := Site{Kind: Entry, Place: ir.Place{Addr: fn.Entry}, Func: fn, Language: fn.Language, Globbed: true}
		exit := entry
		exit.Kind, exit.Start = Return, &entry
		entryArgs, _, entryErr := b.Args(atEntry, []Site{entry})
		exitArgs, _, exitErr := b.Args(atReturn, []Site{exit})
		if entryErr != nil || exitErr != nil {
			t.Fatalf("%s: %v, %v", fn.Name, entryErr, exitErr)
		}
		for _, arg := range append(entryArgs[0], exitArgs[0]...) {
			parts := 0
			arg.Value.Walk(func(v *ir.Value) {
				if parts++; v.IsScalar() && (v.X == nil || !lang.IsScalarSize(int64(v.Size))) {
					t.Errorf("%s: %s has the scalar %+v", fn.Name, arg.Name, v)
				}
			})
			if parts > 2*maxLeaves {
				t.Errorf("%s: %s has %d parts", fn.Name, arg.Name, parts)
			}
			if arg.Value.Kind != ir.Unavailable {
				values++
			}
		}
	}
	return values
}
