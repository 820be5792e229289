package fetch

import (
	"fmt"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

var castKinds = map[probespec.TypeKind]ir.Kind{
	probespec.TypeUnsigned: ir.Unsigned,
	probespec.TypeSigned:   ir.Signed,
	probespec.TypeHex:      ir.Hex,
	probespec.TypeFloat:    ir.Float,
	probespec.TypeChar:     ir.Char,
	probespec.TypeBitfield: ir.Unsigned,
}

// cast shapes o by the type that the spec gives it, or else by its own.
func (sh *shaper) cast(o object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	if o.fixed != nil {
		return sh.castFixed(*o.fixed, arg)
	}
	if o.Kind == debuginfo.Unavailable && o.Target == nil {
		_, cause := o.low(8)
		return unavailable(cause), nil
	}
	switch o = sh.referent(o); {
	case t == nil && o.typ != nil:
		return sh.shape(o), nil
	case t == nil:
		return sh.assume(o, arg)
	case t.Count > 0:
		return sh.castArray(o, arg)
	case isStringType(t):
		return sh.castString(o, arg)
	default:
		return sh.castNumber(o, arg)
	}
}

func isStringType(t *probespec.Type) bool {
	return t.Kind == probespec.TypeString || t.Kind == probespec.TypeUstring
}

func (sh *shaper) castFixed(v ir.Value, arg probespec.Arg) (ir.Value, error) {
	isText := v.Kind == ir.Comm || v.Kind == ir.Label
	t := arg.Type
	if t == nil || t.Count == 0 && (isText && isStringType(t) || !isText && t.Kind == probespec.TypeUnsigned && t.Bits%64 == 0) {
		return v, nil
	}
	return ir.Value{}, sh.errorf(t.Span, "%s cannot be read as %s", arg.Value, t).Hint("leave the type out")
}

// assume shapes an object that nothing gives a type.
func (sh *shaper) assume(o object, arg probespec.Arg) (ir.Value, error) {
	if o.symbol != nil {
		if o.size == 0 {
			return ir.Value{}, sh.needsType(o, arg)
		}
		sh.note("%s has no type in the debug info: assumed s%d from its size; add :TYPE to choose", arg.Value, 8*o.size)
	}
	return sh.scalar(o, o.kind, sh.ownSize(o)), nil
}

func (sh *shaper) needsType(o object, arg probespec.Arg) error {
	why := fmt.Sprintf("has %d bytes", o.symbol.Size)
	if v, ok := arg.Value.(*probespec.Symbol); ok && v.HasOffset || o.symbol.Size == 0 {
		why = "has no known size"
	}
	return sh.errorf(arg.Value.Pos(), "%s needs a type: it %s, and no debug info describes it", arg.Value, why).
		Hint("add one, as in %[1]s:s32, %[1]s:x8[4] or %[1]s:string", arg.Value)
}

// ownSize is the size of a number whose type gives none.
func (sh *shaper) ownSize(o object) int64 {
	switch {
	case o.typ != nil:
		return sh.sizeOf(o.typ)
	case o.size > 0:
		return o.size
	default:
		return sh.wordSize()
	}
}

func (sh *shaper) castNumber(o object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	kind, size, own := castKinds[t.Kind], int64(t.Bits/8), sh.ownSize(o)
	bounded := o.size > 0 || o.typ != nil && own > 0 && o.symbol == nil
	switch {
	case t.Kind == probespec.TypeChar:
		size = 1
	case size == 0 && o.symbol != nil && o.typ == nil && o.size == 0:
		return ir.Value{}, sh.needsType(o, arg)
	case size == 0 && !isScalarSize(own):
		return ir.Value{}, sh.errorf(t.Span, "%s is not a number: its type is %s", arg.Value, o.typ).
			Hint("name a part of it, or give a size, as in :%s32", t)
	case size == 0:
		size = own
	}
	if t.Kind == probespec.TypeBitfield {
		return sh.castBitfield(o, arg, bounded)
	}
	if kind == ir.Float {
		if err := sh.checkFloat(o, arg, bounded); err != nil {
			return ir.Value{}, err
		}
	}
	if bounded && size > own {
		// The bytes past a value are not its own. Its own give the same number.
		if !isScalarSize(own) {
			return ir.Value{}, sh.errorf(t.Span, "%s has only %d bytes", arg.Value, own)
		}
		if size = own; kind == ir.Signed && o.isUnsigned() {
			kind = ir.Unsigned
		}
	}
	return sh.scalar(o, kind, size), nil
}

func (o object) isUnsigned() bool {
	if o.typ == nil {
		return o.kind == ir.Unsigned
	}
	return !o.typ.Underlying().Signed()
}

func (sh *shaper) castBitfield(o object, arg probespec.Arg, bounded bool) (ir.Value, error) {
	t := arg.Type
	size := int64(t.Bits / 8)
	if own := sh.ownSize(o); bounded && size > own {
		if int64(t.Offset+t.Width) > 8*own || !isScalarSize(own) {
			return ir.Value{}, sh.errorf(t.Span, "%s has only %d bits", arg.Value, 8*own)
		}
		size = own
	}
	v := sh.scalar(o, ir.Unsigned, size)
	if v.X != nil {
		v.X = field(v.X, int64(t.Offset), int64(t.Width), false)
	}
	return v, nil
}

// checkFloat refuses to show as a float what is surely not one.
func (sh *shaper) checkFloat(o object, arg probespec.Arg, bounded bool) error {
	t := arg.Type
	if v, ok := arg.Value.(*probespec.Builtin); ok && sh.USDT == nil && o.typ == nil &&
		(v.Name == probespec.BuiltinRetval || v.Name == probespec.BuiltinArg && len(sh.convention().Args) > 0) {
		return sh.errorf(t.Span, "%s is an integer register; floats are passed in vector registers, which a probe cannot read", v).
			Hint("probe a line where the float is in memory")
	}
	isFloat := o.kind == ir.Float || o.typ != nil && o.typ.Underlying().Kind == debuginfo.Float
	if own, size := sh.ownSize(o), int64(t.Bits/8); bounded && (size > own || isFloat && size != own) {
		return sh.errorf(t.Span, "%s has %d bytes, and an %s has %d", arg.Value, own, t, size)
	}
	return nil
}

func (sh *shaper) castString(o object, arg probespec.Arg) (ir.Value, error) {
	v, isSymbol := arg.Value.(*probespec.Symbol)
	switch {
	case isSymbol && v.HasOffset:
		bound := int64(0)
		if v.Offset >= 0 && o.symbol != nil {
			bound = max(int64(o.symbol.Size)-v.Offset, 0)
		}
		return sh.cstring(o.place, bound), nil
	case o.symbol != nil && o.typ == nil:
		if size := int64(o.symbol.Size); size == 0 || size == sh.wordSize() {
			return ir.Value{}, sh.errorf(arg.Span, "with no debug info, %s could be a pointer to a string or the string itself", arg.Value).
				Hint("for a pointer, write +0(%s):string", arg.Value).Hint("for an array, write %s+0:string", arg.Value)
		}
		return sh.cstring(o.place, int64(o.symbol.Size)), nil
	case o.raw:
		return sh.cstring(o.place, 0), nil
	case o.typ != nil:
		if text, ok := sh.typedString(o); ok {
			return text, nil
		}
	}
	to, ok := sh.target(o)
	if !ok || o.typ != nil && sh.sizeOf(o.typ) != sh.wordSize() {
		return ir.Value{}, sh.errorf(arg.Type.Span, "%s is not a string or a pointer: its type is %s", arg.Value, o.typ).
			Hint("to read its bytes as text, write +0(&%s):string", arg.Value)
	}
	return sh.cstring(to, 0), nil
}

// typedString reads as text an array, a string or slice of bytes, or a pointer
// to one of the last two.
func (sh *shaper) typedString(o object) (ir.Value, bool) {
	t := o.typ.Underlying()
	if t.Kind == debuginfo.Array && t.Elem().Size() == 1 {
		return sh.charArray(o), true
	}
	if t.Kind == debuginfo.Pointer {
		o = sh.follow(o)
	}
	if seq := sh.sequenceOf(o); seq != nil && (seq.text || seq.elem.Size() == 1) {
		return sh.text(o, seq), true
	}
	return ir.Value{}, false
}

// castArray reads TYPE[N] where the value is or, for a pointer, where it points.
func (sh *shaper) castArray(o object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	at := func(int64) place { return o.place }
	if o.typ != nil {
		if seq := sh.sequenceOf(o); seq != nil {
			at = seq.atByte
		} else if o.typ.Underlying().Kind == debuginfo.Pointer {
			o = sh.follow(o)
		}
	} else if _, inMemory := o.address(1); !o.raw && (!inMemory || sh.USDT != nil) {
		return ir.Value{}, sh.errorf(t.Span, "an array must be in memory, and %s is a single number", arg.Value).
			Hint("for what it points to, write +0(%s):%s", arg.Value, t)
	}
	size := int64(t.Bits / 8)
	switch {
	case t.Kind == probespec.TypeChar:
		size = 1
	case isStringType(t):
		size = sh.wordSize()
	case size == 0:
		return ir.Value{}, sh.errorf(t.Span, "the elements need a size").Hint("write :%s32[%d], or another size", t.Kind, t.Count)
	}
	list := ir.Value{Kind: ir.List}
	for i := range int64(t.Count) {
		elem := object{place: at(i * size).plus(8 * i * size)}
		var v ir.Value
		if isStringType(t) {
			v = sh.cstring(pointee(sh.pointerAt(elem.place)), 0)
		} else if v = sh.scalar(elem, castKinds[t.Kind], size); t.Kind == probespec.TypeBitfield && v.X != nil {
			v.X = field(v.X, int64(t.Offset), int64(t.Width), false)
		}
		list.Fields = append(list.Fields, ir.Field{Value: v})
	}
	return list, nil
}
