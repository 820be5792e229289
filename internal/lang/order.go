package lang

import (
	"cmp"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Low is Place.Low, in the object's own byte order.
func (o Object) Low(width int64) (x *ir.Expr, cause string) {
	if o.isBigEndian() {
		return o.Bits(width, false)
	}
	return o.Place.Low(width)
}

// Bits is Place.Bits, in the object's own byte order.
func (o Object) Bits(width int64, signed bool) (x *ir.Expr, cause string) {
	if !o.isBigEndian() {
		return o.Place.Bits(width, signed)
	}
	// A bitfield's offset counts from the highest bit of the first byte.
	own, skipped := cmp.Or(o.Width, 8*o.Type.Size()), o.Bit%8
	size := (skipped + own + 7) / 8
	if size > 8 || o.Type.Underlying().Kind == debuginfo.Complex {
		return nil, "it is big-endian, and not one number of up to 8 bytes"
	}
	if x, cause = highestFirst(o.Plus(-skipped), size); cause != "" {
		return nil, cause
	}
	return Field(x, 8*size-skipped-own, min(width, own), signed), ""
}

func (o Object) isBigEndian() bool {
	return o.Type != nil && o.Type.Underlying().BigEndian && (o.Width > 0 || o.Type.Size() > 1)
}

func highestFirst(p Place, size int64) (x *ir.Expr, cause string) {
	if size == 1 {
		return p.Bits(8, false)
	}
	half := size / 2
	high, highCause := highestFirst(p, size-half)
	low, lowCause := highestFirst(p.Plus(8*(size-half)), half)
	if cause = cmp.Or(highCause, lowCause); cause != "" {
		return nil, cause
	}
	return ir.Apply(ir.OpOr, ir.Apply(ir.OpShl, high, ir.Const(8*half)), low), ""
}
