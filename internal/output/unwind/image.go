package unwind

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/ir"
)

// place is what is known of one address in a file.
type place struct {
	id     uint64
	frames []ir.Frame
	// Exactly one of row, outermost and cut is set.
	row       *cfi.Row
	outermost bool
	cut       string
	// injected marks a function that Go's runtime enters without a call.
	injected bool
	// writer is set once a watchpoint has stopped a thread here.
	writer *writer
}

// images holds the files that stacks have passed through.
type images struct {
	debugDirs []string
	byFile    map[*file]*image
	// lost has a stand-in for each path that could not be opened.
	lost   map[string]*image
	places uint64
}

func newImages(debugDirs []string) *images {
	return &images{debugDirs: debugDirs, byFile: map[*file]*image{}, lost: map[string]*image{}}
}

func (s *images) full() bool { return len(s.byFile)+len(s.lost) > maxFiles }

func (s *images) close() {
	for _, img := range s.byFile {
		if img.File != nil {
			_ = img.Close() // it was only read
		}
	}
	clear(s.byFile)
	clear(s.lost)
}

// get returns the image of f, which is nil if the file at path is out of reach.
func (s *images) get(f *file, path string, pid int) *image {
	if f == nil {
		if s.lost[path] == nil {
			cut := path + " is gone, or has changed"
			if !isFile(path) {
				cut = "no unwind table covers code that is not in a file"
			}
			s.lost[path] = &image{failure: &place{cut: cut}}
		}
		return s.lost[path]
	}
	if s.byFile[f] == nil {
		img := &image{set: s, file: f, places: map[placeKey]*place{}}
		var err error
		search := debugfile.Options{Dirs: s.debugDirs, Root: procPath(pid, "root")}
		if img.File, err = binary.Open(f.handle, path, binary.Options{Options: search}); err != nil {
			img.failure = &place{cut: "cannot read the file: " + err.Error()}
		}
		s.byFile[f] = img
	}
	return s.byFile[f]
}

// image is an ELF file with its tables. Each table may be missing.
type image struct {
	set     *images
	file    *file
	failure *place
	places  map[placeKey]*place

	*binary.File
}

type placeKey struct {
	offset      uint64
	interrupted bool
}

// place describes a file offset. interrupted is set if it is no return address.
func (img *image) place(a *arch.Arch, offset uint64, interrupted bool) *place {
	if img.failure != nil {
		return img.failure
	}
	key := placeKey{offset, interrupted}
	if p := img.places[key]; p != nil {
		return p
	}
	img.set.places++
	p := &place{id: img.set.places}
	img.places[key] = p
	addr, loaded := img.ELF.Addr(offset)
	if !loaded || img.file.changed() {
		p.cut = img.Path + " is gone, or has changed"
		return p
	}
	if table, err := img.GoTable(); err == nil {
		// C code that Go's own linker took in is listed too, with no tables.
		if fn, ok := table.FuncAt(addr); ok && describeGo(p, a, fn, addr) {
			return p
		}
	}
	p.frames = img.frames(addr)
	img.findRow(p, a, addr, interrupted)
	return p
}

func (img *image) frames(addr uint64) []ir.Frame {
	var frames []ir.Frame
	if data, err := img.DWARF(); err == nil {
		frames, _ = data.Frames(addr) // the symbol will do
	}
	if len(frames) == 0 {
		frames = []ir.Frame{{}}
	}
	if outer := &frames[len(frames)-1]; outer.Func == "" {
		symbol, _ := img.ELF.SymbolAt(addr)
		outer.Func = demangle.Filter(symbol.Name, demangle.NoParams)
	}
	return frames
}

func (img *image) findRow(p *place, a *arch.Arch, addr uint64, interrupted bool) {
	row, err := img.Frames().Row(addr)
	if err != nil && interrupted {
		row = img.prologueRow(a, addr)
	}
	switch {
	case row == nil:
		p.cut = img.Path + " has no unwind table here"
	case row.ReturnReg < 0 || row.ReturnReg >= cfi.NumRegs:
		p.cut = cutTable
	case row.Regs[row.ReturnReg].Kind == cfi.Undefined:
		p.outermost = true
	default:
		p.row = row
	}
	if p.row != nil && p.row.Signal && !interrupted {
		// A handler returns to the trampoline's first byte, not to after a call.
		p.frames = img.frames(addr + 1)
	}
}

// prologueRow finds the caller of a function with no table, in the straight
// code at its start.
func (img *image) prologueRow(a *arch.Arch, addr uint64) *cfi.Row {
	symbol, ok := img.ELF.SymbolAt(addr)
	if !ok || symbol.Kind != elfsym.Func || strings.Contains(symbol.Name, ".cold") {
		return nil
	}
	depth, ok := a.PrologueDepth(arch.Code{Addr: symbol.Addr, Bytes: img.ELF.Data(symbol.Addr, symbol.Size)}, addr)
	if !ok || a.Link != "" && addr != symbol.Addr {
		return nil
	}
	row := frameRow(a, depth)
	if addr != symbol.Addr {
		fp, _ := a.DWARFNumber(a.FP)
		row.Regs[fp].Kind = cfi.Undefined
	}
	return row
}

// frameRow describes a frame that is size bytes below where it started. With a
// link register, a frame has the return address at its bottom, as Go's have.
func frameRow(a *arch.Arch, size int64) *cfi.Row {
	sp, _ := a.DWARFNumber(a.SP)
	pc, _ := a.DWARFNumber(cmp.Or(a.Link, a.IP))
	row := &cfi.Row{CFA: cfi.CFA{Reg: int(sp), Offset: size + a.EntryCFA}, ReturnReg: int(pc)}
	if a.Link == "" {
		row.Regs[pc] = cfi.Rule{Kind: cfi.AtOffset, Offset: -a.EntryCFA}
	} else if size > 0 {
		row.Regs[pc] = cfi.Rule{Kind: cfi.AtOffset, Offset: -size}
	}
	return row
}

// describeGo follows the rules of the Go runtime's own traceback.
func describeGo(p *place, a *arch.Arch, fn pclntab.Func, addr uint64) bool {
	size, ok := fn.FrameSize(addr)
	if !ok {
		return false
	}
	p.frames = fn.Frames(addr)
	name := string(fn.Name())
	switch {
	case name == "runtime.sigtramp":
		p.cut = "the Go runtime handles a signal on a stack of its own"
	case fn.IsOutermost():
		p.outermost = true
	case fn.SwitchesStack() && addr != fn.Entry:
		p.cut = "the Go runtime switched stacks here"
	default:
		p.row = frameRow(a, int64(size))
		p.injected = name == "runtime.sigpanic" || name == "runtime.sigpanic0" || name == "runtime.asyncPreempt"
		p.row.Signal = p.injected
		if fp, _ := a.DWARFNumber(a.FP); size > 0 {
			p.row.Regs[fp].Kind = cfi.Undefined
		}
	}
	return true
}
