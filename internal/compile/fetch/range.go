package fetch

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// The causes of an element or a range that is not there.
const (
	outOfRange     = "out of range"
	negativeLength = "negative length"
	mayBeInt       = "a length of 2^31 or more: if it is an int, cast it with (s32)"
)

// row is elements that lie side by side in memory.
type row struct {
	// length is nil if it is not known.
	first, length *ir.Expr
	// elem is nil for bytes that have no type.
	elem *debuginfo.Type
	size int64
	text bool
}

// rowOf takes a pointer, an array, a slice or a string for its elements.
func (f *frame) rowOf(o lang.Object, x probespec.Value) (r row, err error) {
	var cause string
	switch {
	case o.Fixed != nil && (o.Fixed.Kind == ir.String || o.Fixed.Kind == ir.CString) && o.Fixed.Unit == 0:
		return row{first: o.Fixed.X, length: o.Fixed.InMemory().Len, size: 1, text: true}, nil
	case o.Fixed != nil:
		return r, f.errorf(x.Pos(), "%s cannot be indexed", x)
	case o.Type == nil && o.Symbol != nil:
		return r, f.errorf(x.Pos(), "with no debug info, %s could be a pointer or the array itself", x).
			Hint("write ((char *)%[1]s) for a pointer, or (&%[1]s) for an array", x)
	case o.Type == nil:
		r.size, r.text = 1, true
		r.first, cause = f.leadsTo(o)
	default:
		if r, cause, err = f.typedRow(o, x); err != nil {
			return r, err
		}
	}
	if cause != "" {
		return r, f.unreadable(x, o, cause)
	}
	return r, nil
}

func (f *frame) typedRow(o lang.Object, x probespec.Value) (r row, cause string, err error) {
	o = f.collection(o)
	t, meaning := o.Type.Underlying(), f.Meaning(o)
	switch seq := f.sequence(o); {
	case seq != nil:
		r, cause = row{first: seq.Data, length: seq.Length, elem: seq.Elem, text: seq.Text}, seq.Cause
		f.intoOwned = f.intoOwned || seq.Owned && o.AtEntry
	case meaning.NoElements != "" || meaning.NoTarget != "":
		return r, "", f.errorf(x.Pos(), "%s cannot be indexed: %s", x, cmp.Or(meaning.NoElements, meaning.NoTarget))
	case t.Kind == debuginfo.Array:
		// In C, an array of one may be the old way to say "flexible".
		if n := t.Len(); n > 1 || n >= 0 && f.Of(t.Language).FollowsPointers() {
			r.length = ir.Const(n)
		}
		f.intoOwned = f.intoOwned || o.AtEntry
		fallthrough
	case t.Kind == debuginfo.Pointer:
		r.elem = t.Elem()
		r.first, cause = f.leadsTo(o)
	default:
		return r, "", f.noElements(o, x)
	}
	if r.elem == nil || r.elem.Underlying().Kind == debuginfo.Void {
		r.elem, r.size, r.text = nil, 1, true
	} else if r.size, r.text = f.SizeOf(r.elem), r.text || isChar(r.elem); r.size < 0 {
		return r, "", f.errorf(x.Pos(), "%s has the type %s, so the size of what it holds is unknown", x, o.Type).
			Hint("for its bytes, cast it, as in ((u8 *)%s)", x)
	}
	return r, cause, nil
}

func (f *frame) sequence(o lang.Object) *lang.Sequence {
	if seq := f.Meaning(o).Sequence; seq != nil {
		return seq
	}
	return f.Contents(o).Sequence
}

func (r row) at(index *ir.Expr) *ir.Expr {
	if r.size != 1 {
		index = ir.Apply(ir.OpMul, index, ir.Const(r.size))
	}
	return ir.Apply(ir.OpAdd, r.first, index)
}

// element evaluates X[key], for any key.
func (f *frame) element(v, key probespec.Value) (lang.Object, error) {
	x := operand(v)
	o, err := f.subject(x)
	if err != nil {
		return o, err
	}
	return f.elementOf(o, x, key)
}

