package arch

// Slot returns the fixed address from which an indirect call reads its target, or 0.
func (f *Func) Slot(call uint64) uint64 {
	i, ok := f.index(call)
	if !ok || f.insns[i].flow != flowIndirectCall {
		return 0
	}
	return f.arch.set.indirect(f.insns[max(0, i-lookBack) : i+1]).slot
}

// Steps reports whether the kernel single-steps a probe on the first instruction
// of code. That costs several times as much as one that it emulates.
func (a *Arch) Steps(code Code) bool {
	in, ok := a.set.decode(code.Bytes, code.Addr)
	if a == arm64 {
		return !ok || in.flow == flowNext
	}
	return !ok || !emulated(&in)
}
