// Package compile turns a spec and a binary into probes. It finds the sites
// that a point means, names the event, and has package fetch fill in the values.
//
// Compiling needs no privilege and asks the kernel nothing. The result depends
// only on the file and, for returns, on the libraries that run beside it.
package compile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/debuginfod"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/returns"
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
	// Progress, if set, is told of downloads and other long work. Offline forbids downloads.
	Progress io.Writer
	Offline  bool
	// Context, if set, cancels a download that any later call starts.
	Context context.Context
	// Extent is how much of each value is shown.
	Extent fetch.Extent
	// Types are files with more DWARF, whose types casts may name.
	Types []string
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

	debugFile func() (*elfsym.File, error)
	dwarf     func() (*debuginfo.Data, error)
	goTable   func() (*pclntab.Table, error)
	frames    func() *cfi.Table
	text      func() *arch.Text
	exits     func() *returns.File
	decoded   map[uint64]decoding
	goHosts   map[uint64]*goHost
	hosts     map[returns.Process]*returns.Host
	// beside are the other files of the hosts.
	beside []*Binary
	// exceeded is set once a search has been cut short by the memory limit.
	exceeded error
}

// Open reads the headers of f, which is the file at path. The Binary owns f
// from then on, and Open closes it on failure.
func Open(f *os.File, path string, o OpenOptions) (*Binary, error) {
	stat, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	search := debugfile.Options{Dirs: o.DebugDirs, Root: o.Root}
	if !o.Offline {
		search.Fetch = debuginfod.Fetcher(cmp.Or(o.Context, context.Background()), o.Progress)
	}
	opened, err := binary.Open(f, path, binary.Options{Name: o.Name, Progress: o.Progress, Options: search})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	o.Name = opened.Name
	b := &Binary{
		file: f, options: o, values: &fetch.Binary{File: opened, Extent: o.Extent}, elf: opened.ELF, arch: opened.Arch,
		info:      ir.Binary{Path: path, Arch: opened.Arch.Name, Identity: ir.IdentityOf(stat)},
		debugFile: opened.DebugFile, dwarf: opened.DWARF, goTable: opened.GoTable, frames: opened.Frames,
	}
	b.info.Identity.BuildID = b.elf.BuildID()
	b.text = sync.OnceValue(b.newText)
	b.exits, b.hosts = sync.OnceValue(b.newExits), map[returns.Process]*returns.Host{}
	b.decoded, b.goHosts = map[uint64]decoding{}, map[uint64]*goHost{}
	for _, path := range o.Types {
		types, err := opened.OpenTypes(path)
		if err != nil {
			return nil, errors.Join(err, b.Close())
		}
		b.values.MoreTypes = append(b.values.MoreTypes, types)
	}
	return b, nil
}

// Close closes the file and its debug files. Probes stay valid.
func (b *Binary) Close() error {
	var err error
	for _, other := range b.beside {
		err = errors.Join(err, other.Close())
	}
	return errors.Join(err, b.values.Close(), b.file.Close())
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
