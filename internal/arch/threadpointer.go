package arch

import (
	"bytes"
	"encoding/binary"
)

// ThreadPointerWrites counts the instructions that set the thread pointer with
// no system call, which leaves the kernel's copy of it stale.
func (t *Text) ThreadPointerWrites() (n int) {
	for _, s := range t.segments {
		switch t.arch {
		case amd64:
			n += t.countWrfsbase(s)
		case arm64:
			for b := s.Bytes; len(b) >= 4; b = b[4:] {
				if word(binary.LittleEndian.Uint32(b)).is(0xffffffe0, 0xd51bd040) { // msr tpidr_el0
					n++
				}
			}
		}
	}
	return n
}

func (t *Text) countWrfsbase(s Code) (n int) {
	for at := 0; ; at++ {
		i := bytes.Index(s.Bytes[at:], []byte{0x0f, 0xae})
		if i < 0 {
			return n
		}
		at += i
		start := at - 1
		if start > 0 && s.Bytes[start]&0xf0 == 0x40 {
			start--
		}
		if start >= 0 && s.Bytes[start] == 0xf3 && at+2 < len(s.Bytes) && s.Bytes[at+2]&0xf8 == 0xd0 {
			n++
		}
	}
}
