package bpfgen_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/goprobe/goprobe/internal/ir"
)

// The heap that random values are read from, with no page before it or after.
const (
	heapAt   = 0x20000000
	heapSize = 2 << 12
)

// generator makes random memory, and random well-typed IR to read it with.
type generator struct {
	*rand.Rand
	// leaves are what the current scope may start from.
	leaves []*ir.Expr
	// made is kept so that expressions recur, and are shared.
	made         []*ir.Expr
	types, texts []*ir.Type
}

func pick[T any](g *generator, among ...T) T { return among[g.IntN(len(among))] }

// word is mostly a pointer into the heap, so that chains and cycles abound.
func (g *generator) word() uint64 {
	switch g.IntN(12) {
	case 0:
		return uint64(g.IntN(12))
	case 1:
		return g.Uint64()
	case 2:
		return pick[uint64](g, 0, 1<<63, ^uint64(0), heapAt+heapSize-3, 0x7ff8<<48)
	default:
		return heapAt + 8*uint64(g.IntN(pick(g, 4, heapSize/8)))
	}
}

func (g *generator) heap() []byte {
	var heap []byte
	for len(heap) < heapSize {
		heap = binary.LittleEndian.AppendUint64(heap, g.word())
	}
	for range 40 {
		text := heap[8*g.IntN(heapSize/8):]
		for i := range min(g.IntN(48), len(text)) {
			text[i] = pick[byte](g, 'a', 'b')
		}
	}
	return heap
}

func (g *generator) size() int { return pick(g, 1, 2, 4, 8) }

// closed runs build in a scope that has only n variables.
func (g *generator) closed(n int, build func()) {
	leaves, made := g.leaves, g.made
	g.leaves, g.made = nil, nil
	for i := range n {
		g.leaves = append(g.leaves, ir.Var(i))
	}
	build()
	g.leaves, g.made = leaves, made
}

func (g *generator) pointer(depth int) *ir.Expr {
	if depth <= 0 || g.IntN(3) == 0 {
		return pick(g, g.leaves...)
	}
	return ir.Load(ir.Offset(g.pointer(depth-1), 8*g.Int64N(3)), 8)
}

func (g *generator) small(depth int) *ir.Expr {
	return ir.Apply(ir.OpMod, g.number(depth), ir.Const(pick[int64](g, 3, 7, 41)))
}

func (g *generator) number(depth int) *ir.Expr {
	var x *ir.Expr
	switch n := g.IntN(16); {
	case n < 2 && len(g.made) > 0:
		return pick(g, g.made...)
	case n < 4:
		return ir.Const(int64(g.word()))
	case n < 6 || depth <= 0:
		return g.pointer(2)
	case n < 8:
		x = ir.Load(ir.Offset(g.pointer(depth), g.Int64N(9)), g.size())
	case n < 9:
		x = ir.If(g.small(depth-1), g.number(depth-1), g.number(depth-1))
	case n < 10:
		x = ir.Check(g.small(depth-1), g.number(depth-1), pick(g, "", "one cause", "another"))
	case n < 11:
		x = g.find(depth - 1)
	default:
		op := pick(g, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv, ir.OpRem, ir.OpUDiv, ir.OpMod, ir.OpAnd, ir.OpOr, ir.OpXor,
			ir.OpShl, ir.OpShr, ir.OpSar, ir.OpEq, ir.OpLess, ir.OpBelow)
		x = ir.Apply(op, g.number(depth-1), g.number(depth-1))
	}
	g.made = append(g.made, x)
	return x
}

func (g *generator) loop(depth int) *ir.Loop {
	loop := &ir.Loop{Init: []*ir.Expr{g.pointer(depth), g.pointer(depth), g.small(depth)}, Turns: g.IntN(12), Whole: g.IntN(3) == 0}
	g.closed(2, func() {
		loop.While = pick(g, ir.Var(2), ir.Var(0), g.small(1))
		loop.Yield = pick(g, nil, g.small(depth))
		loop.Items = []*ir.Expr{g.pointer(1), g.number(depth)}
		loop.Valid = pick(g, nil, nil, g.small(1))
		loop.Next = []*ir.Expr{g.pointer(1), g.pointer(1), ir.Offset(ir.Var(2), -1)}
	})
	return loop
}

func (g *generator) find(depth int) *ir.Expr {
	var match *ir.Expr
	g.closed(2, func() { match = ir.Not(g.small(0)) })
	return g.loop(depth).Find(match, g.IntN(2), "no such key")
}

func (g *generator) fields(n, depth int) []ir.Field {
	fields := make([]ir.Field, n)
	for i := range fields {
		fields[i] = ir.Field{Name: fmt.Sprint("f", i), Value: g.value(depth)}
	}
	return fields
}

