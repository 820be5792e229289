package testenv

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Run runs a command in dir and returns its standard output. It fails the test
// if the command is missing or fails.
func Run(t T, dir, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// Dir returns a temporary folder that holds the given files, by name.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// Build compiles one source file, saved under name, and returns the program's
// path. The compiler is any command that takes "-o OUTPUT SOURCE", such as
// "gcc -O2 -g", "rustc -g" or "go build".
func Build(t testing.TB, compiler, name, source string) string {
	t.Helper()
	dir := Dir(t, map[string]string{name: source})
	program := strings.TrimSuffix(name, filepath.Ext(name))
	argv := append(strings.Fields(compiler), "-o", program, name)
	Run(t, dir, argv[0], argv[1:]...)
	return filepath.Join(dir, program)
}

// startDir is taken before any test can change folder.
var startDir, _ = os.Getwd()

// Root returns the top of the checkout.
func Root(t T) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above %s", startDir)
	return ""
}

var built struct {
	sync.Mutex
	path string
}

// Goprobe returns the path of a static goprobe: $GOPROBE_TEST_BINARY, or else
// one built from the checkout on first use.
func Goprobe(t T) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	built.path = cmp.Or(built.path, os.Getenv("GOPROBE_TEST_BINARY"))
	if built.path == "" {
		built.path = buildGoprobe(t, Root(t))
	}
	return built.path
}

func buildGoprobe(t T, root string) string {
	t.Helper()
	path := filepath.Join(root, ".cache", "test", "goprobe")
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	unlock, err := lockedfile.MutexAt(path + ".lock").Lock()
	check(t, err)
	defer unlock()
	Run(t, root, "env", "CGO_ENABLED=0", "go", "build", "-o", path, "./cmd/goprobe")

	// "go test" reuses a result until something that the test read changes, and
	// does not see what the compiler read.
	check(t, filepath.WalkDir(root, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	}))
	return path
}
