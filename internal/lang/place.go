package lang

import (
	"fmt"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Place is where some bits are: in memory, in a number, or spread over pieces.
type Place struct {
	debuginfo.Location
	// Bit counts from the start of Location.
	Bit int64
	// AtEntry reads the bits as they were when the function was entered.
	AtEntry bool
	// guard, if set, is zero when the place is valid and unreadable otherwise.
	guard *ir.Expr
}

// MemoryAt is the location at an address.
func MemoryAt(addr *ir.Expr) debuginfo.Location {
	return debuginfo.Location{Kind: debuginfo.Memory, X: addr}
}

// ValueOf is the location of a number that is in no memory.
func ValueOf(x *ir.Expr) debuginfo.Location {
	return debuginfo.Location{Kind: debuginfo.Value, X: x}
}

// Nowhere is the location of what cannot be read.
func Nowhere(cause string) debuginfo.Location { return debuginfo.Location{Cause: cause} }

// Pointee is the place that addr points to or, with a cause, no place.
func Pointee(addr *ir.Expr, cause string) Place {
	if cause != "" {
		return Place{Location: Nowhere(cause)}
	}
	return Place{Location: MemoryAt(addr)}
}

// Plus is the place that many bits further on.
func (p Place) Plus(bits int64) Place {
	p.Bit += bits
	return p
}

// OnlyIf makes p unreadable unless valid, which is 0 or 1, is 1. It divides by
// valid, so that the value stays a scalar that a filter can compare.
func (p Place) OnlyIf(valid *ir.Expr) Place {
	p.guard = p.guarded(ir.Apply(ir.OpDiv, ir.Const(0), valid))
	return p
}

func (p Place) guarded(x *ir.Expr) *ir.Expr {
	if p.guard == nil {
		return x
	}
	return &ir.Expr{Op: ir.OpAdd, X: x, Y: p.guard}
}

// Then is p as it was when the function was entered.
func (p Place) Then() Place {
	if p.AtEntry = true; p.guard != nil {
		p.guard = ir.Entry(p.guard)
	}
	return p
}

// Finish makes x, which was read at p, subject to p's time and guard.
func (p Place) Finish(x *ir.Expr) *ir.Expr {
	if p.AtEntry && x.Op != ir.OpConst && x.Op != ir.OpAddr {
		x = ir.Entry(x)
	}
	return p.guarded(x)
}

// Address returns where size bytes at p are in memory, if they are.
func (p Place) Address(size int64) (*ir.Expr, bool) {
	loc, bit := narrow(p.Location, p.Bit, 8*max(size, 1))
	if loc.Kind != debuginfo.Memory || bit%8 != 0 {
		return nil, false
	}
	return p.Finish(ir.Offset(loc.X, bit/8)), true
}

// Low returns a number whose low width bits are those at p. The rest are
// anything, since a back end keeps only a scalar's own bytes.
func (p Place) Low(width int64) (x *ir.Expr, cause string) {
	if loc, bit := narrow(p.Location, p.Bit, width); loc.Kind == debuginfo.Value && bit == 0 {
		return p.Finish(loc.X), ""
	}
	return p.Bits(width, false)
}

// Bits returns the width bits at p, extended to 64.
func (p Place) Bits(width int64, signed bool) (x *ir.Expr, cause string) {
	if x, cause = extract(p.Location, p.Bit, width, signed); cause != "" {
		return nil, cause
	}
	return p.Finish(x), ""
}

// narrow returns the one piece that holds a range of bits, if one does.
func narrow(loc debuginfo.Location, bit, width int64) (debuginfo.Location, int64) {
	if high, ok := loc.X.Upper(); ok && loc.Kind == debuginfo.Value && bit >= 64 {
		return ValueOf(high), bit - 64
	}
	start := int64(0)
	for _, piece := range loc.Pieces {
		if bit >= start && bit+width <= start+piece.Bits {
			return narrow(piece.Location, bit-start, width)
		}
		start += piece.Bits
	}
	return loc, bit
}

func extract(loc debuginfo.Location, bit, width int64, signed bool) (x *ir.Expr, cause string) {
	if width <= 0 || width > 64 {
		return nil, "its size is not understood"
	}
	switch loc, bit = narrow(loc, bit, width); loc.Kind {
	case debuginfo.Memory:
		return extractMemory(loc, bit, width, signed)
	case debuginfo.Value:
		if bit < 0 || bit+width > 64 {
			return nil, ir.OptimizedOut
		}
		return Field(loc.X, bit, width, signed), ""
	case debuginfo.Pieces:
		end := int64(0)
		for _, piece := range loc.Pieces {
			if end += piece.Bits; bit < end && end < bit+width {
				return join(loc, bit, end-bit, width, signed)
			}
		}
		return nil, ir.OptimizedOut
	default:
		if loc.Cause == "" {
			return nil, ir.OptimizedOut
		}
		return nil, loc.Cause
	}
}

func extractMemory(loc debuginfo.Location, bit, width int64, signed bool) (x *ir.Expr, cause string) {
	if bit%8 == 0 && IsScalarSize(width/8) && width%8 == 0 {
		x := ir.Load(ir.Offset(loc.X, bit/8), int(width/8))
		if signed {
			x = Field(x, 0, width, true)
		}
		return x, ""
	}
	// The smallest aligned container stays within the object.
	for size := int64(8); size <= 64; size *= 2 {
		if start := bit &^ (size - 1); bit+width <= start+size {
			return Field(ir.Load(ir.Offset(loc.X, start/8), int(size/8)), bit-start, width, signed), ""
		}
	}
	return join(loc, bit, 64-bit&63, width, signed)
}

// join reads width bits in two parts, the first of which has lowWidth.
func join(loc debuginfo.Location, bit, lowWidth, width int64, signed bool) (x *ir.Expr, cause string) {
	low, cause := extract(loc, bit, lowWidth, false)
	if cause != "" {
		return nil, cause
	}
	high, cause := extract(loc, bit+lowWidth, width-lowWidth, signed)
	if cause != "" {
		return nil, cause
	}
	if low.Op == ir.OpConst && high.Op == ir.OpConst {
		return ir.Const(low.N | high.N<<lowWidth), ""
	}
	return ir.Apply(ir.OpOr, low, ir.Apply(ir.OpShl, high, ir.Const(lowWidth))), ""
}

// Field is ir.Bits, without the shifts that would change nothing.
func Field(x *ir.Expr, bit, width int64, signed bool) *ir.Expr {
	switch {
	case width == 64:
		return x
	case x.Op == ir.OpConst && signed:
		return ir.Const(x.N << (64 - bit - width) >> (64 - width))
	case x.Op == ir.OpConst:
		return ir.Const(int64(uint64(x.N) << (64 - bit - width) >> (64 - width)))
	default:
		return ir.Bits(x, int(bit), int(width), signed)
	}
}

// IsScalarSize reports whether one load reads that many bytes.
func IsScalarSize(size int64) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

// Describe spells a location much as the kernel's fetch syntax does.
func Describe(loc debuginfo.Location) string {
	switch loc.Kind {
	case debuginfo.Memory:
		return describeMemory(loc.X)
	case debuginfo.Value:
		return describeNumber(loc.X)
	case debuginfo.ThreadLocal:
		return fmt.Sprintf("thread-local at %#x", loc.Offset)
	case debuginfo.Pieces:
		var parts []string
		for _, piece := range loc.Pieces {
			if piece.Cause != padding {
				parts = append(parts, Describe(piece.Location))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "<" + loc.Cause + ">"
	}
}

func describeMemory(addr *ir.Expr) string {
	if addr.Op == ir.OpAddr {
		return fmt.Sprintf("address %#x", addr.N)
	}
	base, offset := addr.Split()
	return fmt.Sprintf("%+d(%s)", offset, describeNumber(base))
}

func describeNumber(x *ir.Expr) string {
	switch x.Op {
	case ir.OpConst:
		return fmt.Sprintf("constant %d", x.N)
	case ir.OpLoad:
		return describeMemory(x.X)
	default:
		return x.String()
	}
}
