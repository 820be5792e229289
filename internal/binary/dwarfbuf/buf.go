// Package dwarfbuf decodes the little-endian primitives of DWARF from
// untrusted bytes, without allocating.
package dwarfbuf

import (
	"bytes"
	"encoding/binary"
)

// Buf is a cursor. A read past the end returns zero and makes the cursor bad
// for good, so that a caller checks once, after several reads.
type Buf struct {
	data []byte
	pos  int
	bad  bool
}

// At returns a cursor at an offset in data.
func At(data []byte, offset uint64) Buf {
	b := Buf{data: data}
	b.Skip(offset)
	return b
}

// Pos returns the offset of the next byte.
func (b *Buf) Pos() uint64 { return uint64(b.pos) }

// Len returns how many bytes are left.
func (b *Buf) Len() uint64 { return uint64(len(b.data) - b.pos) }

// Bad reports whether a read has failed.
func (b *Buf) Bad() bool { return b.bad }

// Fail makes the cursor bad and moves it to the end.
func (b *Buf) Fail() { b.pos, b.bad = len(b.data), true }

// Skip passes n bytes.
func (b *Buf) Skip(n uint64) {
	if n > b.Len() {
		b.Fail()
		return
	}
	b.pos += int(n)
}

// Bytes returns the next n bytes, without copying them.
func (b *Buf) Bytes(n uint64) []byte {
	start := b.pos
	if b.Skip(n); b.bad {
		return nil
	}
	return b.data[start:b.pos:b.pos]
}

// Byte reads one byte.
func (b *Buf) Byte() byte {
	if b.pos >= len(b.data) {
		b.bad = true
		return 0
	}
	b.pos++
	return b.data[b.pos-1]
}

// Uint reads an unsigned integer of size bytes, at most 8.
func (b *Buf) Uint(size int) uint64 {
	if b.Len() >= 8 && size <= 8 {
		n := binary.LittleEndian.Uint64(b.data[b.pos:])
		b.pos += size
		return n & (1<<(8*size) - 1)
	}
	var word [8]byte
	copy(word[:], b.Bytes(uint64(size)))
	return binary.LittleEndian.Uint64(word[:])
}

// Int reads a signed integer of size bytes, at most 8.
func (b *Buf) Int(size int) int64 {
	shift := 64 - 8*size
	return int64(b.Uint(size)<<shift) >> shift
}

// ULEB reads an unsigned LEB128 number. Bits past the 64th are dropped.
func (b *Buf) ULEB() uint64 {
	var n uint64
	for shift := uint(0); ; shift += 7 {
		c := b.Byte()
		n |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return n
		}
	}
}

// SLEB reads a signed LEB128 number.
func (b *Buf) SLEB() int64 {
	start := b.pos
	n := int64(b.ULEB())
	shift := max(0, 64-7*(b.pos-start))
	return n << shift >> shift
}

// Block reads bytes that follow their length as a ULEB.
func (b *Buf) Block() []byte { return b.Bytes(b.ULEB()) }

// CString reads a string and its NUL, and returns it without the NUL.
func (b *Buf) CString() []byte {
	n := bytes.IndexByte(b.data[b.pos:], 0)
	if n < 0 {
		b.Fail()
		return nil
	}
	return b.Bytes(uint64(n) + 1)[:n]
}

// Record reads an initial length (DWARF 5, section 7.4) and passes the record
// that it measures. It returns a cursor that is confined to the record but
// has the same positions as b, and the size of offsets there: 4 or 8.
func (b *Buf) Record() (record Buf, offsetSize int) {
	length, offsetSize := b.Uint(4), 4
	if length == 0xffffffff {
		length, offsetSize = b.Uint(8), 8
	}
	start := b.pos
	if b.Skip(length); b.bad {
		return *b, offsetSize
	}
	return Buf{data: b.data[:b.pos], pos: start}, offsetSize
}
