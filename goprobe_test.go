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
