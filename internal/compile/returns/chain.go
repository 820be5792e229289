package returns

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Func is an out-of-line body whose returns are wanted.
type Func struct {
	Entry uint64
	// Parts are the entries of tails that the compiler split off the function.
	Parts []uint64
	// Go is set if calls are told apart by Go's registers.
	Go bool
}

// exit is a way out of some function.
type exit struct {
	arch.Exit
	file *File
	fn   *arch.Func
}

// chain is all that one tail call of the function may lead to.
type chain struct {
	jump    exit
	returns []exit
	// links are where the later jumps go, in any file.
	links []function
	// ends are the jumps whose destinations are not known.
	ends []exit
	// reenters is set if the chain leads back to the function, and strays if
	// it leaves the file.
	reenters, strays bool
	// addressUser names a function in it that uses its return address.
	addressUser string
}

// walk is the ways out of one function.
type walk struct {
	*File
	Func
	host *Host
	// own holds the entries of the function and of the parts that it jumps to.
	own     []uint64
	returns []exit
	loops   []exit
	chains  []*chain
	// err says why the ways out are not known.
	err error
}

func (h *Host) walk(fn Func) *walk {
	w := &walk{File: h.file, Func: fn, host: h, own: []uint64{fn.Entry}}
	for done := 0; done < len(w.own) && w.err == nil; done++ {
		var exits []exit
		exits, w.err = w.exitsOf(w.own[done])
		for _, e := range exits {
			isCalled := func(br arch.Branch) bool { return br.Call && br.Target == e.Target }
			switch {
			case e.Kind == arch.Return:
				w.returns = append(w.returns, e)
			case e.Kind == arch.IndirectTailCall:
				w.chains = append(w.chains, &chain{jump: e})
			case e.Target == fn.Entry:
				w.loops = append(w.loops, e)
			case slices.Contains(w.own, e.Target):
			case slices.Contains(fn.Parts, e.Target) && !w.hasBranch(w.own[done], isCalled):
				w.own = append(w.own, e.Target) // its own tail, which returns for it
			default:
				w.chains = append(w.chains, &chain{jump: e})
			}
		}
	}
	for _, c := range w.chains {
		w.follow(c)
	}
	return w
}

// exitsOf leaves out the indirect jumps that unwind information shows to be
// made within a frame, where the instructions did not.
func (f *File) exitsOf(entry uint64) ([]exit, error) {
	fn, err := f.Decode(entry)
	if err != nil {
		return nil, err
	}
	var exits []exit
	for _, e := range fn.Exits() {
		if e.Kind != arch.IndirectTailCall || e.Unwound || !f.hasFrameAt(e.Addr) || fn.SwitchesStacks() {
			exits = append(exits, exit{e, f, fn})
		}
	}
	return exits, nil
}

func (f *File) hasFrameAt(addr uint64) bool {
	frame := f.Frame(addr)
	return frame != nil && frame.String() != f.EntryFrame().String()
}

// isUnwound reports whether the return address is surely where a uretprobe looks for it.
func (e exit) isUnwound() bool {
	if e.Unwound {
		return true
	}
	// Unwind information is believed only if it follows the prologue.
	return !e.InFrame && e.file.Frame(e.Addr) != nil && !e.file.hasFrameAt(e.Addr) &&
		slices.ContainsFunc(e.fn.Branches(), func(br arch.Branch) bool { return e.file.hasFrameAt(br.Addr) })
}

// mostLinks bounds the functions that one tail call is followed through.
const mostLinks = 48

func (w *walk) follow(c *chain) {
	var seen []function
	for jumps := []exit{c.jump}; len(jumps) > 0; jumps = jumps[1:] {
		targets := w.targetsOf(jumps[0], c)
		known := len(targets) > 0
		if jumps[0] != c.jump {
			c.links = append(c.links, targets...)
		}
		for _, to := range targets {
			if to.File == w.File && slices.Contains(w.own, to.entry) || slices.Contains(seen, to) {
				continue
			}
			exits, ok := w.link(to)
			if ok = ok && len(seen) < mostLinks; !ok {
				known = false
				continue
			}
			seen, c.strays = append(seen, to), c.strays || to.File != w.File
			for _, e := range exits {
				if e.Kind == arch.Return {
					c.returns = append(c.returns, e)
				} else {
					jumps = append(jumps, e)
				}
			}
		}
		if !known {
			c.ends = append(c.ends, jumps[0])
		}
	}
}

// targetsOf returns the functions that a jump may go into, or none if they are
// not known. It notes what they mean for the chain.
func (w *walk) targetsOf(jump exit, c *chain) []function {
	var targets []function
	switch to := jump.file.destinationOf(jump.Exit); {
	case to.addr != 0:
		targets = []function{{jump.file, to.addr}}
	case to.symbol != "":
		if targets = w.host.definitions(to.symbol); isReturnAddressUser(to.symbol) {
			c.addressUser = to.symbol
		}
	}
	for i, to := range targets {
		c.reenters = c.reenters || to == function{w.File, w.Entry}
		// Assembly shares tails, and a cold part jumps back into its function.
		if code, ok := to.Around(to.entry); ok {
			targets[i].entry = code.Addr
		}
		if c.addressUser == "" && to.usesReturnAddress(to.entry) {
			c.addressUser = to.Label(to.entry)
		}
	}
	return targets
}

// link returns the exits of a function in a chain, if all can be probed.
func (w *walk) link(to function) ([]exit, bool) {
	// These jump by returning.
	label := to.Label(to.entry)
	if strings.HasPrefix(label, "__x86_indirect_thunk") || strings.HasPrefix(label, "__llvm_retpoline") || w.Go && !to.IsCompiledGo(to.entry) {
		return nil, false
	}
	exits, err := to.exitsOf(to.entry)
	return exits, err == nil && canProbeAll(exits)
}

func canProbeAll(exits []exit) bool {
	return !slices.ContainsFunc(exits, func(e exit) bool { return !e.file.canProbe(e.Addr) })
}

func (e exit) String() string { return fmt.Sprintf("%s at %#x", e.file.describe(e.Exit), e.Addr) }

// popped returns the N of a 32-bit function's "ret $N", which leaves the stack
// pointer that far above the frame.
func (w *walk) popped() int64 {
	const retImmediate = 0xc2
	returns := w.returns
	for _, c := range w.chains {
		returns = slices.Concat(returns, c.returns)
	}
	for _, e := range returns {
		if code := e.file.ELF.Data(e.Addr, 3); w.Info.Arch == ir.I386 && len(code) == 3 && code[0] == retImmediate {
			return int64(binary.LittleEndian.Uint16(code[1:]))
		}
	}
	return 0
}
