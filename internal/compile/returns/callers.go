package returns

import (
	"bytes"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// callers is the direct calls that lead to a function, with no frame between.
type callers struct {
	// calls are the instructions, and resumes those that follow them.
	calls, resumes []uint64
	// joins are the jumps to any of resumes. They are probed too, or a call that
	// was abandoned would seem to return.
	joins []uint64
	// complete is set if every call of the function returns to one of resumes.
	complete bool
}

// mostCallers bounds the probes that are spent on a function's callers.
const mostCallers = 256

func (f *File) callersOf(entry uint64) callers {
	found := callers{complete: true}
	for queue, done := []uint64{entry}, 0; done < len(queue); done++ {
		found.complete = found.complete && !f.mentioned().has(queue[done])
		for _, addr := range f.Text().Callers(queue[done]) {
			from, fn, br, err := f.branchAt(addr, queue[done])
			switch {
			case err != nil || len(found.calls) == mostCallers || len(queue) > mostFunctions:
				found.complete = false
			case fn == nil: // bytes that only look like a branch
			case !br.Call && !slices.Contains(queue, from):
				queue = append(queue, from)
			case br.Call:
				found.complete = found.add(f, fn, br.Addr) && found.complete
			}
		}
	}
	found.complete = found.complete && len(found.calls) > 0
	return found
}

// add takes in a call, if all that it needs can be probed.
func (c *callers) add(f *File, fn *arch.Func, call uint64) bool {
	next, ok := fn.After(call)
	if !ok || !f.canProbe(next) || !f.canProbe(call) {
		return false
	}
	var joins []uint64
	for _, br := range fn.Branches() {
		if br.Call && br.Addr == next && f.Text().ShadowStack {
			return false // the kernel's emulation of that call would miss it
		}
		if br.Target == next {
			joins = append(joins, br.Addr)
		}
	}
	// A handler's cold part may not be known as the function's own.
	for _, addr := range f.Text().Callers(next) {
		if _, from, br, _ := f.branchAt(addr, next); from != nil && !slices.Contains(joins, br.Addr) {
			joins = append(joins, br.Addr)
		}
	}
	if slices.ContainsFunc(joins, func(addr uint64) bool { return !f.canProbe(addr) }) {
		return false
	}
	c.calls, c.resumes, c.joins = append(c.calls, call), append(c.resumes, next), append(c.joins, joins...)
	return true
}

// branchAt decodes the function around addr, and finds its branch to a target
// there. The function is nil if there is no such branch.
func (f *File) branchAt(addr, target uint64) (entry uint64, fn *arch.Func, br arch.Branch, err error) {
	const longestPrefix, lea = 2, 0x8d
	code, known := f.Around(addr)
	if !known && f.Info.Arch == ir.I386 && bytes.Equal(f.ELF.Data(addr-1, 1), []byte{lea}) {
		return 0, nil, br, nil // the padding between functions reads as a short jump
	} else if !known {
		code.Addr = addr // so that decoding says what is missing
	}
	if fn, err = f.Decode(code.Addr); err != nil {
		return 0, nil, br, err
	}
	for _, br := range fn.Branches() {
		if br.Target == target && addr-br.Addr <= longestPrefix {
			return code.Addr, fn, br, nil
		}
	}
	return 0, nil, br, nil
}
