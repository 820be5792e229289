package fetch

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// place is where some bits are: in memory, in a number, or spread over pieces.
type place struct {
	debuginfo.Location
	// bit counts from the start of Location.
	bit int64
	// atEntry reads the bits as they were when the function was entered.
	atEntry bool
	// guard, if set, is zero when the place is valid and unreadable otherwise.
	guard *ir.Expr
}

func memoryAt(addr *ir.Expr) debuginfo.Location {
	return debuginfo.Location{Kind: debuginfo.Memory, X: addr}
}

func valueOf(x *ir.Expr) debuginfo.Location {
	return debuginfo.Location{Kind: debuginfo.Value, X: x}
}

func nowhere(cause string) debuginfo.Location { return debuginfo.Location{Cause: cause} }

// pointee is the place that addr points to or, with a cause, no place.
func pointee(addr *ir.Expr, cause string) place {
	if cause != "" {
		return place{Location: nowhere(cause)}
	}
	return place{Location: memoryAt(addr)}
}

func (p place) plus(bits int64) place {
	p.bit += bits
	return p
}

// onlyIf makes p unreadable unless valid, which is 0 or 1, is 1. It divides by
// valid, so that the value stays a scalar that a filter can compare.
func (p place) onlyIf(valid *ir.Expr) place {
	p.guard = p.guarded(ir.Apply(ir.OpDiv, ir.Const(0), valid))
	return p
}

func (p place) guarded(x *ir.Expr) *ir.Expr {
	if p.guard == nil {
		return x
	}
	return &ir.Expr{Op: ir.OpAdd, X: x, Y: p.guard}
}

func (p place) finish(x *ir.Expr) *ir.Expr {
	if p.atEntry && x.Op != ir.OpConst && x.Op != ir.OpAddr {
		x = ir.Entry(x)
	}
	return p.guarded(x)
}

// address returns where size bytes at p are in memory, if they are.
func (p place) address(size int64) (*ir.Expr, bool) {
	loc, bit := narrow(p.Location, p.bit, 8*max(size, 1))
	if loc.Kind != debuginfo.Memory || bit%8 != 0 {
		return nil, false
	}
	return p.finish(ir.Offset(loc.X, bit/8)), true
}

// low returns a number whose low width bits are those at p. The rest are
// anything, since a back end keeps only a scalar's own bytes.
func (p place) low(width int64) (x *ir.Expr, cause string) {
	if loc, bit := narrow(p.Location, p.bit, width); loc.Kind == debuginfo.Value && bit == 0 {
		return p.finish(loc.X), ""
	}
	return p.bits(width, false)
}

// bits returns the width bits at p, extended to 64.
func (p place) bits(width int64, signed bool) (x *ir.Expr, cause string) {
	if x, cause = extract(p.Location, p.bit, width, signed); cause != "" {
		return nil, cause
	}
	return p.finish(x), ""
}

// narrow returns the one piece that holds a range of bits, if one does.
func narrow(loc debuginfo.Location, bit, width int64) (debuginfo.Location, int64) {
	start := int64(0)
	for _, piece := range loc.Pieces {
		if bit >= start && bit+width <= start+piece.Bits {
			return piece.Location, bit - start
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
		return field(loc.X, bit, width, signed), ""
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
	if bit%8 == 0 && isScalarSize(width/8) && width%8 == 0 {
		x := ir.Load(ir.Offset(loc.X, bit/8), int(width/8))
		if signed {
			x = field(x, 0, width, true)
		}
		return x, ""
	}
	// The smallest aligned container stays within the object.
	for size := int64(8); size <= 64; size *= 2 {
		if start := bit &^ (size - 1); bit+width <= start+size {
			return field(ir.Load(ir.Offset(loc.X, start/8), int(size/8)), bit-start, width, signed), ""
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

// field is ir.Bits, without the shifts that would change nothing.
func field(x *ir.Expr, bit, width int64, signed bool) *ir.Expr {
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

func isScalarSize(size int64) bool { return size == 1 || size == 2 || size == 4 || size == 8 }
