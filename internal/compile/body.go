package compile

import (
	"errors"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
)

// body is one piece of machine code for a source function: the function
// itself, a clone, or an inlined copy. Up to three tables describe it.
type body struct {
	name    name
	entry   uint64
	inlined bool

	// symbol is zero for an inlined copy, and in a stripped file.
	symbol elfsym.Symbol
	dwarf  *debuginfo.Function
	// goFunc is the Go function, or the one that holds goCopy.
	goFunc *pclntab.Func
	goCopy *pclntab.Inlined

	// title is what the query that found the body calls it.
	title string
}

func (b *body) isGoWrapper() bool { return b.goFunc != nil && !b.inlined && b.goFunc.IsWrapper() }

// declared returns where the function is in the source, if that is known.
func (b *body) declared() debuginfo.Position {
	switch {
	case b.goCopy != nil:
		file, _ := b.goFunc.Position(b.goCopy.Own)
		return debuginfo.Position{File: file, Line: b.goCopy.Line}
	case b.goFunc != nil:
		file, line := b.goFunc.Position(b.entry)
		return debuginfo.Position{File: file, Line: line}
	case b.dwarf != nil:
		return b.dwarf.Decl()
	default:
		return debuginfo.Position{}
	}
}

// holds reports whether addr is in an inlined copy's code.
func (b *body) holds(addr uint64) bool {
	if b.goCopy != nil {
		return b.goCopy.Holds(addr)
	}
	return b.dwarf.Contains(addr)
}

// frameEntry returns the entry of the function in whose frame the body runs.
func (b *body) frameEntry() uint64 {
	switch {
	case b.goFunc != nil:
		return b.goFunc.Entry
	case b.inlined:
		return b.dwarf.Outermost().Entry
	default:
		return b.entry
	}
}

// goFuncAt returns the Go function that holds addr, or nil for other code.
func (b *Binary) goFuncAt(addr uint64) *pclntab.Func {
	table, err := b.goTable()
	if err != nil {
		return nil
	}
	// Go's own linker lists the C functions of cgo too, but without lines.
	if f, ok := table.FuncAt(addr); ok && f.HasLines() {
		return &f
	}
	return nil
}

// codeAt returns the function, or split-off part of one, that holds addr.
func (b *Binary) codeAt(addr uint64) (arch.Code, bool) {
	var start, end uint64
	if f := b.goFuncAt(addr); f != nil {
		start, end = f.Entry, f.CodeEnd()
	} else if s, ok := b.elf.SymbolAt(addr); ok && s.Size > 0 {
		start, end = s.Addr, s.Addr+s.Size
	} else if low, high, err := b.frames().Bounds(addr); err == nil {
		start, end = low, high
	}
	code := arch.Code{Addr: start, Bytes: b.elf.Data(start, end-start)}
	return code, addr >= start && addr-start < uint64(len(code.Bytes))
}

// instructionAt returns enough code at addr for one instruction.
func (b *Binary) instructionAt(addr uint64) arch.Code {
	const longest = 16
	return arch.Code{Addr: addr, Bytes: b.elf.Data(addr, longest)}
}

// decoding is a function's instructions, or why they cannot be had.
type decoding struct {
	*arch.Func
	err error
	// sources has the addresses of the jumps to each target; see jumpsTo.
	sources map[uint64][]uint64
}

// maxParts bounds the split-off parts that are sought for one function.
const maxParts = 16

// decode returns the function that starts at entry, with its cold parts.
func (b *Binary) decode(entry uint64) (*arch.Func, error) {
	d, ok := b.decoded[entry]
	if !ok {
		d.Func, d.err = b.decodeParts(entry)
		b.decoded[entry] = d
	}
	return d.Func, d.err
}

func (b *Binary) decodeParts(entry uint64) (*arch.Func, error) {
	code, ok := b.codeAt(entry)
	if !ok {
		return nil, errors.New("neither a symbol nor unwind information says where it ends")
	}
	parts := []arch.Code{{Addr: entry, Bytes: code.Bytes[entry-code.Addr:]}}
	for {
		f, err := b.arch.Decode(parts...)
		if err != nil {
			return nil, err
		}
		f.Pointer = b.elf.Pointer
		part, ok := b.splitOffPart(f, entry)
		if !ok || len(parts) > maxParts || slices.ContainsFunc(parts, func(p arch.Code) bool { return p.Addr == part.Addr }) {
			return f, nil
		}
		parts = append(parts, part)
	}
}

// splitOffPart finds code that f jumps to and that is still f's own. Where
// symbols are gone, a jump with the frame in place gives it away.
func (b *Binary) splitOffPart(f *arch.Func, entry uint64) (arch.Code, bool) {
	for _, exit := range f.Exits() {
		if exit.Kind != arch.TailCall || b.goFuncAt(entry) != nil {
			continue
		}
		s, named := b.elf.SymbolAt(exit.Target)
		if named && symbolName(s.Name).isCold() || !named && exit.InFrame {
			return b.codeAt(exit.Target)
		}
	}
	return arch.Code{}, false
}

// branches returns the jumps and calls in a body's own code.
func (b *Binary) branches(of *body) []arch.Branch {
	f, err := b.decode(of.frameEntry())
	if err != nil {
		return nil
	}
	if !of.inlined {
		return f.Branches()
	}
	var own []arch.Branch
	for _, branch := range f.Branches() {
		if of.holds(branch.Addr) {
			own = append(own, branch)
		}
	}
	return own
}

// jumpsTo returns the jumps to addr in the function at entry. One function may
// hold thousands of inlined copies, and each asks.
func (b *Binary) jumpsTo(entry, addr uint64) []uint64 {
	f, err := b.decode(entry)
	if err != nil {
		return nil
	}
	d := b.decoded[entry]
	if d.sources == nil {
		d.sources = map[uint64][]uint64{}
		for _, br := range f.Branches() {
			if !br.Call {
				d.sources[br.Target] = append(d.sources[br.Target], br.Addr)
			}
		}
		b.decoded[entry] = d
	}
	return d.sources[addr]
}

// label names the code at addr for a message.
func (b *Binary) label(addr uint64) string {
	if f := b.goFuncAt(addr); f != nil {
		return string(f.Name())
	}
	if s, ok := b.elf.SymbolAt(addr); ok {
		n := symbolName(s.Name)
		return n.path + n.suffix
	}
	for _, s := range b.elf.ELF.Sections {
		if strings.HasPrefix(s.Name, ".plt") && addr-s.Addr < s.Size {
			return "a library function"
		}
	}
	return hex(addr)
}
