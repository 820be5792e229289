package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

// stressReader is a reader with the number of the first call that it must see.
type stressReader struct {
	*testenv.Process
	base  string
	first int
}

// TestSharedStreamUnderStress has readers join, stall and be killed at random
// while a fixture makes numbered calls.
func TestSharedStreamUnderStress(t *testing.T) {
	source, err := os.ReadFile(filepath.Join(testenv.Root(t), "testdata/fixture/actor.c"))
	if err != nil {
		t.Fatal(err)
	}
	program := testenv.Build(t, "gcc -O2 -pthread", "actor.c", string(source))
	dir, name := t.TempDir(), testenv.Name()
	t.Cleanup(func() { _ = exec.Command(testenv.Goprobe(t), "stream", "rm", name).Run() }) // it is gone unless the test failed
	actor := testenv.Start(t, exec.Command(program), filepath.Join(dir, "actor"))

	var readers []stressReader
	calls, started := 0, 0
	random := rand.New(rand.NewPCG(4, 2026))
	join := func(args ...string) {
		base := filepath.Join(dir, fmt.Sprint(started))
		started++
		args = append([]string{"trace", "--json", "--buffer", []string{"4K", "64K", "1M"}[random.IntN(3)]}, args...)
		reader := testenv.Start(t, exec.Command(testenv.Goprobe(t), args...), base)
		testenv.Await(t, reader, base+".err", "^goprobe: tracing", 1)
		readers = append(readers, stressReader{reader, base, calls})
	}
	join("--share", name, program, "step seq=$arg1:s64")
	for range 25 {
		for len(readers) < 9 {
			join("--join", name)
		}
		burst := 1 + random.IntN(3000)
		calls += burst
		fmt.Fprintf(actor.Stdin, "call=%d\n", burst)
		for range 3 {
			i := random.IntN(len(readers))
			signal := []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT, syscall.SIGCONT, syscall.SIGSTOP, syscall.SIGCONT, syscall.SIGKILL}[random.IntN(6)]
			if readers[i].Signal(t, signal); signal == syscall.SIGKILL {
				readers[i].Wait(t)
				readers = slices.Delete(readers, i, i+1)
			}
		}
		testenv.Await(t, actor, filepath.Join(dir, "actor.out"), fmt.Sprintf(" %d$", calls), 1)
	}
	for _, reader := range readers {
		reader.Signal(t, syscall.SIGCONT)
		reader.Signal(t, syscall.SIGINT)
		if status := reader.Wait(t); status != 0 {
			t.Fatalf("reader exited with %d", status)
		}
		reader.check(t, calls)
	}
}

func (r stressReader) check(t *testing.T, calls int) {
	t.Helper()
	out, _ := os.ReadFile(r.base + ".out")
	next, printed := r.first, 0
	for line := range bytes.Lines(out) {
		var hit struct {
			Args       struct{ Seq int }
			LostBefore int `json:"lost_before"`
		}
		if err := json.Unmarshal(line, &hit); err != nil || hit.Args.Seq != next+hit.LostBefore {
			t.Fatalf("after call %d came %s (%v)", next-1, line, err)
		}
		next, printed = hit.Args.Seq+1, printed+1
	}
	notes, _ := os.ReadFile(r.base + ".err")
	if want := fmt.Sprintf("goprobe: %d hits, %d lost\n", printed, calls-r.first-printed); !strings.HasSuffix(string(notes), want) {
		t.Errorf("stderr is %q, want the end %q", notes, want)
	}
}
