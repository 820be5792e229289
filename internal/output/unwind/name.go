package unwind

import (
	"debug/elf"
	"fmt"
	"math"
	"slices"

	"github.com/ianlancetaylor/demangle"
)

// Name is a hit.Namer. With no time, every program that the process has run must
// agree on the name.
func (u *Unwinder) Name(pid int, time, address uint64, caller bool) string {
	if u.images.full() {
		u.images.close()
	}
	times := []uint64{time}
	if time == 0 {
		times = u.tracker.lastMoments(pid)
	}
	found := ""
	for _, at := range times {
		mappings := u.tracker.mappings(pid, at)
		if time == 0 && !slices.ContainsFunc(mappings, func(m *mapping) bool { return u.tracker.probed[m.id.inode] }) && len(times) > 1 {
			continue
		}
		switch name := u.nameIn(mappings, pid, address, caller); {
		case found == "":
			found = name
		case name != "" && name != found:
			return ""
		}
	}
	return found
}

// lastMoments returns the end of each address space that a pid has had.
func (t *tracker) lastMoments(pid int) []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drain()
	times := []uint64{math.MaxUint64 - 1}
	for _, b := range t.process(pid).births {
		times = append(times, b.time-1)
	}
	return times
}

func (u *Unwinder) nameIn(mappings []*mapping, pid int, address uint64, caller bool) string {
	if caller {
		address-- // the call itself
	}
	// Only code is tracked. Data lies at a fixed distance from its file's.
	if m := find(mappings, address); m != nil {
		mappings = []*mapping{m}
	} else if caller {
		return ""
	}
	for _, m := range mappings {
		img := u.images.get(u.tracker.open(m, pid), m.path, pid)
		if img.failure != nil {
			continue
		}
		if caller {
			if frames := img.place(img.Arch, address-m.start+m.offset, false).frames; len(frames) > 0 {
				return frames[0].Func
			}
		} else if addr, ok := img.linkAddress(m, address); ok {
			return img.symbol(addr)
		}
	}
	return ""
}

// linkAddress translates an address, if it is in the file whose code m maps.
func (img *image) linkAddress(m *mapping, address uint64) (uint64, bool) {
	segments := img.ELF.ELF.Progs
	code := slices.IndexFunc(segments, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < m.offset+m.end-m.start && m.offset < p.Off+p.Filesz
	})
	if code < 0 {
		return 0, false
	}
	addr := address - m.start + m.offset - segments[code].Off + segments[code].Vaddr
	return addr, slices.ContainsFunc(segments, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Memsz })
}

// symbol spells a link-time address as name or name+0x10.
func (img *image) symbol(addr uint64) string {
	if img.file.changed() {
		return ""
	}
	_, _ = img.DebugFile() // only for the symbols that it adds
	symbol, ok := img.ELF.SymbolAt(addr)
	if table, err := img.GoTable(); err == nil && !ok {
		if fn, found := table.FuncAt(addr); found {
			symbol.Name, symbol.Addr, ok = string(fn.Name()), fn.Entry, true
		}
	}
	name := demangle.Filter(symbol.Name, demangle.NoParams)
	switch {
	case !ok:
		return ""
	case addr == symbol.Addr:
		return name
	default:
		return fmt.Sprintf("%s+%#x", name, addr-symbol.Addr)
	}
}
