package matrix

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

var (
	seed = flag.Uint64("seed", 0, "try other programs than the usual ones")
	keep = flag.String("keep", "", "keep each build's program, specs and hits under this `folder`")
)

// functions is the size of a program. arm64 is emulated, and so some twenty times slower.
var functions = map[string]int{"amd64": 30, "386": 30, "arm64": 15}

// TestMatrix gives each build a program of its own.
func TestMatrix(t *testing.T) {
	for _, b := range allBuilds() {
		if reach := testenv.Compilers(); reach != testenv.Whole && reach != b.reach() || (b.arch == "arm64") != (runtime.GOARCH == "arm64") {
			continue
		}
		t.Run(b.name(), func(t *testing.T) {
			t.Parallel()
			testenv.Tracefs(t)
			program := b.language.Generate(Options{
				Seed: *seed<<32 | uint64(crc32.ChecksumIEEE([]byte(b.name()))), Functions: functions[b.arch], Optimised: b.optimised(),
			})
			dir := t.TempDir()
			if *keep != "" {
				dir = filepath.Join(*keep, b.name())
				must(t, os.MkdirAll(dir, 0o755))
			}
			b.compile(t, dir, program)
			r := &run{t: t, build: b.name(), dir: dir, nested: b.language.nestedValue != ""}
			r.trace(program.Probes)
			if total := r.compare(program.Probes); r.nested {
				total.checkWhole(t)
			} else {
				total.check(t, b.name())
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b build) compile(t *testing.T, dir string, p Program) {
	must(t, os.WriteFile(filepath.Join(dir, p.File), []byte(p.Source), 0o600))
	testenv.Run(t, dir, "env", slices.Concat(b.env, testenv.Compiler(t, b.toolchain), b.flags, []string{"-o", "app", p.File})...)
}

// A run is one trace of the program app in dir.
type run struct {
	t          *testing.T
	build, dir string
	nested     bool
	// refused has the cause for each event, or event and value, that goprobe would not take.
	refused map[string]error
	hits    map[string][]hit
	// truth has what the program printed in each call, by label.
	truth map[int][]string
}

type hit struct {
	Event     string
	Args      map[string]json.RawMessage
	Errors    map[string]string
	Truncated []string
}

func eventName(i int) string { return fmt.Sprint("matrix:e", i) }

// valueName is unique in a probe, which can read one label in two ways.
func valueName(i int) string { return fmt.Sprint("v", i) }

// specs leaves out what goprobe refuses, since one refusal would end the whole trace.
func (r *run) specs(probes []Probe) []string {
	path := filepath.Join(r.dir, "app")
	file, err := os.Open(path)
	must(r.t, err)
	binary, err := compile.Open(file, path, compile.OpenOptions{Extent: fetch.Extent{Deep: r.nested, Depth: NestedHeight}})
	must(r.t, err)
	defer binary.Close()
	r.refused = map[string]error{}
	refusal := func(text string) error {
		spec, err := probespec.Parse(text)
		must(r.t, err)
		_, err = binary.Compile(spec, compile.Options{})
		return err
	}
	var specs []string
	for i, p := range probes {
		event, values := eventName(i), make([]string, len(p.Reads))
		spec := event + "=" + p.Point
		if p.Early {
			spec += " $stack"
		}
		for j, read := range p.Reads {
			values[j] = " " + valueName(j) + "=" + read.Value
		}
		if whole := spec + strings.Join(values, ""); refusal(whole) == nil {
			specs = append(specs, whole)
		} else if r.refused[event] = refusal(spec); r.refused[event] == nil {
			for j, value := range values {
				if r.refused[event+valueName(j)] = refusal(spec + value); r.refused[event+valueName(j)] == nil {
					spec += value
				}
			}
			specs = append(specs, spec)
		}
	}
	return specs
}

func (r *run) trace(probes []Probe) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, "specs"), []byte(strings.Join(r.specs(probes), "\n")), 0o600))
	args := []string{"trace", "--json", "--as-root", "--fail-on-loss", "--max-string", "64", "-o", "hits", "--file", "specs"}
	if r.nested {
		args = append(args, fmt.Sprint("--depth=", NestedHeight))
	}
	printed := testenv.Run(r.t, r.dir, testenv.Goprobe(r.t), append(args, "./app", "--", "./app")...)
	r.truth = map[int][]string{}
	for line := range strings.Lines(strings.TrimSpace(printed)) {
		var label int
		_, err := fmt.Sscan(line, &label)
		must(r.t, err)
		_, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.truth[label] = append(r.truth[label], value)
	}
	lines, err := os.ReadFile(filepath.Join(r.dir, "hits"))
	must(r.t, err)
	r.hits = map[string][]hit{}
	for line := range strings.Lines(string(lines)) {
		var h hit
		must(r.t, json.Unmarshal([]byte(line), &h))
		r.hits[h.Event] = append(r.hits[h.Event], h)
	}
}
