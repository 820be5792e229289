package arch

import "bytes"

// Before returns the instruction that ends at addr, in code that starts with one.
func (a *Arch) Before(code Code, addr uint64) (start uint64, found bool) {
	for in, err := range a.instructions(code) {
		if err != nil || in.end() >= addr {
			return in.addr, err == nil && in.end() == addr
		}
	}
	return 0, false
}

// IsRepeatedStore reports whether x86 code starts with rep movs or rep stos,
// which a watchpoint can interrupt halfway.
func IsRepeatedStore(code []byte) bool {
	const prefixes = "\x66\x67\xf3\x48"
	n := 0
	for n < len(code) && bytes.IndexByte([]byte(prefixes), code[n]) >= 0 {
		n++
	}
	return n < len(code) && bytes.IndexByte(code[:n], 0xf3) >= 0 && bytes.IndexByte([]byte{0xa4, 0xa5, 0xaa, 0xab}, code[n]) >= 0
}
