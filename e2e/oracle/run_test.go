package oracle

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

// hitsPerEvent is how many hits of each event are compared.
const hitsPerEvent = 3

// experiment is one program run twice, under goprobe and under gdb, with the
// same addresses both times.
type experiment struct {
	t      *testing.T
	dir    string
	binary *compile.Binary
	// command starts with the program; env is its whole environment.
	command, env []string

	specs []string
	sites []site
}

// site tells gdb where to stop.
type site struct {
	// Func is empty for the innermost function.
	Event, Func string
	Addr        uint64
	Inlined     bool
	// Line is 0 at an entry.
	Line int
}

func newExperiment(t *testing.T, path string, command ...string) *experiment {
	t.Helper()
	testenv.Tracefs(t)
	f, err := os.Open(path)
	must(t, err)
	binary, err := compile.Open(f, path, compile.OpenOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, binary.Close()) })
	return &experiment{t: t, dir: filepath.Dir(path), binary: binary, command: command}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// add probes a point. The event's name starts with kind.
func (e *experiment) add(kind, point, values string) error {
	event := fmt.Sprintf("oracle:%s_%d", kind, len(e.specs))
	text := fmt.Sprintf("%s=%s %s", event, point, values)
	spec, err := probespec.Parse(text)
	if err != nil {
		return err
	}
	probes, err := e.binary.Compile(spec, compile.Options{Exact: true})
	if err != nil {
		return err
	}
	e.specs = append(e.specs, text)
	data, err := e.binary.Debug()
	must(e.t, err)
	for _, s := range probes[0].Sites {
		f, err := data.FunctionAt(s.Addr)
		must(e.t, err)
		if spec.Point.Kind == probespec.AtAddress {
			s.Func = ""
		}
		e.sites = append(e.sites, site{event, s.Func, s.Addr, f != nil && !strings.HasSuffix(f.Outermost().Name, s.Func), spec.Point.Line})
	}
	return nil
}

// wrapper is shell text to put before the command, so that both runs have the
// same environment, signals and files.
func (e *experiment) wrapper() string {
	return "env --default-signal -i </dev/null >/dev/null 2>&1 " + strings.Join(e.env, " ")
}

// traced returns the arguments of each event's first hits, as goprobe read them.
func (e *experiment) traced() map[string][]map[string]any {
	specs, output := filepath.Join(e.dir, "specs"), filepath.Join(e.dir, "traced")
	must(e.t, os.WriteFile(specs, []byte(strings.Join(e.specs, "\n")), 0o600))
	args := []string{"trace", "--json", "--exact", "--as-root", "--fail-on-loss", "--buffer", "16M", "-o", output, "--file", specs, e.binary.Info().Path, "--"}
	shell := []string{"sh", "-c", "exec setarch -R " + e.wrapper() + ` "$@"`, "sh"} // gdb turns randomisation off itself
	testenv.Run(e.t, e.dir, testenv.Goprobe(e.t), slices.Concat(args, shell, e.command)...)
	hits := map[string][]map[string]any{}
	for _, h := range readLines[struct {
		Event string
		Args  map[string]any
	}](e.t, output) {
		if len(hits[h.Event]) < hitsPerEvent {
			hits[h.Event] = append(hits[h.Event], h.Args)
		}
	}
	return hits
}

// variable is what gdb read for a name.
type variable struct {
	Param bool
	Value *value
}

// stopped returns the variables of each event's first hits, as gdb read them.
func (e *experiment) stopped() map[string][]map[string]variable {
	path := e.binary.Info().Path
	headers := e.binary.ELF().ELF.Progs
	job, err := json.Marshal(map[string]any{
		"Binary": path, "Library": path != e.command[0], "Hits": hitsPerEvent, "Sites": e.sites,
		"Base": headers[slices.IndexFunc(headers, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr,
	})
	must(e.t, err)
	sites, output := filepath.Join(e.dir, "sites"), filepath.Join(e.dir, "stopped")
	must(e.t, os.WriteFile(sites, job, 0o600))
	args := []string{
		"DEBUGINFOD_URLS=", "ORACLE_SITES=" + sites, "ORACLE_HITS=" + output,
		"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off",
		"-ex", "set exec-wrapper " + e.wrapper(),
		"-x", filepath.Join(testenv.Root(e.t), "e2e/oracle/testdata/oracle.py"), "--args",
	}
	testenv.Run(e.t, e.dir, "env", append(args, e.command...)...)
	hits := map[string][]map[string]variable{}
	for _, h := range readLines[struct {
		Event     string
		Variables map[string]variable
	}](e.t, output) {
		hits[h.Event] = append(hits[h.Event], h.Variables)
	}
	return hits
}

func readLines[T any](t *testing.T, path string) []T {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	var all []T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for decoder.More() {
		var one T
		must(t, decoder.Decode(&one))
		all = append(all, one)
	}
	return all
}
