package release

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/goprobe/goprobe/internal/testenv"
)

// commit is the last release.
const commit = "c53a3a3"

// releaseDir returns a folder with the release's source, and its goprobe built.
func releaseDir(t *testing.T) string {
	t.Helper()
	root := testenv.Root(t)
	dir := filepath.Join(root, ".cache", "release", commit)
	check(t, os.MkdirAll(dir, 0o755))
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	check(t, err)
	defer unlock()
	if _, err := os.Stat(filepath.Join(dir, "goprobe")); err != nil {
		// Under sudo, the checkout is another user's. A shallow one lacks the commit.
		archive := filepath.Join(t.TempDir(), "source.tar")
		testenv.Run(t, root, "git", "-c", "safe.directory="+root, "archive", "-o", archive, commit)
		testenv.Run(t, dir, "tar", "xf", archive)
		testenv.Run(t, dir, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", "goprobe", "./cmd/goprobe")
	}
	return dir
}

// builds returns the released goprobe and this checkout's.
func builds(t *testing.T) (released, current string) {
	t.Helper()
	return filepath.Join(releaseDir(t), "goprobe"), testenv.Goprobe(t)
}

type result struct {
	stdout, stderr string
	status         int
}

// run runs goprobe in dir, with arguments as bash reads them.
func run(t *testing.T, goprobe, dir, args string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("bash", "-c", `exec "$0" `+args, goprobe)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), testenv.Status(cmd.ProcessState)}
}

// succeed is run for a command that must succeed. It returns stdout.
func succeed(t *testing.T, goprobe, dir, args string) string {
	t.Helper()
	r := run(t, goprobe, dir, args)
	if r.status != 0 {
		t.Fatalf("%s %s: status %d\n%s", goprobe, args, r.status, r.stderr)
	}
	return r.stdout
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
