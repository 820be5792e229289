package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

const bashWorkload = `declare -A m; f() { local x=${1^^}; m[$x]=$((${#x} * 7)); }
for w in {a..c}x; do f "$w"; case $w in a*) printf '%q\n' "$w y";; esac; done
[[ ${m[AX]} =~ ^[0-9]+$ ]] && read -r a <<< "${!m[*]}"; alias l=ls; type l cd; trap : INT; set -o; bind -p; history`

const pythonWorkload = `import posix
posix.read(0, 1)
exec("""
class A(dict):
    def f(self, *a, **k): yield from sorted({1.5: 'a', 2: b'b'}.items())
try: [][0]
except IndexError as e: print(repr(e), list(A().f(1, x=2)), f'{2**70:x} {1/3:.2f}', {1} | {2}, 'a b'.title().split())
print(bytearray(b'ab').hex(), memoryview(b'ab')[1:].tolist(), complex(1, 2) ** 2, dict(zip('ab', range(2))), flush=True)
""")
posix._exit(0)`

// TestMovedProbesAgreeWithExact watches one run of a real program with two
// tracers, so that even pointers must be equal. It probes every function whose
// site the move changes.
func TestMovedProbesAgreeWithExact(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 probes move")
	}
	for _, tt := range []struct {
		name, build, spec string
		args              []string
		atLeast           int
	}{
		{"bash", "cp /bin/bash app", "* $arg1 $stack1", []string{"-c", bashWorkload}, 40},
		{"bash", "cp /bin/bash app", "* $arg2:u32 $arg3 +0($arg2):u8", []string{"-c", bashWorkload}, 40},
		{"bash", "cp /bin/bash app", "*%return $retval %sp %dx @entry($arg1)", []string{"-c", bashWorkload}, 40},
		{"gofmt", "go build -o app cmd/gofmt", "go/*%return %ax %bx %sp first=@entry(%ax)", []string{"-s", testenv.Root(t) + "/internal/ir/loop.go"}, 30},
		{"python", "cp /usr/bin/python3.11d app", "* $params", []string{"-I", "-S", "-c", pythonWorkload}, 100},
		{"gofmt", "go build -o app cmd/gofmt", "* $arg1 $arg2 $stack1", []string{"-s", testenv.Root(t) + "/internal/ir/loop.go"}, 5},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			testenv.Run(t, dir, "sh", "-c", tt.build)
			writeMovedSpecs(t, dir, tt.spec)
			run := func() { testenv.Run(t, dir, "./app", tt.args...) }
			if tt.name == "python" {
				// Its start-up makes millions of hits, so it is joined at its first read.
				app := testenv.Start(t, exec.Command(dir+"/app", tt.args...), dir+"/app")
				testenv.Await(t, app, fmt.Sprintf("/proc/%d/syscall", app.PID), "^0 0x0 ", 1)
				run = func() { app.Wait(t) }
			}
			moved, exact := startTracer(t, dir, "moved"), startTracer(t, dir, "exact", "--exact")
			testenv.Await(t, moved, moved.Stderr, "^goprobe: tracing", 1)
			testenv.Await(t, exact, exact.Stderr, "^goprobe: tracing", 1)
			run()
			got, want := hitsByEvent(t, moved), hitsByEvent(t, exact)
			for event, hits := range want {
				if !slices.Equal(got[event], hits) {
					t.Errorf("%s: %d hits differ from the %d exact ones", event, len(got[event]), len(hits))
				}
			}
			t.Logf("%d moved functions were hit", len(got))
			if len(got) != len(want) || len(want) < tt.atLeast {
				t.Errorf("%d functions were hit, and %d with --exact; want at least %d", len(got), len(want), tt.atLeast)
			}
		})
	}
}

// writeMovedSpecs writes the file "specs", with each function that moves.
func writeMovedSpecs(t *testing.T, dir, glob string) {
	t.Helper()
	var specs []string
	var spec string
	explained := testenv.Run(t, dir, testenv.Goprobe(t), "explain", "--no-inlines", "--returns=instructions", "--max-probes=30000", "./app", glob)
	for line := range strings.Lines(explained) {
		if text, ok := strings.CutPrefix(line, "  spec: "); ok {
			spec = text
		} else if strings.Contains(line, "placement:") && (strings.Contains(line, " moved ") || strings.Contains(line, " is seen from ")) {
			specs = append(specs, spec)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "specs"), []byte(strings.Join(slices.Compact(specs), "")), 0o600); err != nil {
		t.Fatal(err)
	}
}

func startTracer(t *testing.T, dir, name string, flags ...string) *testenv.Process {
	t.Helper()
	args := []string{"trace", "--json", "--no-inlines", "--returns=instructions", "--fail-on-loss", "--buffer=32M", "./app", "--file=specs"}
	cmd := exec.Command(testenv.Goprobe(t), append(args, flags...)...)
	cmd.Dir = dir
	return testenv.Start(t, cmd, filepath.Join(dir, name))
}

// hitsByEvent stops a tracer, and returns each event's threads and values, sorted.
func hitsByEvent(t *testing.T, tracer *testenv.Process) map[string][]string {
	t.Helper()
	tracer.Signal(t, syscall.SIGINT)
	if status := tracer.Wait(t); status != 0 {
		t.Fatalf("the tracer exited with %d", status)
	}
	output, err := os.ReadFile(tracer.Stdout)
	if err != nil {
		t.Fatal(err)
	}
	hits := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		var hit struct {
			Event string
			TID   int
			Args  json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &hit); err != nil {
			t.Fatal(err)
		}
		hits[hit.Event] = append(hits[hit.Event], fmt.Sprintf("%d %s", hit.TID, hit.Args))
	}
	for _, list := range hits {
		slices.Sort(list)
	}
	return hits
}
