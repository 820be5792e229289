package golang

import (
	"debug/elf"
	"go/version"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Goroutine returns the running goroutine and the top of its stack.
func Goroutine(f *lang.Frame) (g, stackTop *ir.Expr) {
	_, top := stackBounds(f)
	return goroutine(f), top
}

func hasGoroutineRegister(f *lang.Frame) bool {
	return f.Arch.G != "" && (!f.StackABI || f.Arch.Name != ir.AMD64)
}

// goroutine returns the address of the runtime.g. Where no register has it,
// x86 keeps it in a thread-local.
func goroutine(f *lang.Frame) *ir.Expr {
	if hasGoroutineRegister(f) {
		return ir.Reg(f.Arch.G)
	}
	// With its place unknown, reading it faults, and no entry is believed.
	slot := ir.Const(0)
	others := slices.ContainsFunc(f.ELF.ELF.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS && p.Memsz > uint64(f.Arch.PtrSize) })
	if !others && f.ELF.IsExecutable() {
		slot = ir.Offset(ir.ThreadPointer(), -f.WordSize())
	} else if symbols := f.ELF.Lookup("runtime.tlsg"); len(symbols) == 1 && symbols[0].Kind == elfsym.TLS {
		if loc, err := f.ELF.Locate(symbols[0]); err == nil {
			slot = f.Located(symbols[0].Name, loc, nil).X
		}
	}
	return ir.Load(slot, f.Arch.PtrSize)
}

// stackBounds returns the two words that a runtime.g starts with.
func stackBounds(f *lang.Frame) (low, top *ir.Expr) {
	g := goroutine(f)
	return ir.Load(g, f.Arch.PtrSize), ir.Load(ir.Offset(g, f.WordSize()), f.Arch.PtrSize)
}

// Pointer allows for Go moving a goroutine's stack during a call. A pointer into
// it that was saved at entry would then lead to the old copy. It has moved as far
// as the stack's top has.
func (Language) Pointer(f *lang.Frame, p lang.Place) (x *ir.Expr, cause string) {
	if !p.AtEntry {
		return f.Word(p)
	}
	then, cause := f.Word(lang.Place{Location: p.Location, Bit: p.Bit})
	if cause != "" {
		return nil, cause
	}
	if cause := Untested(f); cause != "" && offsetInG(f, "stack") != 0 {
		return nil, cause
	}
	op := ir.Apply
	low, top := stackBounds(f)
	inStack := op(ir.OpSub, op(ir.OpLess, then, top), op(ir.OpLess, then, low))
	moved := op(ir.OpMul, op(ir.OpSub, top, ir.Entry(top)), ir.Entry(inStack))
	return op(ir.OpAdd, p.Finish(then), moved), ""
}

// GoroutineID returns the id of the running goroutine. It fails if only DWARF
// could say where that is.
func GoroutineID(f *lang.Frame) (lang.Object, bool) {
	if !hasGoroutineRegister(f) {
		return lang.Number(lang.Nowhere("no register holds the goroutine here"), ir.Unsigned, 8), true
	}
	offset, ok := goidOffset(f)
	return lang.Number(lang.MemoryAt(ir.Offset(ir.Reg(f.Arch.G), offset)), ir.Unsigned, 8), ok
}

// goidOffset returns where a 64-bit runtime.g keeps its id. The known releases
// spare a search of the DWARF, and serve a binary that has none.
func goidOffset(f *lang.Frame) (int64, bool) {
	switch version.Lang(f.GoVersion()) {
	case "go1.18", "go1.19", "go1.20", "go1.21", "go1.22", "go1.25", "go1.26":
		return 152, true
	case "go1.23", "go1.24":
		return 160, true
	}
	offset := offsetInG(f, "goid")
	return offset, offset >= 0
}

// offsetInG returns where DWARF has a field of runtime.g, or -1.
func offsetInG(f *lang.Frame, name string) int64 {
	if data, err := f.DWARF(); err == nil {
		if g, _ := data.TypeNamed("runtime.g"); g != nil {
			if field, ok := f.Only(lang.Object{Type: g}, name); ok {
				return field.Bit / 8
			}
		}
	}
	return -1
}
