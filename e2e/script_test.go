package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/goprobe/goprobe/internal/testenv"
)

var (
	kernelMark = regexp.MustCompile(`(?m)^kernel$`)
	vmMark     = regexp.MustCompile(`(?m)^vm$`)
	// Such a script needs tools that "make test" does not install, and is run apart.
	wideMark = regexp.MustCompile(`(?m)^(toolchain |wide$)`)
)

// TestScript runs testdata/script/AREA/NAME.txtar as TestScript/AREA/NAME.
func TestScript(t *testing.T) {
	areas, err := filepath.Glob(filepath.Join(testenv.Root(t), "testdata", "script", "*"))
	if err != nil {
		t.Fatal(err)
	}
	bin := installGoprobe(t)
	for _, area := range areas {
		if files := scriptsFor(t, area); len(files) > 0 {
			t.Run(filepath.Base(area), func(t *testing.T) {
				t.Parallel()
				runScripts(t, bin, files)
			})
		}
	}
}

// scriptsFor returns the scripts of an area that are meant for this machine.
func scriptsFor(t *testing.T, area string) []string {
	all, err := filepath.Glob(filepath.Join(area, "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	var files []string
	for _, file := range all {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		wanted := !vmMark.Match(text)
		if testenv.InVM() {
			wanted = vmMark.Match(text) || kernelMark.Match(text)
		}
		if wanted && wideMark.Match(text) == (testenv.Compilers() != testenv.Installed) {
			files = append(files, file)
		}
	}
	return files
}

// installGoprobe puts goprobe in a folder that any user can reach, and returns it.
func installGoprobe(t *testing.T) string {
	bin := t.TempDir()
	testenv.Run(t, bin, "cp", testenv.Goprobe(t), "goprobe")
	if err := os.Chmod(filepath.Dir(bin), 0o755); err != nil {
		t.Fatal(err)
	}
	return bin
}

func runScripts(t *testing.T, bin string, files []string) {
	testscript.Run(t, testscript.Params{
		Files: files,
		Cmds:  commands,
		Setup: func(env *testscript.Env) error { return setUp(t, env, bin) },
		Condition: func(name string) (bool, error) {
			switch name {
			case "vm":
				return testenv.InVM(), nil
			case "whole":
				return testenv.Compilers() == testenv.Whole, nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
	})
}

func setUp(t *testing.T, env *testscript.Env, bin string) error {
	name := testenv.Name()
	env.Setenv("GROUP", name)
	env.Setenv("STREAM", name)
	env.Setenv("ROOT", testenv.Root(t))
	env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
	vars, err := toolchainEnv()
	if err != nil {
		return err
	}
	env.Vars = append(env.Vars, vars...)
	env.Values[processesKey{}] = map[string]*process{}

	st := setupT{env}
	goprobe := filepath.Join(bin, "goprobe")
	env.Defer(func() {
		removeStreams(goprobe, name)
		removeEvents(st, goprobe, name)
		removeEvents(st, goprobe, env.WorkDir+"/")
	})
	// Some scripts run commands as another user.
	return os.Chmod(filepath.Dir(env.WorkDir), 0o755)
}

// toolchainEnv keeps go and rustup working in a script, which has no home folder.
var toolchainEnv = sync.OnceValues(func() ([]string, error) {
	home, _ := os.UserHomeDir()
	vars := []string{"RUSTUP_HOME=" + filepath.Join(home, ".rustup")}
	for _, name := range []string{"RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOPROBE_TEST_VM"} {
		if value, ok := os.LookupEnv(name); ok {
			vars = append(vars, name+"="+value)
		}
	}
	names := []string{"GOCACHE", "GOENV", "GOFLAGS", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	for i, value := range strings.Split(string(out), "\n")[:len(names)] {
		vars = append(vars, names[i]+"="+value)
	}
	return append(vars, "CGO_ENABLED=0"), nil
})

// removeEvents goes through goprobe first, so that its records go too.
func removeEvents(t testenv.T, goprobe, text string) {
	if events := testenv.Events(t, text); len(events) > 0 {
		_ = exec.Command(goprobe, append([]string{"del"}, events...)...).Run() // What it leaves goes below.
		testenv.RemoveEvents(t, text)
	}
}

// removeStreams removes the kept streams whose name starts with prefix.
func removeStreams(goprobe, prefix string) {
	out, _ := exec.Command(goprobe, "stream", "list", "--json").Output() // Without privilege there are none.
	for line := range strings.Lines(string(out)) {
		var stream struct{ Name string }
		if json.Unmarshal([]byte(line), &stream) == nil && strings.HasPrefix(stream.Name, prefix) {
			_ = exec.Command(goprobe, "stream", "rm", stream.Name).Run() // One that is not kept ends by itself.
		}
	}
}

// setupT is a testenv.T for what runs before and after a script.
type setupT struct{ env *testscript.Env }

func (setupT) Helper()                             {}
func (t setupT) Cleanup(f func())                  { t.env.Defer(f) }
func (t setupT) Fatalf(format string, args ...any) { t.env.T().Fatal(fmt.Sprintf(format, args...)) }
