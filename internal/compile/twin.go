package compile

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang/rust"
)

// noteTwins reports other functions that run f's code. Compilers and linkers
// fold identical functions into one, and a probe cannot tell whose call it sees.
func (c *compilation) noteTwins(f *function) {
	// A reserved name is a library's own alias, as __libc_malloc is.
	isReserved := func(n name) bool { return n.language == debuginfo.C && strings.HasPrefix(n.linked, "_") }
	var twins, suspects []string
	for _, h := range f.bodies {
		if h.inlined || h.goFunc != nil || isReserved(h.name) {
			continue
		}
		sure, maybe := c.twinsOf(h)
		for _, n := range sure {
			if !isReserved(n) && n.plain() != h.name.plain() {
				twins = append(twins, n.plain())
			}
		}
		suspects = append(suspects, maybe...)
		if into, ok := c.mergedInto(h); ok {
			f.notef("%s was merged into %s, which has the same code, so calls that go straight there are not covered", f.title, into)
		}
		if h.name.language == debuginfo.Rust && (h.dwarf == nil || h.dwarf.Optimised()) {
			f.notef("%s", rust.MergeNote)
		}
	}
	if slices.Sort(twins); len(twins) > 0 {
		f.notef("%s shares its code with %s, whose calls are hits too", f.title, some(slices.Compact(twins)))
	}
	if slices.Sort(suspects); len(suspects) > 0 {
		f.notef("no code is left of %s, which the compiler may have merged into %s; those calls are then hits too", some(slices.Compact(suspects)), f.title)
	}
}

// twinsOf returns the names that lead to a body's code, and those that may.
func (c *compilation) twinsOf(h *body) (sure []name, maybe []string) {
	for _, s := range c.elf.SymbolsAt(h.entry) {
		if s.Addr == h.entry && !s.OldVersion {
			sure = append(sure, c.nameOf(s))
		}
	}
	// The rest takes a pass over the function's unit.
	if h.dwarf == nil || c.glob || h.dwarf.Language == debuginfo.Assembly {
		return sure, nil
	}
	for _, twin := range h.dwarf.Twins() {
		sure = append(sure, dwarfName(twin))
	}
	isStub := func(s elfsym.Symbol) bool { // the first test spares nearly all a search by address
		return c.arch.SoleJump(arch.Code{Addr: s.Addr, Bytes: c.elf.Data(s.Addr, s.Size)}) == h.entry && c.stubTarget(s.Addr) == h.entry
	}
	for _, linked := range h.dwarf.Bodiless() {
		symbols := c.elf.Lookup(linked)
		if slices.ContainsFunc(symbols, isStub) {
			sure = append(sure, symbolName(linked))
		} else if len(symbols) == 0 && h.name.suffix != "" && c.isGone(linked) {
			// A clone takes over the callers of its aliases, whose symbols go.
			maybe = append(maybe, symbolName(linked).plain())
		}
	}
	return sure, maybe
}

func (b *Binary) isGone(linked string) bool {
	data, _ := b.dwarf() // it has just given the name
	bodies, err := data.Functions(linked)
	return err == nil && len(bodies) == 0
}

// mergedInto recognises what is left of a merged function whose address matters.
func (b *Binary) mergedInto(h *body) (into string, ok bool) {
	data, err := b.dwarf()
	if err != nil || h.dwarf != nil || h.name.isThunk() {
		return "", false
	}
	target := b.stubTarget(h.entry)
	f, _ := data.FunctionAt(target)
	if f == nil || f.Outermost().Entry != target || f.Language == debuginfo.Assembly {
		return "", false
	}
	into = dwarfName(f.Outermost()).plain()
	return into, into != h.name.plain()
}

// stubTarget returns where a function goes that is only a jump and that DWARF
// does not describe, as it would a wrapper in the source. Otherwise it is 0.
func (b *Binary) stubTarget(entry uint64) uint64 {
	code, _ := b.codeAt(entry)
	target := b.arch.SoleJump(code)
	if data, err := b.dwarf(); err == nil && target != 0 && code.Addr == entry {
		if f, _ := data.FunctionAt(entry); f == nil {
			return target
		}
	}
	return 0
}
