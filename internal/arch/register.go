package arch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
)

// Register is all or part of a register that a probe can read.
type Register struct {
	// Name is the kernel's name for the whole register.
	Name string
	// Size is in bytes. Shift is the number of bits below the part: 8 for "ah".
	Size, Shift int
}

// Register looks up the kernel's name or an assembler's, without the percent
// sign: "di", "rdi", "edi", "dil", "w0", "lr". A kernel name such as "ax" means
// the whole register, although an assembler would mean 16 bits of it.
func (a *Arch) Register(name string) (Register, bool) {
	r, ok := a.registers[name]
	return r, ok
}

// VectorRegister looks up an assembler's name for the low bytes of a vector
// register: "xmm0", or arm64's "v0", "d0" and "s0".
func (a *Arch) VectorRegister(name string) (Register, bool) {
	sizes := map[string]int{"xmm": 8}
	if a == arm64 {
		sizes = map[string]int{"v": 8, "d": 8, "s": 4}
	}
	bank := strings.TrimRight(name, "0123456789")
	n, err := strconv.Atoi(name[len(bank):])
	return Register{Name: ir.Vector(a.Name, n).Reg, Size: sizes[bank]}, err == nil && n < a.Vectors && sizes[bank] > 0
}

// RegisterNames returns the kernel's names for the registers that a probe can
// read, sorted.
func (a *Arch) RegisterNames() []string {
	names := slices.DeleteFunc(slices.Clone(a.ptRegs), func(name string) bool {
		_, ok := a.registers[name]
		return !ok
	})
	slices.Sort(names)
	return names
}

// RegOffset returns where the register with this kernel name lies in pt_regs.
// Every register takes 8 bytes there.
func (a *Arch) RegOffset(name string) (int, bool) {
	i := slices.Index(a.ptRegs, name)
	return 8 * i, i >= 0
}

// DWARFRegister returns the kernel's name for a DWARF register number. It fails
// for those that a probe cannot read, such as the x87's.
func (a *Arch) DWARFRegister(number uint64) (string, bool) {
	if n := number - a.dwarfVector; n < uint64(a.Vectors) {
		return ir.Vector(a.Name, int(n)).Reg, true
	}
	if number >= uint64(len(a.dwarf)) {
		return "", false
	}
	return a.dwarf[number], true
}

// DWARFOffset is RegOffset for a DWARF register number. It does not allocate.
func (a *Arch) DWARFOffset(number int) (int, bool) {
	if number >= len(a.dwarf) {
		return 0, false
	}
	return a.RegOffset(a.dwarf[number])
}

// DWARFNumber is the inverse of DWARFRegister.
func (a *Arch) DWARFNumber(name string) (uint64, bool) {
	i := slices.Index(a.dwarf, name)
	return uint64(i), i >= 0
}

var x86PtRegs = []string{
	"r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8",
	"ax", "cx", "dx", "si", "di", "orig_ax", "ip", "cs", "flags", "sp", "ss",
}

var arm64PtRegs = append(numbered("x", 0, 30), "sp", "pc", "pstate")

func numbered(prefix string, first, last int) []string {
	var names []string
	for i := first; i <= last; i++ {
		names = append(names, prefix+strconv.Itoa(i))
	}
	return slices.Clip(names)
}

func x86Registers(size int) map[string]Register {
	m := map[string]Register{}
	for _, name := range []string{"orig_ax", "cs", "ss"} {
		m[name] = Register{Name: name, Size: size}
	}
	for _, name := range []string{"ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags"} {
		m[name] = Register{Name: name, Size: size}
		m["e"+name] = Register{Name: name, Size: 4}
		if size == 8 {
			m["r"+name] = m[name]
		}
	}
	for _, letter := range []string{"a", "b", "c", "d"} {
		m[letter+"l"] = Register{Name: letter + "x", Size: 1}
		m[letter+"h"] = Register{Name: letter + "x", Size: 1, Shift: 8}
	}
	if size == 4 {
		return m
	}
	for _, name := range []string{"si", "di", "bp", "sp"} {
		m[name+"l"] = Register{Name: name, Size: 1}
	}
	for _, name := range numbered("r", 8, 15) {
		for suffix, part := range map[string]int{"": 8, "d": 4, "w": 2, "b": 1} {
			m[name+suffix] = Register{Name: name, Size: part}
		}
	}
	return m
}

func arm64Registers() map[string]Register {
	m := map[string]Register{}
	for _, name := range arm64PtRegs {
		m[name] = Register{Name: name, Size: 8}
	}
	for _, name := range numbered("x", 0, 30) {
		m["w"+name[1:]] = Register{Name: name, Size: 4}
	}
	m["fp"], m["lr"] = m["x29"], m["x30"]
	return m
}
