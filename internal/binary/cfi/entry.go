package cfi

import (
	"bytes"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// cie is a common information entry: what several descriptions share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	returnReg int
	encoding  byte // of the descriptions' addresses
	augmented bool // descriptions have a block of augmentation data
	signal    bool
	program   dwarfbuf.Buf
}

// fde is a frame description entry: the rules for the addresses [start, end).
type fde struct {
	section    *section
	offset     uint64
	cie        *cie
	start, end uint64
	program    dwarfbuf.Buf
}

// Pointer encodings of .eh_frame: a format in the low half, a base in the high.
const (
	encNative       = 0x00
	encULEB         = 0x01
	encUnsigned2    = 0x02
	encUnsigned4    = 0x03
	encUnsigned8    = 0x04
	encSLEB         = 0x09
	encSigned2      = 0x0a
	encSigned4      = 0x0b
	encSigned8      = 0x0c
	encFormat       = 0x0f
	encPCRelative   = 0x10
	encDataRelative = 0x30
	encBase         = 0x70
)

func (s *section) pointer(b *dwarfbuf.Buf, encoding byte) uint64 {
	var base uint64
	switch encoding & encBase {
	case 0:
	case encPCRelative:
		base = s.addr + b.Pos()
	default:
		b.Fail()
	}
	switch format := encoding & encFormat; format {
	case encNative:
		return base + b.Uint(s.file.PointerSize())
	case encULEB:
		return base + b.ULEB()
	case encSLEB:
		return base + uint64(b.SLEB())
	case encUnsigned2, encUnsigned4, encUnsigned8:
		return base + b.Uint(2<<(format-encUnsigned2))
	case encSigned2, encSigned4, encSigned8:
		return base + uint64(b.Int(2<<(format-encSigned2)))
	default:
		b.Fail()
		return 0
	}
}

// readFDE passes one entry. If it is not a description, the result is empty.
func (s *section) readFDE(b *dwarfbuf.Buf) (fde, error) {
	f := fde{section: s, offset: b.Pos()}
	r, offsetSize := b.Record()
	if r.Bad() {
		return fde{}, s.damaged(f.offset, "an entry runs past the end")
	}
	here := r.Pos()
	id := r.Uint(offsetSize)
	if r.Bad() || s.eh && id == 0 || !s.eh && id == 1<<(8*offsetSize)-1 {
		return fde{}, nil
	}
	if s.eh {
		id = here - id
	}
	var err error
	if f.cie, err = s.cieAt(id); err != nil {
		return fde{}, err
	}
	f.start = s.pointer(&r, f.cie.encoding)
	f.end = f.start + s.pointer(&r, f.cie.encoding&encFormat)
	if f.cie.augmented {
		r.Block()
	}
	if r.Bad() {
		return fde{}, s.damaged(f.offset, "a bad description")
	}
	f.program = r
	return f, nil
}

func (s *section) cieAt(offset uint64) (*cie, error) {
	if c := s.cies[offset]; c != nil {
		return c, nil
	}
	b := dwarfbuf.At(s.data, offset)
	r, offsetSize := b.Record()
	r.Uint(offsetSize)
	version, augmentation := r.Byte(), r.CString()
	if version >= 4 {
		r.Skip(2) // the sizes of an address and of a segment selector
	}
	c := &cie{codeAlign: r.ULEB(), dataAlign: r.SLEB()}
	returnReg := r.ULEB() // one byte in version 1, which is the same below 128
	if letters, ok := bytes.CutPrefix(augmentation, []byte("z")); ok {
		s.augment(c, letters, &r)
	} else if len(augmentation) > 0 {
		r.Fail()
	}
	if r.Bad() || returnReg >= NumRegs || version == 0 || version > 4 {
		return nil, s.damaged(offset, "a bad common entry")
	}
	c.returnReg, c.program = int(returnReg), r
	s.cies[offset] = c
	return c, nil
}

func (s *section) augment(c *cie, letters []byte, r *dwarfbuf.Buf) {
	c.augmented = true
	data := dwarfbuf.At(r.Block(), 0)
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.encoding = data.Byte()
		case 'P': // the personality routine
			s.pointer(&data, data.Byte()&encFormat)
		case 'L': // the encoding of the language's own data
			data.Byte()
		case 'S':
			c.signal = true
		}
	}
	if data.Bad() {
		r.Fail()
	}
}
