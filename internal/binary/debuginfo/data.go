// Package debuginfo reads DWARF: functions, lines, variables, types and
// locations. All addresses are link-time addresses.
//
// It decodes only the units that a question needs, in place. The first damage
// that it meets is kept, and every later lookup returns it: nothing is reported
// from a file that is known to be bad.
package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/cfi"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/ir"
)

// ErrNoDWARF means that a file has no debugging information.
var ErrNoDWARF = errors.New("no DWARF debugging information")

// Options say how to find the files that DWARF refers to. Each may be nil.
type Options struct {
	// Alt returns the supplementary file of dwz, or nil if there is none.
	Alt func() (*elfsym.File, error)
	// Package returns the .dwp file.
	Package func() (*elfsym.File, error)
	// Split yields the files that may be the named .dwo file.
	Split func(compDir, name string) iter.Seq[*elfsym.File]
	// Progress is a terminal that shows how long work goes.
	Progress io.Writer
}

// SearchFor returns the Options that look where package debugfile does, for the
// binary at path whose DWARF is in holder.
func SearchFor(holder *elfsym.File, path string, o debugfile.Options) Options {
	return Options{
		Alt:     func() (*elfsym.File, error) { return debugfile.Alt(holder, path, o) },
		Package: func() (*elfsym.File, error) { return debugfile.Package(path, o) },
		Split:   func(compDir, name string) iter.Seq[*elfsym.File] { return debugfile.Split(path, compDir, name, o) },
	}
}

// Data is the DWARF of one binary. It reads on demand, and neither it nor
// what it returns is safe for concurrent use.
type Data struct {
	bin     *elfsym.File
	options Options
	arch    *arch.Arch
	frames  *cfi.Table
	// code spans the instructions. Linkers move what they discard outside it.
	code Range

	main, alt *object
	dwp       *object
	triedDWP  bool
	opened    []*elfsym.File
	objects   []*object

	spans     []unitSpan         // by address; see unitAt
	names     map[string][]*unit // see nameIndex
	searches  int
	functions map[entry]*Function
	types     map[typeKey]*Type

	gaps []string
	err  error
}

var machines = map[elf.Machine]ir.Arch{elf.EM_X86_64: ir.AMD64, elf.EM_386: ir.I386, elf.EM_AARCH64: ir.ARM64}

// Open reads the DWARF of bin from debug, its separate debug file, or from
// bin itself if debug is nil.
func Open(bin, debug *elfsym.File, o Options) (*Data, error) {
	if debug == nil {
		debug = bin
	}
	if debug.Section(sectionNames[secInfo]) == nil {
		return nil, ErrNoDWARF
	}
	a := arch.For(machines[bin.ELF.Machine])
	if a == nil || debug.ELF.Data != elf.ELFDATA2LSB {
		return nil, fmt.Errorf("cannot read DWARF for %v, %v", bin.ELF.Machine, debug.ELF.Data)
	}
	d := &Data{
		bin: bin, options: o, arch: a, frames: cfi.Open(bin, debug), code: codeRange(bin, debug),
		functions: map[entry]*Function{}, types: map[typeKey]*Type{},
	}
	d.main = d.newObject(debug, "")
	if debug.Section(".gnu_debugaltlink") != nil || debug.Section(".debug_sup") != nil {
		d.openAlt()
	}
	if d.err != nil {
		return nil, errors.Join(d.err, d.Close())
	}
	return d, nil
}

func codeRange(files ...*elfsym.File) Range {
	r := Range{Low: math.MaxUint64}
	for _, f := range files {
		for _, s := range f.ELF.Sections {
			if s.Flags&elf.SHF_EXECINSTR != 0 {
				r = Range{min(r.Low, s.Addr), max(r.High, s.Addr+s.Size)}
			}
		}
	}
	return r
}

func (d *Data) openAlt() {
	if d.options.Alt == nil {
		return
	}
	f, err := d.options.Alt()
	if err != nil {
		d.fail(err)
	} else if f != nil {
		d.opened = append(d.opened, f)
		d.alt = d.newObject(f, "")
	}
}

// Close closes the files that Options supplied, and those of the cache.
func (d *Data) Close() error {
	var errs []error
	for _, f := range d.opened {
		errs = append(errs, f.Close())
	}
	for _, o := range d.objects {
		errs = append(errs, o.close())
	}
	d.opened, d.objects = nil, nil
	return errors.Join(errs...)
}

// Err returns the damage that has been found so far, if any. It explains a
// Type that is Invalid, or a list that is short, from a method with no error.
func (d *Data) Err() error { return d.err }

// Gaps describes what lookups so far could not see, such as missing .dwo files.
func (d *Data) Gaps() []string { return d.gaps }

func (d *Data) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *Data) damaged(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("damaged DWARF: "+format, args...)
	}
}

// checked returns v unless damage has been found.
func checked[T any](d *Data, v T) (T, error) {
	if d.err != nil {
		var zero T
		return zero, d.err
	}
	return v, nil
}
