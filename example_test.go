package goprobe_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/goprobe/goprobe"
)

// The example needs root, and gcc for a program to trace.
func ExampleTrace() {
	dir, err := os.MkdirTemp("", "example")
	must(err)
	defer os.RemoveAll(dir)
	app := filepath.Join(dir, "app")
	must(exec.Command("gcc", "-g", "-o", app, "examples/demo/app.c").Run())

	ctx, stop := context.WithCancel(context.Background())
	s, err := goprobe.Trace(ctx, app, []string{"main counter"}, goprobe.TraceOptions{})
	must(err)
	defer s.Close()
	go func() {
		defer stop()
		must(exec.Command(app).Run())
	}()
	for hit, err := range s.Hits() {
		must(err)
		fmt.Println(hit.Event(), hit.Value("counter").Int())
	}
	fmt.Println(s.Lost(), "lost")
	// Output:
	// probe_app:main 41
	// 0 lost
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
