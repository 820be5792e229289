package arch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Func is a decoded function. It is not safe for concurrent use.
type Func struct {
	// Pointer, if set, reads a pointer from the file's data. With it, a jump
	// table in a function with no frame is told from a table of functions.
	Pointer func(addr uint64) (uint64, bool)

	arch     *Arch
	entry    uint64
	parts    []Code
	insns    []insn // in address order
	spDepths []depth
}

// Decode decodes a whole function. The first part starts at its entry; any
// others are parts that the compiler split off, such as f.cold. It fails on
// bytes that are not an instruction.
func (a *Arch) Decode(parts ...Code) (*Func, error) {
	if len(parts) == 0 || len(parts[0].Bytes) == 0 {
		return nil, errors.New("the function has no code")
	}
	f := &Func{arch: a, entry: parts[0].Addr, parts: parts}
	for _, part := range parts {
		for in, err := range a.instructions(part) {
			if err != nil {
				return nil, err
			}
			f.insns = append(f.insns, in)
		}
	}
	if len(parts) > 1 {
		slices.SortFunc(f.insns, func(a, b insn) int { return cmp.Compare(a.addr, b.addr) })
	}
	if err := f.checkTargets(); err != nil {
		return nil, err
	}
	return f, nil
}

// checkTargets catches data among the instructions, which puts decoding out of
// step with the program.
func (f *Func) checkTargets() error {
	for _, in := range f.insns {
		if !in.flow.isDirect() || !f.contains(in.target) {
			continue
		}
		if _, ok := f.index(in.target); ok {
			continue
		}
		// glibc skips a lock prefix while there is only one thread.
		if i, ok := f.index(in.target - 1); !ok || f.insns[i].bytes[0] != 0xf0 {
			return fmt.Errorf("cannot decode the function at %#x: the branch at %#x goes into the middle of an instruction", f.entry, in.addr)
		}
	}
	return nil
}

func (f *Func) contains(addr uint64) bool {
	return slices.ContainsFunc(f.parts, func(c Code) bool { return c.contains(addr) })
}

func (f *Func) index(addr uint64) (int, bool) {
	return slices.BinarySearchFunc(f.insns, addr, func(in insn, addr uint64) int { return cmp.Compare(in.addr, addr) })
}

// Branch is a jump or a call.
type Branch struct {
	Addr uint64
	// Target is 0 if the branch is Indirect.
	Target                      uint64
	Call, Indirect, Conditional bool
}

// Branches returns every jump and call, in address order.
func (f *Func) Branches() []Branch {
	var branches []Branch
	for _, in := range f.insns {
		indirect := in.flow == flowIndirectJump || in.flow == flowIndirectCall
		if indirect || in.flow.isDirect() {
			branches = append(branches, Branch{
				Addr: in.addr, Target: in.target,
				Call: in.flow.isCall(), Indirect: indirect, Conditional: in.flow == flowBranch,
			})
		}
	}
	return branches
}
