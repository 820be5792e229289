package release

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

// builds returns the released goprobe and this checkout's.
func builds(t *testing.T) (released, current string) {
	t.Helper()
	return filepath.Join(testenv.Release(t), "goprobe"), testenv.Goprobe(t)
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
