package arch

import (
	"encoding/binary"
	"strings"
)

// x86asm is not asked for lengths. It takes an instruction that it does not
// know, such as endbr64, for a lone prefix and reports no error, and a wrong
// boundary corrupts the probed program. Lengths need only these two maps of
// what follows each opcode (Intel SDM volume 2, appendix A):
//
//	.  nothing            m  ModRM               x  invalid
//	b  8-bit immediate    B  ModRM and b         w  16-bit immediate
//	z  16 or 32 bits      Z  ModRM and z         v  16, 32 or 64 bits
//	a  an address         e  w and b             f  z and w
//	t  B for test, else m T  Z for test, else m  r  a branch's 32 bits
//	p  a prefix or escape, which is read before the map is
const (
	oneByteOperands = "" +
		"mmmmbz..mmmmbz.p" + "mmmmbz..mmmmbz.." + "mmmmbzp.mmmmbzp." + "mmmmbzp.mmmmbzp." +
		"................" + "................" + "..mmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "aaaa....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbbx.mmmmmmmm" + "bbbbbbbbrrfb...." + "p.pp..tT......mm"
	twoByteOperands = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "xxxxxxxxmmmmmmmm" + "......x.pxpxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.xxxxmmmm" +
		"rrrrrrrrrrrrrrrr" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"

	legacyPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"
	only32Bit      = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xce\xd4\xd5\xea"
	maxX86Length   = 15
)

// x86Encoding is an instruction split into its fields.
type x86Encoding struct {
	size     int
	prefixes []byte // the legacy ones
	rex      byte
	vector   bool // VEX, EVEX or XOP
	opMap    byte // 0 for one-byte opcodes, 1 after 0f, 2 after 0f38, 3 after 0f3a
	opcode   byte
	modRM    byte
	imm      int64 // sign-extended
}

func (e *x86Encoding) hasPrefix(set string) bool {
	for _, p := range e.prefixes {
		if strings.IndexByte(set, p) >= 0 {
			return true
		}
	}
	return false
}

// extension returns the part of ModRM that picks among an opcode's group.
func (e *x86Encoding) extension() byte { return e.modRM >> 3 & 7 }

// splitX86 splits the instruction that code starts with. long is 64-bit mode.
func splitX86(code []byte, long bool) (e x86Encoding, ok bool) {
	// Reading a zero-padded copy leaves one length check, at the end.
	var padded [3 * maxX86Length]byte
	available := copy(padded[:maxX86Length], code)
	b := padded[:]
	for strings.IndexByte(legacyPrefixes, b[e.size]) >= 0 {
		e.size++
	}
	e.prefixes = code[:e.size]
	if long && b[e.size]&0xf0 == 0x40 {
		e.rex = b[e.size]
		e.size++
	}
	operands := e.readOpcode(b, long)
	if operands == 'x' || operands == 'p' {
		return e, false
	}
	if strings.IndexByte("mBZtT", operands) >= 0 {
		e.readModRM(b, long)
	}
	n := e.immediateSize(operands, long)
	if n > 0 {
		unused := 64 - 8*n
		e.imm = int64(binary.LittleEndian.Uint64(b[e.size:])) << unused >> unused
	}
	e.size += n
	return e, e.size <= available
}

// readOpcode returns the opcode's letter in the operand maps.
func (e *x86Encoding) readOpcode(b []byte, long bool) byte {
	first, second := b[e.size], b[e.size+1]
	switch {
	case (first == 0xc4 || first == 0xc5 || first == 0x62) && (long || second >= 0xc0),
		first == 0x8f && second&0x1f >= 8:
		return e.readVectorOpcode(b)
	case first != 0x0f:
		e.opcode = first
		e.size++
		if long && (first&0xf0 == 0x40 || strings.IndexByte(only32Bit, first) >= 0) {
			return 'x'
		}
		return oneByteOperands[first]
	case second == 0x38:
		e.opMap, e.opcode = 2, b[e.size+2]
		e.size += 3
		return 'm'
	case second == 0x3a:
		e.opMap, e.opcode = 3, b[e.size+2]
		e.size += 3
		return 'B'
	default:
		e.opMap, e.opcode = 1, second
		e.size += 2
		return twoByteOperands[second]
	}
}

func (e *x86Encoding) readVectorOpcode(b []byte) byte {
	if e.rex != 0 || e.hasPrefix("\x66\xf0\xf2\xf3") {
		return 'x'
	}
	var maps string
	switch b[e.size] {
	case 0xc5:
		e.opMap, maps = 1, "\x01"
		e.size += 2
	case 0xc4:
		e.opMap, maps = b[e.size+1]&0x1f, "\x01\x02\x03"
		e.size += 3
	case 0x8f:
		e.opMap, maps = b[e.size+1]&0x1f, "\x08\x09"
		e.size += 3
	default:
		e.opMap, maps = b[e.size+1]&0x0f, "\x01\x02\x03\x05\x06"
		e.size += 4
	}
	e.vector, e.opcode = true, b[e.size]
	e.size++
	switch {
	case strings.IndexByte(maps, e.opMap) < 0:
		return 'x'
	case e.opMap == 1 && e.opcode == 0x77: // vzeroupper, vzeroall
		return '.'
	case e.opMap == 3, e.opMap == 8, e.opMap == 1 && twoByteOperands[e.opcode] == 'B':
		return 'B'
	default:
		return 'm'
	}
}

func (e *x86Encoding) readModRM(b []byte, long bool) {
	e.modRM = b[e.size]
	e.size++
	mod, base := e.modRM>>6, e.modRM&7
	if mod == 3 {
		return
	}
	displacement, noBase := 4, byte(5)
	if !long && e.hasPrefix("\x67") {
		displacement, noBase = 2, 6
	} else if base == 4 {
		base = b[e.size] & 7
		e.size++
	}
	if mod == 1 {
		e.size++
	} else if mod == 2 || base == noBase {
		e.size += displacement
	}
}

func (e *x86Encoding) immediateSize(operands byte, long bool) int {
	wide := e.rex&8 != 0
	word := 4
	if !wide && e.hasPrefix("\x66") {
		word = 2
	}
	isTest := e.extension() < 2
	switch {
	case operands == 'b', operands == 'B', operands == 't' && isTest:
		return 1
	case operands == 'w':
		return 2
	case operands == 'e':
		return 3
	case operands == 'v' && wide:
		return 8
	case operands == 'z', operands == 'Z', operands == 'v', operands == 'r', operands == 'T' && isTest:
		return word
	case operands == 'f':
		return word + 2
	case operands == 'a':
		return e.addressSize(long)
	default:
		return 0
	}
}

func (e *x86Encoding) addressSize(long bool) int {
	size := 4
	if long {
		size = 8
	}
	if e.hasPrefix("\x67") {
		size /= 2
	}
	return size
}
