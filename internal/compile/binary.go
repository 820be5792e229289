// Package compile turns a spec and a binary into probes. It finds the sites
// that a point means, names the event, and has package fetch fill in the values.
//
// Compiling is pure: it needs no privilege, asks the kernel nothing, and gives
// the same result on any machine.
package compile

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
)

// OpenOptions say where a binary's debug information and sources may be.
type OpenOptions struct {
	// Name is what messages call the binary. The default is its path.
	Name string
	// DebugDirs are searched for debug files before the standard places.
	DebugDirs []string
	// Root is the root directory of the process that runs the binary, if that
	// is not ours. It is searched first.
	Root string
	// Progress, if set, is told of downloads. Offline forbids them.
	Progress io.Writer
	Offline  bool
}

// Binary is an ELF file that specs are compiled against. It reads only what
// each spec needs, and is not safe for concurrent use.
type Binary struct {
	file    *os.File
	elf     *elfsym.File
	info    ir.Binary
	arch    *arch.Arch
	options OpenOptions
	values  *fetch.Binary
	closers []io.Closer

	debugFile func() (*elfsym.File, error)
	dwarf     func() (*debuginfo.Data, error)
	goTable   func() (*pclntab.Table, error)
	frames    func() *cfi.Table
	text      func() *arch.Text
	unwinds   func() bool
	decoded   map[uint64]decoding
	goHosts   map[uint64]*goHost
}

// Open reads the headers of f, which is the file at path. The Binary owns f
// from then on, and Open closes it on failure.
func Open(f *os.File, path string, o OpenOptions) (*Binary, error) {
	if o.Name == "" {
		o.Name = path
	}
	b := &Binary{file: f, options: o, info: ir.Binary{Path: path}, closers: []io.Closer{f}}
	if err := b.readHeaders(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.debugFile = sync.OnceValues(b.findDebugFile)
	b.dwarf = sync.OnceValues(b.openDWARF)
	b.goTable = sync.OnceValues(func() (*pclntab.Table, error) { return pclntab.New(b.elf) })
	b.frames = sync.OnceValue(func() *cfi.Table {
		debug, _ := b.debugFile()
		return cfi.Open(b.elf, debug)
	})
	b.text = sync.OnceValue(b.newText)
	b.unwinds = sync.OnceValue(b.findUnwinders)
	b.decoded, b.goHosts = map[uint64]decoding{}, map[uint64]*goHost{}
	b.values = &fetch.Binary{Name: o.Name, ELF: b.elf, Arch: b.arch, DWARF: b.dwarf}
	return b, nil
}

func (b *Binary) readHeaders() error {
	name := b.options.Name
	var err error
	switch b.elf, err = elfsym.NewFile(b.file); {
	case errors.Is(err, elfsym.ErrScript):
		return fmt.Errorf("%s is %w; probe its interpreter, or the program that it runs", name, err)
	case errors.Is(err, elfsym.ErrNotELF):
		return fmt.Errorf("%s is %w; name a compiled program or a shared library", name, err)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	}
	b.closers = append(b.closers, b.elf)
	if err := b.checkKind(); err != nil {
		return err
	}
	stat, err := b.file.Stat()
	if err != nil {
		return err
	}
	b.info.Identity = ir.IdentityOf(stat)
	b.info.Identity.BuildID = b.elf.BuildID()
	return nil
}

// checkKind refuses files that no process runs as they are.
func (b *Binary) checkKind() error {
	name, header := b.options.Name, b.elf.ELF
	switch header.Type {
	case elf.ET_EXEC, elf.ET_DYN:
	case elf.ET_REL:
		return fmt.Errorf("%s is a relocatable object; link it, and probe the program or library", name)
	default:
		return fmt.Errorf("%s is not a program or a shared library: its type is %v", name, header.Type)
	}
	switch wide := header.Class == elf.ELFCLASS64; {
	case header.Machine == elf.EM_X86_64 && wide:
		b.info.Arch = ir.AMD64
	case header.Machine == elf.EM_386 && !wide:
		b.info.Arch = ir.I386
	case header.Machine == elf.EM_AARCH64 && wide:
		b.info.Arch = ir.ARM64
	}
	if b.arch = arch.For(b.info.Arch); b.arch == nil {
		return fmt.Errorf("%s is for another architecture (%v, %v); goprobe supports x86-64, 32-bit x86 and arm64", name, header.Machine, header.Class)
	}
	if text := header.Section(".text"); text != nil && text.Type == elf.SHT_NOBITS {
		return fmt.Errorf("%s is a debug file, with no code; probe the program itself, with --debug-dir %s", name, filepath.Dir(b.info.Path))
	}
	for _, p := range header.Progs {
		if p.Type == elf.PT_LOAD && p.Filesz > 0 && uint64(len(b.elf.Data(p.Vaddr+p.Filesz-1, 1))) == 0 {
			return fmt.Errorf("%s: damaged ELF file: a segment lies past the end of the file; was it truncated?", name)
		}
	}
	return nil
}

// Close closes the file and its debug files. Probes stay valid.
func (b *Binary) Close() error {
	var err error
	for i := len(b.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, b.closers[i].Close())
	}
	b.closers = nil
	return err
}

// File returns the open file, so that probes can be attached to the very one
// that they were compiled against.
func (b *Binary) File() *os.File { return b.file }

// Name returns what messages call the binary.
func (b *Binary) Name() string { return b.options.Name }

// Info returns the path, architecture and identity that probes carry.
func (b *Binary) Info() ir.Binary { return b.info }

// ELF returns the file's headers and symbols.
func (b *Binary) ELF() *elfsym.File { return b.elf }

// Values returns the binary as package fetch sees it.
func (b *Binary) Values() *fetch.Binary { return b.values }

// Debug returns the binary's DWARF, from wherever it is, or debuginfo.ErrNoDWARF.
func (b *Binary) Debug() (*debuginfo.Data, error) { return b.dwarf() }

func (b *Binary) debugOptions() debugfile.Options {
	o := b.options
	return debugfile.Options{Dirs: o.DebugDirs, Root: o.Root, Progress: o.Progress, Offline: o.Offline}
}

// findDebugFile returns the separate debug file, or nil if there is none or no
// need of one. As a side effect the binary gains the symbols that it lost.
func (b *Binary) findDebugFile() (*elfsym.File, error) {
	if b.elf.Section(".debug_info") != nil && !b.elf.Stripped() {
		return nil, nil
	}
	debug, err := debugfile.Find(b.elf, b.info.Path, b.debugOptions())
	if err == nil {
		b.closers = append(b.closers, debug)
		if b.elf.Stripped() {
			b.elf.AddSymbols(debug)
		}
		return debug, nil
	}
	if mini, miniErr := debugfile.Mini(b.elf); miniErr == nil && mini != nil {
		b.elf.AddSymbols(mini)
	}
	if errors.Is(err, debugfile.ErrNotFound) || b.elf.Section(".debug_info") != nil {
		return nil, nil
	}
	return nil, err
}

func (b *Binary) openDWARF() (*debuginfo.Data, error) {
	debug, err := b.debugFile()
	if err != nil {
		return nil, err
	}
	data, err := debuginfo.Open(b.elf, debug, debuginfo.SearchFor(cmp.Or(debug, b.elf), b.info.Path, b.debugOptions()))
	if err != nil {
		return nil, err
	}
	b.closers = append(b.closers, data)
	return data, nil
}
