package compile

import (
	"fmt"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// site is a ir.Site in the making, with what fetch needs to know of it.
type site struct {
	ir.Site
	at   fetch.Site
	body *body
}

// target is one event in the making.
type target struct {
	// title names the event, and point means it alone.
	title string
	point probespec.Point
	sites []site
	notes []string
	// mayBeEndless admits a function that never returns, in any language.
	mayBeEndless bool
}

func (t *target) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func hex(n uint64) string { return fmt.Sprintf("%#x", n) }

func (b *Binary) place(addr uint64) ir.Place {
	offset, _ := b.elf.Offset(addr)
	return ir.Place{Offset: offset, Addr: addr}
}

// newSite starts a site at addr in a body.
func (c *compilation) newSite(in *body, kind fetch.Kind, addr uint64, why string) site {
	if c.wantsValues && in.inlined {
		c.describe(in, in.entry)
	}
	s := site{body: in, at: fetch.Site{
		Kind: kind, Place: c.place(addr), Func: in.dwarf,
		Symbol: in.symbol.Name, Language: in.name.language, StackABI: c.usesStackABI(in), Globbed: c.glob,
	}}
	s.Place, s.Func, s.Placement = s.at.Place, in.name.path, why
	s.setPosition(in.declared())
	return s
}

func (s *site) setPosition(p debuginfo.Position) { s.File, s.Line = p.File, p.Line }

// usesStackABI reports whether a body is Go code that follows ABI0.
func (b *Binary) usesStackABI(in *body) bool {
	if in.goFunc == nil && in.name.language == debuginfo.Go && !in.inlined {
		return !b.hasGoRegisterABI() || strings.HasSuffix(in.symbol.Name, ".abi0")
	}
	if in.goFunc == nil || in.inlined || !in.goFunc.IsAssembly() && !in.goFunc.IsWrapper() {
		return false
	}
	if symbol, ok := b.elf.SymbolAt(in.entry); ok && strings.HasSuffix(symbol.Name, ".abi0") {
		return true
	} else if ok && !b.elf.Stripped() {
		// Only the runtime's own assembly can ask for registers.
		return in.goFunc.IsAssembly() && !isGoInternal(in.name.path)
	}
	return in.goFunc.IsAssembly()
}

// hasGoRegisterABI tells Go 1.17, whose function table is too old to read, from
// the releases before it.
func (b *Binary) hasGoRegisterABI() bool { return len(b.elf.Lookup("runtime.goexit.abi0")) > 0 }

func isGoInternal(path string) bool {
	return strings.HasPrefix(path, "runtime") || strings.HasPrefix(path, "internal/") || strings.HasPrefix(path, "reflect.")
}

// positionAt returns the source line of an instruction, if that is known.
func (b *Binary) positionAt(addr uint64) debuginfo.Position {
	if f := b.goFuncAt(addr); f != nil {
		file, line := f.Position(addr)
		return debuginfo.Position{File: file, Line: line}
	}
	if data, err := b.dwarf(); err == nil {
		position, _ := data.PositionAt(addr)
		return position
	}
	return debuginfo.Position{}
}

// some lists the first few items.
func some(items []string) string {
	const most = 6
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