func (f *frame) elementOf(o lang.Object, x, key probespec.Value) (lang.Object, error) {
	if o.Type != nil {
		held := f.collection(o)
		if contents := f.Contents(held); contents.Container != nil {
			f.intoOwned = f.intoOwned || contents.Owned && held.AtEntry
			place, err := f.lookUp(contents.Container, x, key)
			return o.As(place, contents.Container.Elem), err
		}
	}
	r, err := f.rowOf(o, x)
	if err != nil {
		return o, err
	}
	if r.elem == nil && r.length == nil {
		return o, f.errorf(x.Pos(), "nothing says what %s points to, so it has no elements", x).Hint("cast it, as in ((int *)%s)[%s]", x, key)
	}
	index, err := f.integer(key, "an index")
	if err != nil {
		return o, err
	}
	i := index.Number().X
	addr := r.at(i)
	if r.length != nil {
		addr = ir.Check(ir.Apply(ir.OpBelow, i, r.length), addr, outOfRange)
	}
	if r.elem == nil {
		return lang.Number(lang.MemoryAt(addr), ir.Unsigned, 1), nil
	}
	return o.As(lang.Pointee(addr, ""), r.elem), nil
}

// lookUp finds a map's element by its key, and any other container's by its position.
func (f *frame) lookUp(c *lang.Container, x, key probespec.Value) (place lang.Place, err error) {
	literal, _ := key.(*probespec.Literal)
	switch isText := literal != nil && literal.Kind == probespec.OperandString; {
	case c.Key == nil:
		n, err := f.integer(key, "an index")
		if err != nil {
			return place, err
		}
		return c.At(n.Number().X), nil
	case isText && !f.isCharacter(literal, c.Key):
		place, err = f.LookupText(c, literal.Text)
	case literal == nil && !lang.IsInteger(c.Key.Underlying()):
		return place, f.errorf(key.Pos(), "%s cannot be searched by a variable: its keys have the type %s, which is not an integer", x, c.Key).
			Hint(`a key of text goes in quotes, as in %s["abc"]`, x)
	default:
		n, fault := f.integerKey(key, c.Key)
		if fault != nil {
			return place, fault
		}
		place, err = f.LookupInteger(c, n)
	}
	if err != nil {
		return place, f.errorf(key.Pos(), "%s cannot be searched: %v", x, err).Hint("print it whole, with --depth 0")
	}
	return place, nil
}

// isCharacter reports whether text is such as 'a', in a map whose keys are numbers.
func (f *frame) isCharacter(text *probespec.Literal, key *debuginfo.Type) bool {
	t := key.Underlying()
	return strings.HasPrefix(f.spec.Text[text.Start:], "'") && utf8.RuneCountInString(text.Text) == 1 && lang.IsInteger(t) && t.Kind != debuginfo.Pointer
}

// integerKey evaluates a key of type t: a number, a character or a constant of t.
func (f *frame) integerKey(key probespec.Value, t *debuginfo.Type) (ir.Integer, error) {
	switch key := key.(type) {
	case *probespec.Literal:
		if key.Kind == probespec.OperandString {
			r, _ := utf8.DecodeRuneInString(key.Text)
			return ir.Integer{X: ir.Const(int64(r))}, nil
		}
		// A constant index has only 64 bits, so the key's type says whether the top one is a sign.
		if key.Kind == probespec.OperandInt && f.SizeOf(t) == 8 {
			return ir.Integer{X: ir.Const(int64(key.Int)), Signed: t.Underlying().Signed()}, nil
		}
	case *probespec.Variable:
		if _, err := f.eval(key, true); err != nil {
			if n, ok := check.Constant(new(f.newShaper().Shape(lang.Subject(t))), key.String()); ok {
				return n.Number(), nil
			}
		}
	}
	n, err := f.integer(key, "a key that is not in quotes")
	if err != nil {
		return ir.Integer{}, err
	}
	return n.Number(), nil
}

