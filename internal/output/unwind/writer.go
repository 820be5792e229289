package unwind

import (
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// Write is a thread that a watchpoint stopped, which is after it wrote.
type Write struct {
	Arch ir.Arch
	PID  int
	Time uint64
	IP   uint64
	// Copying is set if a string instruction would just have passed the watched address.
	Copying bool
}

// Writer returns the instruction that wrote, and the functions that hold it,
// innermost first. The caller must not change them.
func (u *Unwinder) Writer(w Write) (addr uint64, frames []ir.Frame) {
	if u.images.full() {
		u.images.close()
	}
	m := find(u.tracker.mappings(w.PID, w.Time), w.IP-1)
	if m == nil {
		return w.IP - 1, nil
	}
	a, bias := arch.For(w.Arch), m.start-m.offset
	img := u.images.get(u.tracker.open(m, w.PID), m.path, w.PID)
	if img.failure != nil {
		return w.IP - 1, nil
	}
	next := img.place(a, w.IP-bias, true)
	if next.writer == nil {
		next.writer = img.writer(a, w.IP-bias)
	}
	if w.Copying && next.writer.repeats {
		return w.IP, next.frames
	}
	return w.IP - next.writer.length, img.place(a, w.IP-bias-next.writer.length, true).frames
}

// writer is what may have written when a thread is stopped at a place: the
// instruction before it, or the place's own if that repeats.
type writer struct {
	// length is 1 if it is not known, which is still within the instruction.
	length  uint64
	repeats bool
}

func (img *image) writer(a *arch.Arch, offset uint64) *writer {
	const longest = 15
	w := &writer{length: 1}
	addr, loaded := img.ELF.Addr(offset)
	if !loaded || img.file.changed() {
		return w
	}
	w.repeats = arch.IsRepeatedStore(img.ELF.Data(addr, longest))
	start, _, err := img.Frames().Bounds(addr - 1)
	if symbol, ok := img.ELF.SymbolAt(addr - 1); ok && err != nil {
		start, err = symbol.Addr, nil
	}
	if table, notGo := img.GoTable(); notGo == nil {
		if fn, ok := table.FuncAt(addr - 1); ok {
			start, err = fn.Entry, nil
		}
	}
	if err == nil {
		if before, ok := a.Before(arch.Code{Addr: start, Bytes: img.ELF.Data(start, addr-start)}, addr); ok {
			w.length = addr - before
		}
	}
	return w
}

// UnwindWrite is Unwind, with the innermost frames those of the Writer.
func (u *Unwinder) UnwindWrite(s Sample, w Write) ir.Stack {
	addr, own := u.Writer(w)
	stack := u.unwind(s)
	if len(own) == 0 || len(u.path) == 0 {
		return u.limit(stack)
	}
	stack.Frames = slices.Concat(own, stack.Frames[max(len(u.path[0].place.frames), 1):])
	for i := range own {
		u.path[0].locate(&stack.Frames[i], addr)
	}
	return u.limit(stack)
}
