// Package elfsym reads what a tracer needs from an ELF file: symbols, the
// arithmetic between addresses and file offsets, where the dynamic linker puts
// a variable, notes and section contents.
//
// A file is mapped, not read, and each table is decoded when first asked for.
// Addresses are link-time virtual addresses throughout.
package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Reasons why a file cannot be read as ELF at all.
var (
	ErrNotELF = errors.New("not an ELF file")
	ErrScript = errors.New("a script, not an ELF file")
)

// order is the byte order of every machine that the package reads.
var order = binary.LittleEndian

// File is an open ELF file. Its methods are safe for concurrent use. The byte
// slices that they return are read-only, and valid until Close.
type File struct {
	// ELF gives the headers. Read contents through File, which is faster and
	// enforces limits.
	ELF *elf.File

	data   []byte
	mapped bool
	info   os.FileInfo

	sections sync.Map // *elf.Section to func() ([]byte, error)
	relocs   func() []relocation
	relative func() map[uint64]uint64
	dynsym   *table
	symbols  symbolIndex
}

// Open maps the file at path.
func Open(path string) (*File, error) {
	// O_NONBLOCK keeps a FIFO from hanging the open.
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file, err := NewFile(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// NewFile maps f. The caller still owns f, and may close it at once.
func NewFile(f *os.File) (*File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, ErrNotELF
	}
	// The kernel plants the breakpoints of active uprobes in private mappings.
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	file, err := Parse(data)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(data))
	}
	file.mapped, file.info = true, info
	return file, nil
}

// Parse reads an ELF image that is already in memory. It keeps data.
func Parse(data []byte) (*File, error) {
	switch {
	case bytes.HasPrefix(data, []byte("#!")):
		return nil, ErrScript
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, ErrNotELF
	}
	headers, err := elf.NewFile(bytes.NewReader(data))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged("it ends before its headers do; was it truncated?")
	} else if err != nil {
		return nil, damaged("%v", err)
	}
	if headers.Data != elf.ELFDATA2LSB {
		return nil, fmt.Errorf("built for another architecture (%v, big-endian)", headers.Machine)
	}
	f := &File{ELF: headers, data: data}
	f.relative = sync.OnceValue(f.readRelative)
	f.relocs = sync.OnceValue(f.readRelocations)
	if err := f.findTables(); err != nil {
		return nil, err
	}
	return f, nil
}

// Close unmaps the file.
func (f *File) Close() error {
	if !f.mapped {
		return nil
	}
	data := f.data
	f.data, f.mapped = nil, false
	return unix.Munmap(data)
}

// Stat describes the file as it was when it was opened. It is nil after Parse.
func (f *File) Stat() os.FileInfo { return f.info }

// Release gives back the memory that reading the mapped file has taken so far.
// Every slice stays valid.
func (f *File) Release() {
	if f.mapped {
		_ = unix.Madvise(f.data, unix.MADV_DONTNEED) // it is only advice
	}
}

// PointerSize returns 4 or 8.
func (f *File) PointerSize() int {
	if f.ELF.Class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

// word decodes the pointer-sized number that starts b.
func (f *File) word(b []byte) uint64 {
	if f.ELF.Class == elf.ELFCLASS32 {
		return uint64(order.Uint32(b))
	}
	return order.Uint64(b)
}

// slice returns size bytes at a file offset, if the file has them all.
func (f *File) slice(offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(f.data)) || size > uint64(len(f.data))-offset {
		return nil, false
	}
	return f.data[offset : offset+size : offset+size], true
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("damaged ELF file: "+format, args...)
}

// cstring returns the text at offset in a string table, or nothing if the
// table is too short.
func cstring(table []byte, offset uint32) []byte {
	if uint64(offset) >= uint64(len(table)) {
		return nil
	}
	text, _, terminated := bytes.Cut(table[offset:], []byte{0})
	if !terminated {
		return nil
	}
	return text
}