// subrange evaluates X[Low:High].
func (f *frame) subrange(v *probespec.Slice) (lang.Object, error) {
	o, err := f.subject(v.X)
	if err != nil {
		return o, err
	}
	r, err := f.rowOf(o, v.X)
	if err != nil {
		return o, err
	}
	low, err := f.bound(v.Low, ir.Const(0))
	if err != nil {
		return o, err
	}
	high, err := f.bound(v.High, r.length)
	if err != nil {
		return o, err
	} else if high == nil {
		return o, f.errorf(v.Span, "the length of %s is not known, so the range needs an end", v.X).Hint("write %s[:16], or with a value for 16", v.X)
	}
	length := ir.Apply(ir.OpSub, high, low)
	length = ir.Check(ir.Apply(ir.OpLess, ir.Const(-1), length), length, negativeLength)
	if r.length != nil {
		within := ir.And(ir.Apply(ir.OpLess, ir.Const(-1), low), ir.Not(ir.Apply(ir.OpLess, r.length, high)))
		length = ir.Check(within, length, outOfRange)
	}
	if r.text {
		text := ir.Value{Kind: ir.String, X: r.at(low), Len: length}
		if r.size > 1 {
			text.Unit = int(r.size)
		}
		return lang.Object{Fixed: &text}, nil
	}
	sh := f.newShaper()
	defer func() { sh.reach(sh.edges, 0) }()
	sh.level++
	return lang.Object{Fixed: new(ir.Array(r.at(low), length, int(r.size), sh.MaxItems(), sh.Shape(lang.Subject(r.elem))))}, nil
}

// bound evaluates an end of a range.
func (f *frame) bound(v probespec.Value, otherwise *ir.Expr) (*ir.Expr, error) {
	if v == nil {
		return otherwise, nil
	}
	n, err := f.integer(v, "a range")
	if err != nil {
		return nil, err
	}
	x := n.Number().X
	if n.Untyped {
		x = ir.Check(ir.Apply(ir.OpBelow, x, ir.Const(1<<31)), x, mayBeInt)
	}
	return x, nil
}

// length evaluates len(X).
func (f *frame) length(v *probespec.Call) (lang.Object, error) {
	o, err := f.eval(v.X, true)
	if err != nil {
		return o, err
	}
	n, cause := f.lengthOf(f.Referent(o))
	if cause != "" {
		return o, f.unreadable(v.X, o, cause)
	}
	if n == nil {
		text, err := f.operandOf(o, v.X, check.AsShown)
		if err != nil {
			return o, err
		}
		switch value := text.Value; {
		case value.Kind == ir.String || value.Kind == ir.CString:
			n = value.InMemory().Len
		case value.Kind == ir.List && value.Len != nil:
			n = value.Len
		case value.Kind == ir.Label:
			n = ir.Const(int64(len(value.Text)))
		case value.Kind == ir.Hex && check.IsWide(value):
			return o, f.errorf(v.X.Pos(), "%s points to wide text, which keeps no length", v.X).Hint("to print the text, write %s:string", v.X)
		case value.Kind == ir.Hex:
			return o, f.errorf(v.X.Pos(), "%s is an address, which has no length", v.X).Hint("if it points to text, write len((char *)%s)", v.X)
		default:
			return o, f.errorf(v.X.Pos(), "len needs a string, an array, a slice or a container, and %s is none of these", v.X)
		}
	}
	return lang.Number(lang.ValueOf(n), ir.Signed, 8), nil
}

// lengthOf returns the length that a type keeps, or nil. That of C's text is not kept.
func (f *frame) lengthOf(o lang.Object) (n *ir.Expr, cause string) {
	if o.Type == nil {
		return nil, ""
	}
	o = f.collection(o)
	t, contents := o.Type.Underlying(), f.Contents(o)
	switch seq := f.sequence(o); {
	case contents.Container != nil:
		f.intoOwned = f.intoOwned || contents.Owned && o.AtEntry
		return contents.Container.Len()
	case contents.Length != nil:
		return contents.Length, ""
	case seq != nil:
		return seq.Length, seq.Cause
	case t.Kind == debuginfo.Array && !isText(t) && t.Len() >= 0:
		return ir.Const(t.Len()), ""
	default:
		return nil, ""
	}
}
