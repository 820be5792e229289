package testenv

import (
	"os"
	"path/filepath"
	"strings"
)

// A Reach is how many compilers a run of the tests covers.
type Reach int

// Each reach includes those before it.
const (
	Installed Reach = iota // what "make test" installs
	Wide                   // some older and newer releases too
	Whole                  // every release and build that docs/reference/compilers.md lists
)

// Compilers returns the reach that $GOPROBE_TEST_COMPILERS asks for: "wide" or "whole".
func Compilers() Reach {
	switch os.Getenv("GOPROBE_TEST_COMPILERS") {
	case "":
		return Installed
	case "whole":
		return Whole
	}
	return Wide
}

// Toolchain returns the path of a compiler, such as go1.21, clang++-19 or
// rustc-1.75, which scripts/toolchain.sh installs on first use.
func Toolchain(t T, name string) string {
	t.Helper()
	return strings.TrimSpace(Run(t, "/", filepath.Join(Root(t), "scripts", "toolchain.sh"), name))
}

// Compiler returns the arguments that make env(1) run a toolchain, here or from
// a guest, whose tools ask the host for it.
func Compiler(t T, name string) []string {
	t.Helper()
	if InVM() {
		tool, _, _ := strings.Cut(name, "-")
		return []string{"GOPROBE_TOOLCHAIN=" + name, strings.TrimRight(tool, ".0123456789")}
	}
	return []string{Toolchain(t, name)}
}
