package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed init.sh
var initScript []byte

// pack makes the guest's initial file system in work: Debian's files, the test
// binaries, and the checkout and the folder tmp at the paths that they have here.
func (g guest) pack(work, tmp string, o options) (initrd string, err error) {
	checkout, err := os.Getwd()
	if err != nil {
		return "", err
	}
	packages, err := kernelPackages()
	if err != nil {
		return "", err
	}
	if o.pkg != "" {
		packages = []string{o.pkg}
	}
	stage := filepath.Join(work, "root")
	for _, dir := range []string{"tests", "tools", tmp, checkout} {
		if err := os.MkdirAll(filepath.Join(stage, dir), 0o755); err != nil {
			return "", err
		}
	}
	errs := []error{
		g.build(filepath.Join(stage, "tests"), packages),
		os.WriteFile(filepath.Join(stage, "init"), initScript, 0o755),
		os.WriteFile(filepath.Join(stage, "tests", "run"), g.runScript(checkout, tmp, packages, o), 0o644),
	}
	for _, tool := range tools {
		errs = append(errs, os.Symlink("/tests/guest", filepath.Join(stage, "tools", tool)))
	}
	if err := errors.Join(errs...); err != nil {
		return "", err
	}
	// The kernel unpacks archives that follow one another.
	initrd = filepath.Join(work, "initrd")
	return initrd, run(exec.Command("bash", "-euo", "pipefail", "-c", `
		tar -c --exclude='./.*' --exclude=./bin --exclude=./dist . | tar -x -C "$1$PWD"
		mkdir -p "$1/tmp" && chmod 1777 "$1/tmp"
		{ cat "$2"; cd "$1"; find . | cpio --quiet -o -H newc -R 0:0; } >"$3"`,
		"pack", stage, g.path("root.cpio"), initrd))
}

// kernelPackages lists the folders that have tests for the guests.
func kernelPackages() ([]string, error) {
	var packages []string
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if path == ".cache" { // it holds the last release's source
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if bytes.Contains(text, []byte("\nfunc TestKernel")) || bytes.Contains(text, []byte("\nfunc TestScript(")) {
			packages = append(packages, "./"+filepath.Dir(path))
		}
		return err
	})
	slices.Sort(packages)
	return slices.Compact(packages), err
}

// building keeps two guests from compiling the same packages at once.
var building sync.Mutex

// build compiles for the guest into dir. The test binary of packages[i] is i.test.
func (g guest) build(dir string, packages []string) error {
	building.Lock()
	defer building.Unlock()
	commands := [][]string{{"build", "-o", dir, "./cmd/goprobe", "./e2e/guest"}}
	for i, pkg := range packages {
		commands = append(commands, []string{"test", "-c", "-vet=off", "-o", fmt.Sprintf("%s/%d.test", dir, i), pkg})
	}
	for _, args := range commands {
		cmd := exec.Command("go", args...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+g.arch)
		if err := run(cmd); err != nil {
			return err
		}
	}
	return nil
}

// runScript runs the tests one at a time, since some change the whole machine.
func (g guest) runScript(checkout, tmp string, packages []string, o options) []byte {
	script := fmt.Appendf(nil, "export TMPDIR=%[1]s\necho %[1]s >%s\nstatus=0\n", quote(tmp), mirrorFile)
	script = fmt.Appendf(script, "export GOPROBE_TEST_COMPILERS=%s\n", quote(os.Getenv("GOPROBE_TEST_COMPILERS")))
	for i, pkg := range packages {
		script = fmt.Appendf(script, "echo -n %s' '; cd %s && /tests/%d.test -test.parallel=1 -test.run=%s -test.v=%t || status=1\n",
			quote(pkg), quote(filepath.Join(checkout, pkg)), i, quote(o.pattern(g)), o.verbose)
	}
	return append(script, "exit $status\n"...)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
