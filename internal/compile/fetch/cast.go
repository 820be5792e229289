package fetch

import (
	"fmt"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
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
func (sh *shaper) cast(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	if o.Fixed != nil {
		return sh.castFixed(*o.Fixed, arg)
	}
	if o.Kind == debuginfo.Unavailable && o.Target == nil {
		_, cause := o.Low(8)
		return lang.Unavailable(cause), nil
	}
	if t == nil && o.Type != nil {
		return sh.whole(o), nil
	}
	switch o = sh.Referent(o); {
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
func (sh *shaper) assume(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	if o.Symbol != nil {
		if o.Size == 0 {
			return ir.Value{}, sh.needsType(o, arg)
		}
		sh.note("%s has no type in the debug info: assumed s%d from its size; add :TYPE to choose", arg.Value, 8*o.Size)
	}
	return sh.scalar(o, o.Format, sh.ownSize(o)), nil
}

func (sh *shaper) needsType(o lang.Object, arg probespec.Arg) error {
	why := fmt.Sprintf("has %d bytes", o.Symbol.Size)
	if v, ok := arg.Value.(*probespec.Symbol); ok && v.HasOffset || o.Symbol.Size == 0 {
		why = "has no known size"
	}
	return sh.errorf(arg.Value.Pos(), "%s needs a type: it %s, and no debug info describes it", arg.Value, why).
		Hint("add one, as in %[1]s:s32, %[1]s:x8[4] or %[1]s:string", arg.Value)
}

// ownSize is the size of a number whose type gives none.
func (sh *shaper) ownSize(o lang.Object) int64 {
	switch {
	case o.Type != nil:
		return sh.SizeOf(o.Type)
	case o.Size > 0:
		return o.Size
	default:
		return sh.WordSize()
	}
}

func (sh *shaper) castNumber(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	kind, size, own := castKinds[t.Kind], int64(t.Bits/8), sh.ownSize(o)
	bounded := o.Size > 0 || o.Type != nil && own > 0 && o.Symbol == nil
	switch {
	case t.Kind == probespec.TypeChar:
		size = 1
	case size == 0 && o.Symbol != nil && o.Type == nil && o.Size == 0:
		return ir.Value{}, sh.needsType(o, arg)
	case size == 0 && !lang.IsScalarSize(own):
		return ir.Value{}, sh.errorf(t.Span, "%s is not a number: its type is %s", arg.Value, o.Type).
			Hint("name a part of it, or give a size, as in :%s32", t)
	case size == 0:
		size = own
	}
	if t.Kind == probespec.TypeBitfield {
		return sh.castBitfield(o, arg, bounded)
	}
	if kind == ir.Float {
		if v, ok := arg.Value.(*probespec.Builtin); ok && v.Name == probespec.BuiltinRetval && !v.Numbered && o.Type == nil && sh.Convention().FloatArgs > 0 {
			return sh.scalar(lang.Number(sh.InVector(0), kind, int(size)), kind, size), nil
		}
		if err := sh.checkFloat(o, arg, bounded); err != nil {
			return ir.Value{}, err
		}
	}
	if bounded && size > own {
		// The bytes past a value are not its own. Its own give the same number.
		if !lang.IsScalarSize(own) {
			return ir.Value{}, sh.errorf(t.Span, "%s has only %d bytes", arg.Value, own)
		}
		if size = own; kind == ir.Signed && o.IsUnsigned() {
			kind = ir.Unsigned
		}
	}
	return sh.scalar(o, kind, size), nil
}

func (sh *shaper) castBitfield(o lang.Object, arg probespec.Arg, bounded bool) (ir.Value, error) {
	t := arg.Type
	size := int64(t.Bits / 8)
	if own := sh.ownSize(o); bounded && size > own {
		if int64(t.Offset+t.Width) > 8*own || !lang.IsScalarSize(own) {
			return ir.Value{}, sh.errorf(t.Span, "%s has only %d bits", arg.Value, 8*own)
		}
		size = own
	}
	v := sh.scalar(o, ir.Unsigned, size)
	if v.X != nil {
		v.X = lang.Field(v.X, int64(t.Offset), int64(t.Width), false)
	}
	return v, nil
}

// checkFloat refuses to show as a float what is surely not one.
func (sh *shaper) checkFloat(o lang.Object, arg probespec.Arg, bounded bool) error {
	t := arg.Type
	if v, ok := arg.Value.(*probespec.Builtin); ok && sh.USDT == nil && o.Type == nil &&
		(v.Name == probespec.BuiltinRetval || v.Name == probespec.BuiltinArg && len(sh.Convention().Args) > 0) {
		return sh.errorf(t.Span, "%s is an integer register; floats are passed in vector registers", v).
			Hint("name the register: the first float is %s:%s", ir.Vector(sh.Arch.Name, 0), t)
	}
	isFloat := o.Format == ir.Float || o.Type != nil && o.Type.Underlying().Kind == debuginfo.Float
	if own, size := sh.ownSize(o), int64(t.Bits/8); bounded && (size > own || isFloat && size != own) {
		return sh.errorf(t.Span, "%s has %d bytes, and an %s has %d", arg.Value, own, t, size)
	}
	return nil
}

func (sh *shaper) castString(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	v, isSymbol := arg.Value.(*probespec.Symbol)
	switch {
	case isSymbol && v.HasOffset:
		bound := int64(0)
		if v.Offset >= 0 && o.Symbol != nil {
			bound = max(int64(o.Symbol.Size)-v.Offset, 0)
		}
		return sh.cstring(o.Place, bound), nil
	case o.Symbol != nil && o.Type == nil:
		if size := int64(o.Symbol.Size); size == 0 || size == sh.WordSize() {
			return ir.Value{}, sh.errorf(arg.Span, "with no debug info, %s could be a pointer to a string or the string itself", arg.Value).
				Hint("for a pointer, write +0(%s):string", arg.Value).Hint("for an array, write %s+0:string", arg.Value)
		}
		return sh.cstring(o.Place, int64(o.Symbol.Size)), nil
	case o.Raw:
		return sh.cstring(o.Place, 0), nil
	case o.Type != nil:
		if text, ok := sh.typedString(o); ok {
			return text, nil
		}
	}
	to, ok := sh.Target(o)
	if !ok || o.Type != nil && sh.SizeOf(o.Type) != sh.WordSize() {
		return ir.Value{}, sh.errorf(arg.Type.Span, "%s is not a string or a pointer: its type is %s", arg.Value, o.Type).
			Hint("to read its bytes as text, write +0(&%s):string", arg.Value)
	}
	if v, ok := arg.Value.(*probespec.Builtin); ok && o.Type == nil && sh.Language == debuginfo.Go && sh.USDT == nil && sh.Scope() == nil {
		sh.note("%[1]s:string reads up to a NUL, which Go's text lacks: write (string)(%[1]s) for a string, or (error)(%[1]s):string for an error", v)
	}
	return sh.cstring(to, 0), nil
}

// typedString reads as text an array, a string or slice of bytes, or a pointer
// to one of the last two.
func (sh *shaper) typedString(o lang.Object) (ir.Value, bool) {
	if text, ok := sh.meantText(o); ok {
		return text, true
	}
	if text, ok := sh.wideString(o); ok {
		return text, true
	}
	t := o.Type.Underlying()
	if t.Kind == debuginfo.Array && t.Elem().Size() == 1 {
		return sh.charArray(o), true
	}
	if o = sh.plainPointer(sh.collection(o)); o.Type.Underlying().Kind == debuginfo.Pointer {
		o = sh.Follow(o)
	}
	if seq := sh.sequence(o); seq != nil && (seq.Text || seq.Elem.Size() == 1) {
		return sh.text(o, seq), true
	}
	return ir.Value{}, false
}

// castArray reads TYPE[N] where the value is or, for a pointer, where it points.
func (sh *shaper) castArray(o lang.Object, arg probespec.Arg) (ir.Value, error) {
	t := arg.Type
	at := func(int64) lang.Place { return o.Place }
	if o.Type != nil {
		if seq := sh.Meaning(o).Sequence; seq != nil {
			at = seq.AtByte
		} else if o.Type.Underlying().Kind == debuginfo.Pointer {
			o = sh.Follow(o)
		}
	} else if _, inMemory := o.Address(1); !o.Raw && (!inMemory || sh.USDT != nil) {
		return ir.Value{}, sh.errorf(t.Span, "an array must be in memory, and %s is a single number", arg.Value).
			Hint("for what it points to, write +0(%s):%s", arg.Value, t)
	}
	size := int64(t.Bits / 8)
	switch {
	case t.Kind == probespec.TypeChar:
		size = 1
	case isStringType(t):
		size = sh.WordSize()
	case size == 0:
		return ir.Value{}, sh.errorf(t.Span, "the elements need a size").Hint("write :%s32[%d], or another size", t.Kind, t.Count)
	}
	list := ir.Value{Kind: ir.List}
	for i := range int64(t.Count) {
		elem := lang.Object{Place: at(i * size).Plus(8 * i * size)}
		var v ir.Value
		if isStringType(t) {
			v = sh.cstring(lang.Pointee(sh.PointerAt(elem.Place)), 0)
		} else if v = sh.scalar(elem, castKinds[t.Kind], size); t.Kind == probespec.TypeBitfield && v.X != nil {
			v.X = lang.Field(v.X, int64(t.Offset), int64(t.Width), false)
		}
		list.Fields = append(list.Fields, ir.Field{Value: v})
	}
	return list, nil
}
