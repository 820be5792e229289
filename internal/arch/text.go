package arch

import (
	"encoding/binary"
	"slices"
	"sync"
)

// Text is all the executable code of a file.
type Text struct {
	// Fragile is in address order, and no part lies inside another.
	Fragile []Fragile
	// ShadowStack is set if the code may run with one. The kernel does not push
	// to it when it emulates a call.
	ShadowStack bool
	// Loaded, if set, reports whether an address is in the file's segments.
	Loaded func(addr uint64) bool

	arch      *Arch
	segments  []Code
	funcStart func(addr uint64) (uint64, bool)
	// farTargets has a bit for each byte of each segment.
	farTargets func() [][]byte
	callers    func() map[uint64][]uint64
}

// NewText prepares to move probes in a file with these executable segments.
// funcStart returns the start of the function that holds an address, if known.
// The segments are searched once, when a move first needs it.
func (a *Arch) NewText(segments []Code, funcStart func(addr uint64) (uint64, bool)) *Text {
	t := &Text{arch: a, segments: segments, funcStart: funcStart}
	t.farTargets, t.callers = sync.OnceValue(t.findFarTargets), sync.OnceValue(t.findCallers)
	return t
}

// findFarTargets marks where each 32-bit jump and call goes. It reads one at
// every byte that could start one, which misses none and needs no decoding.
// Other bytes seldom make a displacement that lands in the code.
func (t *Text) findFarTargets() [][]byte {
	marks := make([][]byte, len(t.segments))
	for i, s := range t.segments {
		marks[i] = make([]byte, len(s.Bytes)/8+1)
	}
	for _, s := range t.segments {
		b := s.Bytes
		for at := nextFarBranch(b, 0); at+5 <= len(b); at = nextFarBranch(b, at+1) {
			target := farTarget(s, at)
			for i, in := range t.segments {
				if in.contains(target) {
					marks[i][(target-in.Addr)/8] |= 1 << ((target - in.Addr) % 8)
				}
			}
		}
	}
	return marks
}

// nextFarBranch returns the index of the next last opcode byte of a call, jump
// or conditional jump with a 32-bit displacement, or len(b).
func nextFarBranch(b []byte, from int) int {
	var pair uint16
	if from > 0 {
		pair = uint16(b[from-1])
	}
	for i, c := range b[from:] {
		pair = pair<<8 | uint16(c)
		if c&0xfe == 0xe8 || pair&0xfff0 == 0x0f80 {
			return from + i
		}
	}
	return len(b)
}

// farTarget returns where a branch goes, given what nextFarBranch found of it.
func farTarget(s Code, at int) uint64 {
	return s.Addr + uint64(at+5) + uint64(int32(binary.LittleEndian.Uint32(s.Bytes[at+1:])))
}

// entersAt reports whether code outside f may come in at addr, as hand-written
// routines that share a tail do.
func (t *Text) entersAt(f *Func, addr uint64) bool {
	if start, ok := t.funcStart(addr); ok && start == addr {
		return true
	}
	if t.arch == arm64 {
		return true // only x86 branches are sought
	}
	for i, s := range t.segments {
		if s.contains(addr) {
			offset := addr - s.Addr
			isOutside := func(branch uint64) bool { return !f.contains(branch) }
			return slices.ContainsFunc(t.nearBranches(s, offset), isOutside) || t.farTargets()[i][offset/8]>>(offset%8)&1 != 0
		}
	}
	return true
}

// entersFromOutside is entersAt for code that f's own far jumps go to.
func (t *Text) entersFromOutside(f *Func, addr uint64) bool {
	if !t.entersAt(f, addr) {
		return false
	}
	start, _ := t.funcStart(addr)
	branches := slices.Clone(t.callers()[addr])
	for _, s := range t.segments {
		if s.contains(addr) {
			branches = append(branches, t.nearBranches(s, addr-s.Addr)...)
		}
	}
	return start == addr || slices.ContainsFunc(branches, func(branch uint64) bool { return !f.contains(branch) })
}

// nearBranches returns the branches with an 8-bit displacement that may go to
// an offset. Chance matches are common, so it decodes the function that holds one.
func (t *Text) nearBranches(s Code, offset uint64) []uint64 {
	var found []uint64
	for at := max(0, int(offset)-129); at <= int(offset)+126 && at+2 <= len(s.Bytes); at++ {
		op, addr := s.Bytes[at], s.Addr+uint64(at)
		isBranch := op == 0xeb || op&0xf0 == 0x70 || op&0xfc == 0xe0
		if isBranch && at+2+int(int8(s.Bytes[at+1])) == int(offset) && t.mayBeBranch(s, addr) {
			found = append(found, addr)
		}
	}
	return found
}

func (t *Text) mayBeBranch(s Code, addr uint64) bool {
	start, ok := t.funcStart(addr)
	if !ok {
		return true
	}
	for in, err := range t.arch.instructions(s.from(start)) {
		if err == nil && in.end() > addr {
			return in.flow.isDirect()
		}
	}
	return true
}
