package goprobe_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// The example probes itself on paper: compiling touches no process.
func ExampleCompile() {
	defs, err := goprobe.Compile("/proc/self/exe", "demo:start=main.main first=$arg1:u64", goprobe.Options{})
	if err != nil {
		panic(err)
	}
	// With privilege, tracefs.Open and FS.Add would now define the event.
	for _, d := range defs {
		fmt.Println(d.Name(), d.Args[0].Name, d.Args[0].Type)
	}
	// Output: demo:start first u64
}

func TestKernelCompileAndAdd(t *testing.T) {
	app := testenv.Build(t, "gcc -O2", "app.c", "int counter = 41; int main(void) { return counter != 41; }")
	testenv.Run(t, ".", "mv", app, app+" #1")
	app += " #1"
	group := testenv.Group(t)
	var notes []string
	defs, err := goprobe.Compile(app, group+":e=main var=@counter", goprobe.Options{Note: func(s string) { notes = append(notes, s) }})
	if err != nil || len(defs) != 1 || len(notes) != 1 {
		t.Fatalf("got %v, %q, %v", defs, notes, err)
	}
	fs, err := tracefs.Open()
	if err == nil {
		err = fs.Add(defs[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	if trace := testenv.Record(t, []string{group + ":e"}, func() { testenv.Run(t, ".", app) }); !strings.Contains(trace, " var=41\n") {
		t.Errorf("the trace is %q", trace)
	}
	_, err = goprobe.Compile(app, "mian", goprobe.Options{})
	if _, ok := errors.AsType[*probespec.Error](err); !ok {
		t.Errorf("a misspelt function gave %v", err)
	}
}

func TestReturnsOverridesTheChoice(t *testing.T) {
	const source = "__attribute__((noipa)) int f(int n) { return n + 1; } int main(void) { return f(-1); }"
	c, cpp := testenv.Build(t, "gcc -O2", "app.c", source), testenv.Build(t, "g++ -O2 -g", "app.cc", source)
	for _, tt := range []struct {
		binary    string
		returns   goprobe.Returns
		uretprobe bool
	}{{c, "", true}, {c, goprobe.Instructions, false}, {cpp, "", false}, {cpp, goprobe.Uretprobe, true}} {
		defs, err := goprobe.Compile(tt.binary, "f%return", goprobe.Options{Returns: tt.returns})
		if err != nil || len(defs) != 1 || defs[0].Return != tt.uretprobe {
			t.Errorf("%s with %q: got %v, %v", tt.binary, tt.returns, defs, err)
		}
	}
	_, err := goprobe.Trace(t.Context(), c, []string{"f%return"}, goprobe.TraceOptions{Options: goprobe.Options{Returns: "jump"}})
	if err == nil || !strings.Contains(err.Error(), "uretprobe or instructions") {
		t.Errorf("an unknown way gave %v", err)
	}
}
