// Package binary is one opened program or library: its symbols, and the debug
// file, DWARF and tables that go with it. Each is read once, when first asked for.
package binary

import (
	"cmp"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/gotype"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/ir"
)

// Options say where a file's debug information may be.
type Options struct {
	// Name is what messages call the file. The default is its path.
	Name string
	// Progress, if set, is a terminal that shows how long work goes.
	Progress io.Writer
	debugfile.Options
}

// File is an opened binary. It is not safe for concurrent use.
type File struct {
	Name, Path string
	ELF        *elfsym.File
	Arch       *arch.Arch

	// DebugFile returns the separate debug file, or nil if there is none or no
	// need of one. As a side effect ELF gains the symbols that it lost.
	DebugFile func() (*elfsym.File, error)
	// DWARF returns the debug info, from wherever it is, or debuginfo.ErrNoDWARF.
	DWARF func() (*debuginfo.Data, error)
	// Frames returns the unwind tables.
	Frames func() *cfi.Table
	// GoTable returns Go's table of functions, or pclntab.ErrNone.
	GoTable func() (*pclntab.Table, error)
	// GoTypes returns the types that Go's runtime describes, or why there are none.
	GoTypes func() (*gotype.Table, error)
	// GoVersion returns the Go that linked the file, such as "go1.21.5", or "".
	GoVersion func() string

	search   debugfile.Options
	progress io.Writer
	closers  []io.Closer
	indexes  map[string]map[string][]elfsym.Symbol
}

// Open reads the headers of handle, which is the file at path, and refuses a file
// that no process runs as it is. The caller keeps handle open until Close.
func Open(handle *os.File, path string, o Options) (*File, error) {
	f := &File{Name: cmp.Or(o.Name, path), Path: path, search: o.Options, progress: o.Progress, indexes: map[string]map[string][]elfsym.Symbol{}}
	var err error
	switch f.ELF, err = elfsym.NewFile(handle); {
	case errors.Is(err, elfsym.ErrScript):
		return nil, fmt.Errorf("%s is %w; probe its interpreter, or the program that it runs", f.Name, err)
	case errors.Is(err, elfsym.ErrNotELF):
		return nil, fmt.Errorf("%s is %w; name a compiled program or a shared library", f.Name, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	f.closers = append(f.closers, f.ELF)
	if err := f.checkKind(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.DebugFile = sync.OnceValues(f.findDebugFile)
	f.DWARF = sync.OnceValues(f.openDWARF)
	f.Frames = sync.OnceValue(func() *cfi.Table {
		debug, _ := f.DebugFile() // DWARF reports the error
		return cfi.Open(f.ELF, debug)
	})
	f.GoTable = sync.OnceValues(func() (*pclntab.Table, error) { return pclntab.New(f.ELF) })
	f.GoTypes = sync.OnceValues(func() (*gotype.Table, error) {
		funcs, err := f.GoTable()
		if err != nil {
			return nil, err
		}
		return gotype.New(f.ELF, funcs.Module(), f.GoVersion())
	})
	f.GoVersion = sync.OnceValue(func() string {
		info, err := buildinfo.Read(handle)
		if err != nil {
			return ""
		}
		return goRelease.FindString(info.GoVersion)
	})
	return f, nil
}

// goRelease finds the release in "devel go1.27-1a2b3c" or "go1.22.1 X:rangefunc".
var goRelease = regexp.MustCompile(`go1(\.\d+)+`)

func (f *File) checkKind() error {
	name, header := f.Name, f.ELF.ELF
	switch header.Type {
	case elf.ET_EXEC, elf.ET_DYN:
	case elf.ET_REL:
		return fmt.Errorf("%s is a relocatable object; link it, and probe the program or library", name)
	default:
		return fmt.Errorf("%s is not a program or a shared library: its type is %v", name, header.Type)
	}
	switch wide := header.Class == elf.ELFCLASS64; {
	case header.Machine == elf.EM_X86_64 && wide:
		f.Arch = arch.For(ir.AMD64)
	case header.Machine == elf.EM_386 && !wide:
		f.Arch = arch.For(ir.I386)
	case header.Machine == elf.EM_AARCH64 && wide:
		f.Arch = arch.For(ir.ARM64)
	}
	if f.Arch == nil {
		return fmt.Errorf("%s is for another architecture (%v, %v); goprobe supports x86-64, 32-bit x86 and arm64", name, header.Machine, header.Class)
	}
	if text := header.Section(".text"); text != nil && text.Type == elf.SHT_NOBITS {
		return fmt.Errorf("%s is a debug file, with no code; probe the program itself, with --debug-dir %s", name, filepath.Dir(f.Path))
	}
	for _, p := range header.Progs {
		if p.Type == elf.PT_LOAD && p.Filesz > 0 && uint64(len(f.ELF.Data(p.Vaddr+p.Filesz-1, 1))) == 0 {
			return fmt.Errorf("%s: damaged ELF file: a segment lies past the end of the file; was it truncated?", name)
		}
	}
	return nil
}

// Companions returns the defined symbols that contain a mark, such as ".resolver",
// by the symbols that owner says they belong to. A mark must always have one owner.
func (f *File) Companions(mark string, owner func(symbol string) (string, bool)) map[string][]elfsym.Symbol {
	if f.indexes[mark] == nil {
		_, _ = f.DebugFile() // for its symbols
		index := map[string][]elfsym.Symbol{}
		for _, s := range f.ELF.Containing(mark) {
			if name, ok := owner(s.Name); ok && !s.Undefined && f.ELF.IsCode(s.Addr) {
				index[name] = append(index[name], s)
			}
		}
		f.indexes[mark] = index
	}
	return f.indexes[mark]
}

// Close closes the debug files, and releases what was read.
func (f *File) Close() error {
	var err error
	for _, c := range slices.Backward(f.closers) {
		err = errors.Join(err, c.Close())
	}
	f.closers = nil
	return err
}

func (f *File) findDebugFile() (*elfsym.File, error) {
	hasDWARF := f.ELF.Section(".debug_info") != nil
	if hasDWARF && !f.ELF.Stripped() {
		return nil, nil
	}
	debug, err := debugfile.Find(f.ELF, f.Path, f.search)
	if err == nil {
		f.closers = append(f.closers, debug)
		if f.ELF.Stripped() {
			f.ELF.AddSymbols(debug)
		}
		return debug, nil
	}
	if mini, err := debugfile.Mini(f.ELF); err == nil {
		f.ELF.AddSymbols(mini)
	}
	if errors.Is(err, debugfile.ErrNotFound) || hasDWARF {
		return nil, nil
	}
	return nil, err
}

func (f *File) openDWARF() (*debuginfo.Data, error) {
	debug, err := f.DebugFile()
	if err != nil {
		return nil, err
	}
	options := debuginfo.SearchFor(cmp.Or(debug, f.ELF), f.Path, f.search)
	options.Progress = f.progress
	data, err := debuginfo.Open(f.ELF, debug, options)
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, data)
	return data, nil
}
