package tracer

import (
	"context"
	"debug/elf"
	"slices"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/memory"
)

// copies returns a rewrite of expressions for a file that is loaded at bias. A
// variable that a library exports lives in the executable if that exports it too.
// Where the library never uses it, no GOT slot says so, and only the process can tell.
func copies(ctx context.Context, m *memory.Memory, pid int, file *compile.Binary, bias uint64) (rewrite func(*ir.Expr) *ir.Expr) {
	library := file.ELF()
	symbolic, _ := library.ELF.DynValue(elf.DT_SYMBOLIC) // such a library keeps to its own
	find := func(addr uint64) uint64 {
		exe, err := Lookup{PID: pid, Offline: true}.Open(ctx, m.Executable(), nil)
		if err != nil {
			return addr
		}
		defer exe.Close()
		exeBias, mapped := m.Bias(exe.File(), exe.ELF())
		own, _ := library.ELF.DynamicSymbols() // without them, nothing is exported
		theirs, _ := exe.ELF().ELF.DynamicSymbols()
		for _, s := range own {
			if !mapped || s.Section == elf.SHN_UNDEF || addr-s.Value >= s.Size {
				continue
			}
			if i := slices.IndexFunc(theirs, func(t elf.Symbol) bool { return t.Name == s.Name && t.Section != elf.SHN_UNDEF }); i >= 0 {
				return exeBias + theirs[i].Value + addr - s.Value - bias
			}
		}
		return addr
	}
	return func(x *ir.Expr) *ir.Expr {
		if x.Op == ir.OpAddr && len(symbolic) == 0 && library.LocateAddr(uint64(x.N)).MayBeCopied {
			return ir.Addr(find(uint64(x.N)))
		}
		return x.Map(rewrite)
	}
}
