package returns

import (
	"debug/elf"
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
)

// runtimeSwitchers are the parts of a static C library that set the stack
// pointer. What matters is whether the program asks for them.
var runtimeSwitchers = regexp.MustCompile(`^_+(longjmp|libc_|Unwind_|dl_|start$|clone)`)

// findSwitcher looks for a stack switch that was written by hand.
func (f *File) findSwitcher() Sign {
	if f.isRuntime() || pclntab.IsGo(f.ELF) {
		return Sign{}
	}
	var seen uint64
	for addr := range f.Text().StackLoads() {
		if addr < seen || f.inSection(".plt", addr) || !f.inCodeSection(addr) {
			continue
		}
		code, known := f.Around(addr)
		if !known && !f.gapSwitches(addr) {
			continue
		}
		if label := f.Label(addr); known {
			seen = code.Addr + uint64(len(code.Bytes))
			// A cold part restores what its function saved.
			fn, err := f.Decode(code.Addr)
			if err != nil || !fn.SwitchesStacks() || f.isStatic() && runtimeSwitchers.MatchString(label) || strings.HasSuffix(label, ".cold") {
				continue
			}
		}
		return signf(Strong, "%s switches stacks in %s, and %s", f.name(), f.Label(addr), harmOfSwitch)
	}
	return Sign{}
}

// gapSwitches judges code that no table describes, which is mostly assembly. It
// is decoded from the end of the function before it, or else taken to switch.
func (f *File) gapSwitches(addr uint64) bool {
	const farthest, longest = 4096, 16
	start := addr
	for ; f.inCodeSection(start - 1); start-- {
		if _, known := f.Around(start - 1); known {
			break
		}
		if addr-start == farthest {
			return true
		}
	}
	return f.Arch.DecodeStart(arch.Code{Addr: start, Bytes: f.ELF.Data(start, addr-start+longest)}).SwitchesStacks()
}

// inCodeSection tells instructions from the constants that may share their
// segment, if the file has sections.
func (f *File) inCodeSection(addr uint64) bool {
	for _, s := range f.ELF.ELF.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && addr-s.Addr < s.Size {
			return true
		}
	}
	return len(f.ELF.ELF.Sections) == 0
}
