package arch

import (
	"fmt"
	"slices"
	"sort"
)

// window is how far the instructions that bear on one another are sought. Arm
// recommends no more between an exclusive load and its store.
const window = 32

// Reach is how many bytes from an instruction on may bear on probing it.
const Reach = window * maxX86Length

// Passing says what a probe loses if it goes after an instruction, not on it.
type Passing uint8

// From the most that is lost to the least. The zero value allows no passing.
const (
	// PassCounts keeps the count, unless the instruction faults, but not the values.
	PassCounts Passing = iota + 1
	// PassValues keeps memory and the general registers too.
	PassValues
)

// refusal is why an instruction cannot take a probe. The zero value allows one.
type refusal struct {
	why  string
	pass Passing
}

// Fragile is code that takes no probe, whatever its instructions are.
type Fragile struct {
	Addr, Size uint64
	// Sequence marks a restartable sequence. Otherwise it is a text relocation.
	Sequence bool
}

// Refusal is the error for an instruction that must not be probed.
type Refusal struct {
	Addr          uint64
	Mnemonic, Why string
	// Next is the first later instruction that takes a probe, or 0.
	Next uint64
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("cannot probe the %s at %#x: %s", r.Mnemonic, r.Addr, r.Why)
}

// DecodeStart decodes as much of code as is instructions, for Check. The code
// must start on one.
func (a *Arch) DecodeStart(code Code) *Func {
	f := &Func{arch: a, entry: code.Addr, parts: []Code{code}}
	for in, err := range a.instructions(code) {
		if err == nil {
			f.insns = append(f.insns, in)
		}
	}
	return f
}

// Check reports why no probe may go at addr: it is not known to start one of
// f's instructions, or there is a *Refusal of that instruction.
func (t *Text) Check(f *Func, addr uint64) error {
	i, found := f.index(addr)
	switch {
	case !f.contains(addr):
		return fmt.Errorf("%#x is outside the code at %#x", addr, f.entry)
	case !found && i > 0 && f.insns[i-1].end() > addr:
		return fmt.Errorf("%#x is inside an instruction, where a probe would corrupt the program: the nearest start at +%#x and +%#x",
			addr, int64(f.insns[i-1].addr-f.entry), int64(f.insns[i-1].end()-f.entry))
	case !found:
		bad := f.entry
		if i > 0 {
			bad = f.insns[i-1].end()
		}
		return fmt.Errorf("cannot decode the instruction at %#x, so %#x is not known to start an instruction", bad, addr)
	case f.insns[i].flow == flowData:
		return fmt.Errorf("%#x holds a constant, not an instruction", addr)
	}
	why := t.refusal(f, i).why
	if why == "" {
		return nil
	}
	r := &Refusal{Addr: addr, Mnemonic: t.arch.set.mnemonic(&f.insns[i]), Why: why}
	for i++; i < len(f.insns) && r.Next == 0; i++ {
		if f.insns[i].flow != flowData && t.refusal(f, i).why == "" {
			r.Next = f.insns[i].addr
		}
	}
	return r
}

func (t *Text) refusal(f *Func, i int) refusal {
	in := &f.insns[i]
	r := t.arch.set.refusal(f.insns[max(0, i-window):i], in, f.insns[i+1:min(i+window, len(f.insns))])
	switch part, fragile := t.fragile(in); {
	case fragile && part.Sequence:
		return refusal{why: "it is in a restartable sequence, which a trap would break"}
	case fragile && r.why == "":
		return refusal{"it has a text relocation, and the kernel would run it as it is in the file, unrelocated", PassCounts}
	default:
		return r
	}
}

func (t *Text) fragile(in *insn) (Fragile, bool) {
	i := sort.Search(len(t.Fragile), func(i int) bool { return t.Fragile[i].Addr+t.Fragile[i].Size > in.addr })
	if i == len(t.Fragile) || t.Fragile[i].Addr >= in.end() {
		return Fragile{}, false
	}
	return t.Fragile[i], true
}

// Sidestep returns the first instruction from addr on that takes a probe, if it
// runs exactly as often, and passing those before it keeps what is needed.
func (t *Text) Sidestep(f *Func, addr uint64, need Passing) (next uint64, ok bool) {
	first, ok := f.index(addr)
	for i := first; ok && i < len(f.insns); i++ {
		r := t.refusal(f, i)
		if r.why == "" {
			return f.insns[i].addr, t.otherWayIn(f, first, i) == ""
		}
		ok = r.pass >= need && f.insns[i].flow == flowNext && i+1 < len(f.insns) && f.insns[i+1].addr == f.insns[i].end()
	}
	return 0, false
}

// IsCall reports whether code starts with a call.
func (a *Arch) IsCall(code Code) bool {
	in, ok := a.set.decode(code.Bytes, code.Addr)
	return ok && in.flow.isCall()
}

// SoleJump returns the target of code that is one jump, after any landing pad, or 0.
func (a *Arch) SoleJump(code Code) uint64 {
	for in, err := range a.instructions(code) {
		isPad := isEndbr(in.bytes) || a == arm64 && err == nil && wordOf(&in).is(0xffffff3f, 0xd503241f) // bti
		if !isPad {
			if in.flow == flowJump {
				return in.target
			}
			break
		}
	}
	return 0
}

// inStretch reports whether the straight code before an instruction has opened
// something and not closed it. marks says whether an instruction does either.
func inStretch(before []insn, marks func(*insn) (opens, closes bool)) bool {
	for i := range slices.Backward(before) {
		if opens, closes := marks(&before[i]); opens || closes || !before[i].flow.continues() {
			return opens
		}
	}
	return false
}
