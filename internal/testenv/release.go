package testenv

import (
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Released is the commit of the last release.
const Released = "c53a3a3"

// Release returns a folder with the last release's source, and its goprobe built.
func Release(t T) string {
	t.Helper()
	root := Root(t)
	dir := filepath.Join(root, ".cache", "release", Released)
	check(t, os.MkdirAll(dir, 0o755))
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	check(t, err)
	defer unlock()
	if _, err := os.Stat(filepath.Join(dir, "goprobe")); err != nil {
		// Under sudo, the checkout is another user's. A shallow one lacks the commit.
		Run(t, root, "git", "-c", "safe.directory="+root, "archive", "-o", dir+".tar", Released)
		Run(t, dir, "tar", "xf", dir+".tar")
		Run(t, dir, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", "goprobe", "./cmd/goprobe")
	}
	return dir
}
