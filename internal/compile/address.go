package compile

import (
	"runtime"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
)

// addOffset gives t the instruction at FUNC+OFFSET.
func (c *compilation) addOffset(t *target, bodies []*body) error {
	point := &c.spec.Point
	if plain := keep(bodies, func(b *body) bool { return b.name.suffix == "" }); len(plain) > 0 {
		bodies = plain
	}
	if len(bodies) > 1 && point.Offset != 0 {
		err := c.spec.Errorf(point.Span, "%s has %d bodies, and an offset fits only one", t.title, len(bodies))
		for _, b := range bodies[:min(len(bodies), maxCandidates)] {
			err.Hint("%#x is that offset in %s%s", b.entry+point.Offset, b.name, b.name.suffix)
		}
		return err
	}
	for _, b := range bodies {
		code, known := c.codeAt(b.entry)
		if size := code.Addr + uint64(len(code.Bytes)) - b.entry; known && point.Offset >= size {
			return c.spec.Errorf(point.Suffix, "offset %#x is past the end of %s, which has %#x bytes", point.Offset, t.title, size)
		}
		if err := c.addInstruction(t, b, b.entry+point.Offset); err != nil {
			return err
		}
	}
	return nil
}

// addressTarget resolves 0xADDR.
func (c *compilation) addressTarget() (*target, error) {
	point := &c.spec.Point
	addr := point.Address
	if !c.elf.IsCode(addr) {
		err := c.spec.Errorf(point.Span, "%s has no code at address %#x", c.Name(), addr)
		if fromOffset, ok := c.elf.Addr(addr); ok && c.elf.IsCode(fromOffset) {
			return nil, err.Hint("if that is a file offset, its address is %#x", fromOffset)
		}
		return nil, err.Hint("give the address as nm and objdump show it, not as it is in a running process")
	}
	in := c.bodyAt(addr)
	t := &target{title: in.name.path, point: *point}
	if !point.Return {
		return t, c.addInstruction(t, in, addr)
	}
	// A uretprobe anywhere else would overwrite what it takes for a return address.
	if _, known := c.codeAt(addr); !known || addr != in.entry || in.name.isCold() {
		return nil, c.spec.Errorf(point.Span, "%%return needs the start of a function, and %#x is not known to be one", addr).
			Hint("%s lists the functions with their addresses", c.values.Command("funcs --json"))
	}
	return t, c.addReturns(t, []*body{in}, nil)
}

// bodyAt returns the out-of-line body that holds addr. If no table knows of one,
// it starts at addr.
func (b *Binary) bodyAt(addr uint64) *body {
	if f := b.goFuncAt(addr); f != nil {
		return b.goBody(*f)
	}
	_, _ = b.debugFile() // for its symbols
	if symbol, ok := b.elf.SymbolAt(addr); ok {
		return b.symbolBody(symbol)
	}
	found := &body{entry: addr}
	if code, ok := b.codeAt(addr); ok {
		found.entry = code.Addr
	}
	found.name = name{language: debuginfo.C, path: "abs_" + hex(addr)[len("0x"):]}
	return found
}

// addInstruction gives t a site at an address that the user worked out. The
// kernel would take one inside an instruction, and corrupt the program.
func (c *compilation) addInstruction(t *target, in *body, addr uint64) error {
	if !c.elf.IsCode(addr) {
		return c.spec.Errorf(c.spec.Point.Span, "%s has no code at %s", c.Name(), &c.spec.Point)
	}
	code, known := c.codeAt(addr)
	if !known && addr == in.symbol.Addr {
		code = arch.Code{Addr: addr, Bytes: c.elf.Data(addr, arch.Reach)}
	} else if !known {
		code = c.codeBefore(addr)
	}
	if err := c.checkIn(c.arch.DecodeStart(code), addr); err != nil {
		return c.spec.Errorf(c.spec.Point.Span, "%s: %v", &c.spec.Point, err).
			Hint("%s shows where the instructions start", text.Command(objdump(c.info.Arch), "-d",
				"--start-address="+hex(code.Addr), "--stop-address="+hex(code.Addr+uint64(len(code.Bytes))), c.values.Operand()))
	}
	s := c.newSite(in, fetch.Inside, addr, "the instruction that the spec gives")
	s.at.Func = nil // the innermost function there, which may be inlined
	s.setPosition(c.positionAt(addr))
	if addr == in.entry && (known || addr == in.symbol.Addr) && !in.name.isCold() {
		s.at.Kind, s.at.Func = fetch.Entry, in.dwarf
	}
	if in.name.language == debuginfo.Go && known && addr < c.arch.GoEntry(code) {
		t.notef("%s is before the end of the stack check, so it fires again when the stack grows", &c.spec.Point)
	}
	t.sites = append(t.sites, s)
	return nil
}

// objdump names the one that knows an architecture. Debian's knows only the machine's.
func objdump(target ir.Arch) string {
	switch native := runtime.GOARCH == string(ir.ARM64); {
	case target == ir.ARM64 && !native:
		return "aarch64-linux-gnu-objdump"
	case target != ir.ARM64 && native:
		return "x86_64-linux-gnu-objdump"
	default:
		return "objdump"
	}
}

// codeBefore returns the code from the start of addr's section, which is the
// last known instruction boundary when no table knows of a function.
func (b *Binary) codeBefore(addr uint64) arch.Code {
	start := b.elf.Segment(addr).Vaddr
	for _, s := range b.elf.ELF.Sections {
		if s.Addr > start && s.Addr <= addr && b.elf.IsCode(s.Addr) {
			start = s.Addr
		}
	}
	return arch.Code{Addr: start, Bytes: b.elf.Data(start, addr-start+arch.Reach)}
}
