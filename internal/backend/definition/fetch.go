package definition

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
)

// obstacle is why tracefs cannot express a value. It completes "NAME ...".
type obstacle string

const (
	threadLocal   obstacle = "is a thread-local"
	inVector      obstacle = "is in a vector register"
	fromEntry     obstacle = "is a value from the function's entry"
	overCall      obstacle = "is measured over a call"
	computed      obstacle = "has to be computed"
	walked        obstacle = "takes a walk through memory"
	narrowPointer obstacle = "is behind a 32-bit pointer"
	tooDeep       obstacle = "is behind too many pointers"
	unspellable   obstacle = "is text with a space, a quote, a colon or a #"
)

// maxNesting is the most +OFF(...) inside each other that every kernel takes.
const maxNesting = 8

// FileOffset returns the OFF with which @+OFF reads a link-time address. The
// kernel adds OFF to the probe's run-time address less its file offset, so it
// is not the variable's own offset in the file.
func FileOffset(site ir.Place, addr int64) int64 {
	return addr - int64(site.Addr) + int64(site.Offset)
}

// fetcher spells expressions in the kernel's syntax, for one site.
type fetcher struct{ site ir.Place }

// word spells the whole 64 bits of e.
func (f fetcher) word(e *ir.Expr) (string, obstacle) {
	switch {
	case e.IsVector():
		return "", inVector
	case e.Op == ir.OpReg:
		return "%" + e.Reg, ""
	case e.Op == ir.OpConst:
		return fmt.Sprintf(`\%d`, e.N), ""
	case e.Op == ir.OpLoad && e.N == 8:
		return f.memory(e.X)
	case e.Op == ir.OpLoad:
		// The kernel reads every pointer on the way at its own word size.
		return "", narrowPointer
	default:
		return "", computed
	}
}

// memory spells what lies at addr.
func (f fetcher) memory(addr *ir.Expr) (string, obstacle) {
	if addr.Op == ir.OpAddr {
		return fmt.Sprintf("@+%#x", FileOffset(f.site, addr.N)), ""
	}
	if addr.Op == ir.OpConst {
		return fmt.Sprintf("@%#x", uint64(addr.N)), ""
	}
	base, offset := addr.Split()
	inner, why := f.word(base)
	if strings.Count(inner, "(") >= maxNesting {
		why = tooDeep
	}
	return fmt.Sprintf("%+d(%s)", offset, inner), why
}

// slice is width bits of base from bit offset, extended to 64 bits.
type slice struct {
	base          *ir.Expr
	offset, width int
	signed        bool
}

// sliceOf sees through the shifts and masks that select part of a word.
func sliceOf(e *ir.Expr) slice {
	whole := slice{base: e, width: 64}
	if e.Op == ir.OpLoad {
		whole.width = int(e.N) * 8
	}
	if e.Y == nil || e.Y.Op != ir.OpConst {
		return whole
	}
	part, ok := whole, false
	switch n := uint64(e.Y.N); {
	case e.Op == ir.OpAnd && n != 0 && n&(n+1) == 0:
		part, ok = sliceOf(e.X).take(0, bits.Len64(n), false)
	case (e.Op == ir.OpShr || e.Op == ir.OpSar) && n < 64:
		x, left := e.X, uint64(0)
		if x.Op == ir.OpShl && x.Y.Op == ir.OpConst && uint64(x.Y.N) <= n {
			x, left = x.X, uint64(x.Y.N)
		}
		part, ok = sliceOf(x).take(int(n-left), int(64-n), e.Op == ir.OpSar)
	}
	if !ok {
		return whole
	}
	return part
}

// take returns a part of the extended value of s, if that is a slice too.
func (s slice) take(offset, width int, signed bool) (slice, bool) {
	if offset+width <= s.width {
		return slice{s.base, s.offset + offset, width, signed}, true
	}
	// The part reaches into the bits that extend s.
	ok := offset < s.width && (signed || !s.signed)
	return slice{s.base, s.offset + offset, s.width - offset, s.signed}, ok
}

// number is a scalar as the kernel reads it.
type number struct {
	fetch, typ string
	// addr is where it lies, if it is in memory, and size the bytes read there.
	addr *ir.Expr
	size int
	// signLost marks a signed bitfield, as the kernel's are all unsigned.
	signLost bool
}

// number spells the low size bytes of x, shown as letter: "s", "u" or "x".
func (f fetcher) number(x *ir.Expr, size int, letter string) (number, obstacle) {
	s, ok := sliceOf(x).take(0, size*8, letter == "s")
	if !ok {
		return number{}, computed
	}
	if letter == "s" && !s.signed {
		letter = "u"
	}
	sizes := []int{8, 16, 32, 64}
	whole := slices.Contains(sizes, s.width)
	var n number
	var why obstacle
	container := 64
	if s.base.Op == ir.OpLoad {
		n.addr, container = s.base.X, int(s.base.N)*8
		if whole && s.offset%8 == 0 {
			n.addr, s.offset = ir.Offset(n.addr, int64(s.offset/8)), 0
		}
		n.fetch, why = f.memory(n.addr)
	} else {
		n.fetch, why = f.word(s.base)
	}
	if whole && s.offset == 0 {
		n.typ, n.size = fmt.Sprint(letter, s.width), s.width/8
		return n, why
	}
	// A narrow field of a register gets the type that it would have in memory.
	if n.addr == nil && s.offset+s.width <= size*8 {
		container = size * 8
	}
	n.typ, n.size, n.signLost = fmt.Sprintf("b%d@%d/%d", s.width, s.offset, container), container/8, s.signed
	return n, why
}
