package arch

import "golang.org/x/arch/x86/x86asm"

// MayAddress reports whether any instruction may reach size bytes of the frame,
// at an offset from the stack pointer's value at entry. Only x86 code with no
// frame pointer can be shown not to.
func (f *Func) MayAddress(offset, size int64) bool {
	x, isX86 := f.arch.set.(x86)
	if !isX86 {
		return true
	}
	for i := range f.insns {
		in, depth := &f.insns[i], f.depths()[i]
		if isEndbr(in.bytes) || x.isNop(in) {
			continue
		}
		inst := x.operands(in)
		reaches := func(fromSP int64, width int) bool {
			at := fromSP - depth.bytes
			return depth.kind != depthExact || at < offset+size && offset < at+int64(max(width, 1))
		}
		dest, _ := general(inst.Args[0])
		if word := f.arch.PtrSize; inst.Op == 0 || inst.Op == x86asm.PUSH && reaches(-int64(word), word) {
			return true
		}
		for j, arg := range inst.Args {
			mem, _ := arg.(x86asm.Mem)
			base, _ := general(mem.Base)
			source, _ := general(arg)
			if (base == "sp" || source == "sp" && j > 0) && (dest == "bp" || reaches(int64(int32(mem.Disp)), inst.MemBytes)) {
				return true
			}
		}
	}
	return false
}
