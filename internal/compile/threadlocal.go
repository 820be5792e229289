package compile

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
)

// doubtThreadLocals marks the thread-locals among each site's values, if they
// could be read from another block than the one in use.
func (c *compilation) doubtThreadLocals(t *target, args [][]ir.Arg) {
	isLocal := func(arg ir.Arg) bool { return arg.Value.Uses(ir.OpThreadPointer) }
	if !slices.ContainsFunc(args, func(site []ir.Arg) bool { return slices.ContainsFunc(site, isLocal) }) {
		return
	}
	cause := c.stalePointer()
	if cause == "" {
		return
	}
	t.notef("thread-locals are unreadable: %s", cause)
	var mark func(x *ir.Expr) *ir.Expr
	mark = func(x *ir.Expr) *ir.Expr {
		if x.Op == ir.OpThreadPointer {
			return ir.Fail("thread pointer unknown")
		}
		return x.Map(mark)
	}
	for _, site := range args {
		for i := range site {
			if isLocal(site[i]) {
				site[i].Value = site[i].Value.MapExprs(mark)
			}
		}
	}
}

// stalePointer says why the kernel's copy of the thread pointer cannot be
// believed, or is empty. It is refreshed only when the thread leaves its CPU.
func (c *compilation) stalePointer() string {
	for _, f := range c.host(c.Process).Files() {
		if f.Text().ThreadPointerWrites() > startupWrites(f) {
			return fmt.Sprintf("%s switches thread-local storage without telling the kernel", filepath.Base(f.Info.Path))
		}
	}
	return ""
}

// startupWrites is how many writes a C library may have for its first thread.
// Only arm64 needs no system call for that.
func startupWrites(f *returns.File) int {
	needed, _ := f.ELF.ELF.ImportedLibraries() // a damaged list would not load either
	switch name := filepath.Base(f.Info.Path); {
	case f.ELF.ELF.Machine != elf.EM_AARCH64 || len(needed) > 0:
		return 0
	case f.ELF.IsExecutable():
		return 1
	case strings.HasPrefix(name, "ld-") || strings.HasPrefix(name, "libc."):
		return 2 // glibc's loader has another for audit modules
	default:
		return 0
	}
}
