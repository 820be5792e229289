package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// MaxSectionSize is the most bytes that a compressed section may inflate to.
const MaxSectionSize = 4 << 30

// maxRatio is a little over the best that deflate can do. A section that
// claims more is refused before anything is allocated for it.
const maxRatio = 1100

// Section returns the section of that name, or nil if it is absent or has no
// contents in this file. A .debug_ name also finds its old .zdebug_ form.
func (f *File) Section(name string) *elf.Section {
	s := f.ELF.Section(name)
	if rest, ok := strings.CutPrefix(name, ".debug_"); s == nil && ok {
		s = f.ELF.Section(".zdebug_" + rest)
	}
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	return s
}

// SectionData returns the contents of a section, inflated once if they are
// compressed. It returns nil and no error if there is no such section.
func (f *File) SectionData(name string) ([]byte, error) {
	s := f.Section(name)
	if s == nil {
		return nil, nil
	}
	return f.Contents(s)
}

// Contents is SectionData for a section whose name need not be unique.
func (f *File) Contents(s *elf.Section) ([]byte, error) {
	read, _ := f.sections.LoadOrStore(s, sync.OnceValues(func() ([]byte, error) { return f.inflate(s) }))
	return read.(func() ([]byte, error))()
}

// SectionReader streams the size bytes of a section, so that a caller who
// wants only its start does not inflate the rest. An absent section is empty.
func (f *File) SectionReader(name string) (r io.Reader, size int64, err error) {
	s := f.Section(name)
	if s == nil {
		return bytes.NewReader(nil), 0, nil
	}
	stored, err := f.stored(s)
	if err != nil {
		return nil, 0, err
	}
	r, err = stored.reader()
	if err != nil {
		return nil, 0, damaged("section %q: %v", s.Name, err)
	}
	return io.LimitReader(r, int64(stored.size)), int64(stored.size), nil
}

// SectionSize returns the bytes in a section once it is inflated, or 0 if it is absent.
func (f *File) SectionSize(name string) (int64, error) {
	s := f.Section(name)
	if s == nil {
		return 0, nil
	}
	stored, err := f.stored(s)
	if err != nil {
		return 0, err
	}
	return int64(stored.size), nil
}

// IsCompressed reports whether reading a section means inflating it.
func (f *File) IsCompressed(name string) bool {
	s := f.Section(name)
	if s == nil {
		return false
	}
	stored, err := f.stored(s)
	return err == nil && stored.compression != 0
}

// storedSection is a section as the file holds it.
type storedSection struct {
	data        []byte
	compression elf.CompressionType // 0 for none
	size        uint64              // once inflated
}

func (f *File) stored(s *elf.Section) (storedSection, error) {
	data, ok := f.slice(s.Offset, s.FileSize)
	if !ok {
		return storedSection{}, damaged("section %q lies past the end of the file; was it truncated?", s.Name)
	}
	stored := storedSection{data: data, size: s.FileSize}
	switch header := 3 * f.PointerSize(); {
	case s.Flags&elf.SHF_COMPRESSED != 0 && len(data) >= header:
		stored = storedSection{data[header:], elf.CompressionType(order.Uint32(data)), s.Size}
	case strings.HasPrefix(s.Name, ".zdebug_") && len(data) >= 12 && string(data[:4]) == "ZLIB":
		stored = storedSection{data[12:], elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(data[4:])}
	default:
		return stored, nil
	}
	if stored.size > MaxSectionSize {
		return stored, fmt.Errorf("section %q would inflate to %d bytes, past the limit of %d GiB", s.Name, stored.size, MaxSectionSize>>30)
	}
	if stored.compression == 0 || stored.size > maxRatio*uint64(len(data))+1<<20 {
		return stored, damaged("section %q has a bad compression header: %d bytes are said to hold %d", s.Name, len(data), stored.size)
	}
	return stored, nil
}

func (s storedSection) reader() (io.Reader, error) {
	r := bytes.NewReader(s.data)
	switch s.compression {
	case 0:
		return r, nil
	case elf.COMPRESS_ZLIB:
		return zlib.NewReader(r)
	case elf.COMPRESS_ZSTD:
		// With a concurrency of one the decoder has no goroutines to close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(max(s.size, 128<<20)))
	default:
		return nil, fmt.Errorf("unknown compression %d", s.compression)
	}
}

func (f *File) inflate(s *elf.Section) ([]byte, error) {
	stored, err := f.stored(s)
	if err != nil {
		return nil, err
	}
	if stored.compression == 0 {
		return stored.data, nil
	}
	r, err := stored.reader()
	if err != nil {
		return nil, damaged("section %q: %v", s.Name, err)
	}
	data := make([]byte, stored.size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, damaged("section %q: %v", s.Name, err)
	}
	return data, nil
}
