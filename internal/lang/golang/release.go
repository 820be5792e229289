package golang

import (
	"cmp"
	"fmt"
	"go/version"

	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/lang"
)

// The releases that are tested, and whose runtimes' layouts are known.
const (
	oldest = "go1.18"
	newest = "go1.26"
)

// before reports whether the binary is from before a release, or does not say.
func before(f *lang.Frame, release string) bool {
	return version.Compare(version.Lang(f.GoVersion()), release) < 0
}

// Untested returns the cause with which to mark whatever depends on the layout of
// the runtime, or "" if the binary's release is a known one.
func Untested(f *lang.Frame) string {
	if before(f, oldest) || version.Compare(version.Lang(f.GoVersion()), newest) > 0 {
		return "the runtime of " + cmp.Or(f.GoVersion(), "this Go") + " is not known"
	}
	return ""
}

// Caveat warns of a release that is not tested.
func (Language) Caveat(f *lang.Frame) string {
	if Untested(f) == "" {
		return ""
	}
	return fmt.Sprintf("%s was built by %s, and goprobe is tested with %s to %s; what depends on the runtime's layout is marked",
		f.Name, cmp.Or(f.GoVersion(), "an unknown Go"), oldest, newest)
}

// tableFunc returns the runtime's own record of the function at addr.
func tableFunc(f *lang.Frame, addr uint64) (pclntab.Func, bool) {
	table, err := f.GoTable()
	if err != nil {
		return pclntab.Func{}, false
	}
	return table.FuncAt(addr)
}
