package fetch

import (
	"debug/elf"
	"encoding/binary"
	"go/version"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Goroutine returns, for a site in Go code, the running goroutine and the top
// of its stack.
func (b *Binary) Goroutine(site Site) (g, stackTop *ir.Expr) {
	f := b.newRequest(&probespec.Spec{}).newFrame(&site)
	_, top := f.stackBounds()
	return f.goroutine(), top
}

func (f *frame) hasGoroutineRegister() bool {
	return f.arch.G != "" && (!f.StackABI || f.Arch != ir.AMD64)
}

// goroutine returns the address of the runtime.g. Where no register has it,
// x86 keeps it in a thread-local.
func (f *frame) goroutine() *ir.Expr {
	if f.hasGoroutineRegister() {
		return ir.Reg(f.arch.G)
	}
	// With its place unknown, reading it faults, and no entry is believed.
	slot := ir.Const(0)
	others := slices.ContainsFunc(f.ELF.ELF.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS && p.Memsz > uint64(f.arch.PtrSize) })
	if !others && f.ELF.IsExecutable() {
		slot = ir.Offset(ir.ThreadPointer(), -f.wordSize())
	} else if symbols := f.ELF.Lookup("runtime.tlsg"); len(symbols) == 1 && symbols[0].Kind == elfsym.TLS {
		if loc, err := f.ELF.Locate(symbols[0]); err == nil {
			slot = f.located(symbols[0].Name, loc, nil).X
		}
	}
	return ir.Load(slot, f.arch.PtrSize)
}

// stackBounds returns the two words that a runtime.g starts with.
func (f *frame) stackBounds() (low, top *ir.Expr) {
	g := f.goroutine()
	return ir.Load(g, f.arch.PtrSize), ir.Load(ir.Offset(g, f.wordSize()), f.arch.PtrSize)
}

// pointerAt reads a pointer in order to follow it. Go may move a goroutine's
// stack during a call, and a pointer into it that was saved at entry would then
// lead to the old copy. It has moved as far as the stack's top has.
func (f *frame) pointerAt(p place) (x *ir.Expr, cause string) {
	if !p.atEntry || f.Language != debuginfo.Go {
		return f.word(p)
	}
	then, cause := f.word(place{Location: p.Location, bit: p.bit})
	if cause != "" {
		return nil, cause
	}
	op := ir.Apply
	low, top := f.stackBounds()
	inStack := op(ir.OpSub, op(ir.OpLess, then, top), op(ir.OpLess, then, low))
	moved := op(ir.OpMul, op(ir.OpSub, top, ir.Entry(top)), ir.Entry(inStack))
	return op(ir.OpAdd, p.finish(then), moved), ""
}

func (f *frame) goroutineID(v *probespec.Builtin) (object, error) {
	if f.Language != debuginfo.Go {
		return object{}, f.errorf(v.Span, "$goid needs Go code, and %s is not that", f.where()).Hint("every hit shows its thread's id")
	}
	if !f.hasGoroutineRegister() {
		return number(nowhere("no register holds the goroutine here"), ir.Unsigned, 8), nil
	}
	offset, ok := f.goidOffset()
	if !ok {
		return object{}, f.needsDWARF(v)
	}
	return number(memoryAt(ir.Offset(ir.Reg(f.arch.G), offset)), ir.Unsigned, 8), nil
}

// goidOffset returns where a 64-bit runtime.g keeps its id. The known releases
// spare a search of the DWARF, and serve a binary that has none.
func (f *frame) goidOffset() (int64, bool) {
	switch version.Lang(f.goVersion()) {
	case "go1.18", "go1.19", "go1.20", "go1.21", "go1.22", "go1.25", "go1.26":
		return 152, true
	case "go1.23", "go1.24":
		return 160, true
	}
	data, err := f.debugInfo()
	if err != nil {
		return 0, false
	}
	g, err := data.TypeNamed("runtime.g")
	if g == nil || err != nil {
		return 0, false
	}
	id, ok := f.only(object{typ: g}, "goid")
	return id.bit / 8, ok
}

// goVersion returns the release that built the binary, if it is 1.18 or later.
func (f *frame) goVersion() string {
	const header, flagsAt, inlineStrings = 32, 15, 2
	info, _ := f.ELF.SectionData(".go.buildinfo") // without it, the release is unknown
	if len(info) < header || info[flagsAt]&inlineStrings == 0 {
		return ""
	}
	length, n := binary.Uvarint(info[header:])
	if n <= 0 || length > uint64(len(info)-header-n) {
		return ""
	}
	release, _, _ := strings.Cut(string(info[header+n:][:length]), " ")
	return release
}
