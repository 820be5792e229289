package golang

import (
	"debug/elf"
	"math"
	"regexp"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

const dead = "it is no longer live, so the runtime may have moved or freed what it points to"

// withoutStalePointers gives up the pointers in v that the runtime has stopped
// tracking. DWARF keeps a variable in its stack slot after its last use, but when
// the stack moves, only the live slots are adjusted.
func withoutStalePointers(f *lang.Frame, v *debuginfo.Variable, loc debuginfo.Location) debuginfo.Location {
	if f.Kind != lang.Inside || v.Escaped || loc.Kind != debuginfo.Memory && loc.Kind != debuginfo.Pieces {
		return loc
	}
	leaves, ok := f.Leaves(v.Type)
	whole, stale := lang.Place{Location: loc}, map[int]bool{}
	for i, l := range leaves {
		addr, inMemory := whole.Plus(8 * l.Offset).Address(l.Size)
		if !ok || !inMemory || l.Type.Kind != debuginfo.Pointer && l.Type.Kind != debuginfo.Func {
			continue
		}
		if base, offset := addr.Split(); base.Reg == f.Arch.SP && !isTypeWord(l.Type) && isStale(f, offset-l.Offset, offset) {
			stale[i] = true
		}
	}
	if len(stale) == 0 {
		return loc
	}
	return lang.Scatter(leaves, func(i int) debuginfo.Location {
		part := whole.Plus(8 * leaves[i].Offset)
		x, cause := part.Low(8 * leaves[i].Size)
		switch {
		case cause != "":
			return lang.Nowhere(cause)
		case stale[i]:
			return lang.ValueOf(ir.Check(isSurelyValid(f, x), x, dead))
		default:
			return lang.ValueOf(x)
		}
	})
}

// isTypeWord recognises the first word of an interface, which points to what never
// moves, and so is never tracked.
func isTypeWord(pointer *debuginfo.Type) bool {
	return slices.Contains([]string{"runtime.itab", "runtime._type", "internal/abi.ITab", "internal/abi.Type"}, pointer.Elem().Underlying().Name)
}

// isSurelyValid tests whether a pointer is nil, or leads into the binary itself or
// into the goroutine's present stack.
func isSurelyValid(f *lang.Frame, x *ir.Expr) *ir.Expr {
	within := func(low, high *ir.Expr) *ir.Expr {
		return ir.Apply(ir.OpBelow, ir.Apply(ir.OpSub, x, low), ir.Apply(ir.OpSub, high, low))
	}
	first, last := uint64(math.MaxUint64), uint64(0)
	for _, p := range f.ELF.ELF.Progs {
		if p.Type == elf.PT_LOAD {
			first, last = min(first, p.Vaddr), max(last, p.Vaddr+p.Memsz)
		}
	}
	return ir.Or(ir.Not(x), within(ir.Addr(first), ir.Addr(last)), within(stackBounds(f)))
}

var (
	// The stack cannot move during these calls, which have no map of live slots.
	unpreemptible = regexp.MustCompile(`^(runtime\.)?(gcWriteBarrier|duff)`)
	noReturn      = regexp.MustCompile(`^runtime\.((go)?[pP]anic|throw)`)
)

// isStale reports whether the slot at an offset from the stack pointer may have
// been dead during a call since it was last used. Its variable begins at start.
func isStale(f *lang.Frame, start, offset int64) bool {
	record, ok := tableFunc(f, f.Addr)
	code, err := f.Scope().Func.Outermost().Code()
	if !ok || err != nil || Untested(f) != "" {
		return true
	}
	size, _ := record.FrameSize(f.Addr)
	// The runtime counts from the first argument, or from below the saved frame pointer.
	from := int64(size) + f.Arch.Go.StackArgs
	if offset < from {
		if from = int64(size); f.Arch.Name != ir.I386 {
			from -= f.WordSize()
		}
	}
	stale := false
	code.CallsSince(f.Addr, start, offset, func(call arch.Branch) bool {
		var name []byte
		if callee, ok := tableFunc(f, call.Target); ok {
			name = callee.Name()
		}
		if unpreemptible.Match(name) {
			return true
		}
		stale = stale || !record.Tracks(call.Addr, offset-from) && !noReturn.Match(name)
		return false
	})
	return stale
}
