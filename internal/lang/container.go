package lang

import (
	"cmp"
	"fmt"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Causes of a container's element that is not shown.
const (
	NoSuchKey = "no such key"
	// Changing is for a structure that is inconsistent, as while a thread writes it.
	Changing = "it is being changed, or is damaged"
)

// MaxTurns bounds a walk, whose turns include empty slots and steps between nodes.
const MaxTurns = 1 << 14

// Container is a map, a set, or a list whose elements do not lie side by side.
type Container struct {
	// Walk has the address of each element as its item 0 and, in a map, that of
	// its key as item 1. A set has only elements. Its Turns are set for it.
	Walk *ir.Loop
	// Length is how many elements there are. A walk ends after that many, and one
	// that ends sooner is marked. It is nil where only a walk can tell.
	Length *ir.Expr
	// Key is nil but in a map.
	Key, Elem *debuginfo.Type
	// Repeats marks a map that may hold a key twice.
	Repeats bool
	// Shared marks one that may gain an element in one place and lose one in another
	// during a walk. That goes on to its end, where it must have met Length of them.
	// It needs a Yield and a Valid, which a key that is found must pass too.
	Shared bool
	// Cause is set, in place of Walk and Length, if the object cannot be read.
	Cause string
}

// Loop returns the walk, bounded and held to the container's length.
func (c *Container) Loop() *ir.Loop {
	walk := *c.Walk
	if walk.Turns = MaxTurns; c.Length == nil {
		return &walk
	}
	loop, left := walk.Counting(c.Length, -1)
	after := ir.Const(0)
	if c.Shared {
		after = ir.And(walk.While, ir.Check(ir.Not(walk.Yield), ir.Const(1), Changing))
	}
	loop.While = ir.If(left, ir.Check(walk.While, ir.Const(1), Changing), after)
	return loop
}

// WhileUnchanged adds to a walk's Valid that the words of the container's own
// object, size bytes at addr, are as they were when the walk began. A writer moves
// elements before it writes those words, so a change also spoils what was read earlier.
func (f *Frame) WhileUnchanged(walk *ir.Loop, addr *ir.Expr, size int64) {
	digest := func(addr *ir.Expr) *ir.Expr {
		sum := ir.Const(0)
		for at := int64(0); at+f.WordSize() <= size; at += f.WordSize() {
			sum = ir.Apply(ir.OpAdd, ir.Apply(ir.OpMul, sum, ir.Const(1_000_003)), ir.Load(ir.Offset(addr, at), f.Arch.PtrSize))
		}
		return sum
	}
	vars, items := len(walk.Init), len(walk.Items)
	walk.Init = append(walk.Init, addr, digest(addr))
	walk.Items = append(walk.Items, ir.Var(vars), ir.Var(vars+1))
	valid := ir.And(cmp.Or(walk.Valid, ir.Const(1)), ir.Apply(ir.OpEq, digest(ir.Var(items)), ir.Var(items+1)))
	walk.Valid, walk.Whole = ir.Check(valid, ir.Const(1), Changing), true
}

// Len returns the number of elements.
func (c *Container) Len() (n *ir.Expr, cause string) {
	if c.Cause != "" || c.Length != nil {
		return c.Length, c.Cause
	}
	loop, count := c.Loop().Counting(ir.Const(0), 1)
	loop.While, loop.Yield, loop.Items = ir.Const(1), nil, []*ir.Expr{count}
	return loop.Find(ir.Not(c.Walk.While), 0, ""), ""
}

// At returns the place of the element at an index, in the order of the walk.
func (c *Container) At(index *ir.Expr) Place {
	if c.Cause != "" {
		return Pointee(nil, c.Cause)
	}
	loop, left := c.Loop().Counting(index, -1)
	return Pointee(loop.Find(ir.Not(left), 0, ""), "")
}

// LookupText returns the place of the element of a map whose key is a text.
func (f *Frame) LookupText(c *Container, text string) (Place, error) {
	if c.Cause != "" {
		return Pointee(nil, c.Cause), nil
	}
	loop := c.Loop()
	key := f.Referent(Object{Place: Pointee(loop.Items[1], ""), Type: c.Key})
	holds := func(data *ir.Expr, want string) *ir.Expr {
		return ir.Matches(want, func(offset, size int) *ir.Expr { return ir.Load(ir.Offset(data, int64(offset)), size) })
	}
	var match *ir.Expr
	switch t, seq := key.Type.Underlying(), cmp.Or(f.Meaning(key).Sequence, f.Contents(key).Sequence); {
	case seq != nil && seq.Cause == "" && seq.Text:
		unit := 1
		if seq.Elem != nil {
			unit = int(max(seq.Elem.Size(), 1))
		}
		want := ir.Encode(text, unit)
		match = ir.And(ir.Apply(ir.OpEq, seq.Length, ir.Const(int64(len(want)/unit))), holds(seq.Data, want))
	case t.Kind == debuginfo.Pointer && t.Elem().Size() == 1:
		data, _ := f.Word(key.Place)
		match = holds(data, text+"\x00")
	default:
		return Place{}, fmt.Errorf("its keys have the type %s, which is not text", c.Key)
	}
	return c.search(loop, match), nil
}

// LookupInteger returns the place of the element of a map whose key is n.
func (f *Frame) LookupInteger(c *Container, n ir.Integer) (Place, error) {
	t := c.Key.Underlying()
	if !IsInteger(t) || !IsScalarSize(f.SizeOf(t)) {
		return Place{}, fmt.Errorf("its keys have the type %s, which is not an integer", c.Key)
	}
	if c.Cause != "" {
		return Pointee(nil, c.Cause), nil
	}
	var loop *ir.Loop
	loop, n.X = c.Loop().With(n.X)
	key, _ := Pointee(loop.Items[1], "").Bits(8*f.SizeOf(t), t.Signed())
	return c.search(loop, ir.Compare(ir.Integer{X: key, Signed: t.Signed()}, ir.Equal, n)), nil
}

// search returns the place of the first element whose key matches.
func (c *Container) search(loop *ir.Loop, match *ir.Expr) Place {
	if c.Shared {
		match = ir.And(match, ir.Check(loop.Valid.Bind(loop.Items...), ir.Const(1), Changing))
	}
	return Pointee(loop.Find(match, 0, NoSuchKey), "")
}