func (g *generator) value(depth int) ir.Value {
	kinds := 12
	if depth <= 0 {
		kinds = 6
	}
	switch g.IntN(kinds+1) - 1 {
	case -1:
		return ir.Value{Kind: ir.Join, X: g.pointer(1), Len: g.pointer(1), Type: pick(g, g.texts...)}
	case 0, 1:
		return ir.Value{Kind: pick(g, ir.Signed, ir.Unsigned, ir.Hex), Size: g.size(), X: g.number(3)}
	case 2:
		return ir.Value{Kind: ir.CString, X: g.pointer(2), Bound: pick(g, 0, 0, 3, maxString, 99), Unit: pick(g, 0, 0, 0, 2, 4)}
	case 3:
		return ir.Value{Kind: ir.String, X: g.pointer(2), Len: pick(g, g.small(1), g.number(0)), Unit: pick(g, 0, 0, 0, 2)}
	case 4, 5:
		return ir.Value{Kind: ir.Ref, X: g.pointer(1), Len: pick(g, nil, g.pointer(1)), Type: pick(g, g.types...), Bound: g.IntN(5), Free: g.IntN(6) == 0}
	case 6, 7:
		return ir.Value{Kind: ir.Struct, Fields: g.fields(1+g.IntN(10), depth-2)}
	case 8:
		choice := ir.Value{Kind: ir.Choice, Size: g.size(), X: g.small(1), Fields: g.fields(1+g.IntN(6), depth-1)}
		for i := range len(choice.Fields) - g.IntN(2) {
			choice.Fields[i].Match = []uint64{uint64(i), uint64(g.IntN(41))}
		}
		return choice
	case 9:
		return ir.Value{Kind: ir.List, Len: pick(g, nil, g.small(1)), Fields: g.fields(3, depth-1)}
	case 10:
		var elem ir.Value
		g.closed(1, func() { elem = g.value(depth - 1) })
		return ir.Array(g.pointer(2), pick(g, nil, g.small(1)), 8*g.IntN(3), 1+g.IntN(8), elem)
	default:
		list := ir.Value{Kind: ir.List, Loop: g.loop(1), Bound: g.IntN(8)}
		g.closed(2, func() { list.Elem = new(g.value(depth - 1)) })
		return list
	}
}

// recursiveTypes makes types that lead to each other and to themselves.
func (g *generator) recursiveTypes(n int) {
	for range n {
		g.types, g.texts = append(g.types, &ir.Type{}), append(g.texts, &ir.Type{})
	}
	for i := range n {
		g.closed(2, func() {
			g.types[i].Value = ir.Value{Kind: ir.Struct, Fields: g.fields(3, 1)}
			g.texts[i].Value = ir.Concat(g.part(2), g.part(2))
		})
	}
}

// part is a part of a joined string.
func (g *generator) part(depth int) ir.Value {
	switch n := g.IntN(5 + 4*min(depth, 1)); n {
	case 0, 1:
		return ir.Literal(pick(g, "a", ": ", "more than one word"))
	case 2:
		return ir.Value{Kind: pick(g, ir.Signed, ir.Unsigned), Size: g.size(), X: g.number(1)}
	case 3:
		return pick(g, ir.Value{Kind: ir.CString, X: g.pointer(1)}, ir.Value{Kind: ir.String, X: g.pointer(1), Len: g.small(0)})
	case 4:
		return ir.When(g.small(0), ir.Literal("b"), ir.Value{Kind: ir.Unavailable, Text: "no text", Fields: ir.Concat(ir.Literal("c")).Fields[:g.IntN(2)]})
	case 5:
		var elem ir.Value
		g.closed(1, func() { elem = g.part(0) })
		return ir.Array(g.pointer(1), g.small(0), 8, 3, elem)
	case 6:
		return ir.When(g.small(1), g.part(depth-1), g.part(depth-1))
	default:
		return ir.When(g.small(0), ir.Literal("a"), ir.Value{Kind: ir.Ref, Free: true, X: g.pointer(2), Len: g.pointer(1), Type: pick(g, g.texts...)})
	}
}

// filter tests random parts of the arguments.
func (g *generator) filter(args []ir.Arg, depth int) *ir.Expr {
	if depth > 0 {
		a, b := g.filter(args, depth-1), g.filter(args, depth-1)
		return pick(g, ir.And(a, b), ir.Or(a, b), ir.Or(ir.Not(a), b))
	}
	path := []int{g.IntN(len(args))}
	v := ir.Resolve(args, path)
	for ; v.Parts() > 0; v = ir.Resolve(args, path) {
		path = append(path, g.IntN(v.Parts()))
	}
	kept, text := ir.Kept{Path: path, Unit: v.Unit}, pick(g, "", "a", "ab", "bab", "abba")
	relation := pick(g, ir.Equal, ir.NotEqual, ir.Less, ir.LessEqual, ir.Greater, ir.GreaterEqual)
	switch {
	case v.IsString():
		return ir.Try(pick(g, kept.Equals, kept.HasPrefix, kept.HasSuffix, kept.Contains)(text))
	case v.IsScalar():
		return ir.Try(ir.Compare(ir.Integer{X: kept.Number(), Signed: v.Kind == ir.Signed}, relation, ir.Integer{X: ir.Const(int64(g.word())), Signed: g.IntN(2) == 0}))
	default:
		return ir.Truth(g.IntN(2) == 0)
	}
}
