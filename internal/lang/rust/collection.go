package rust

import (
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

var (
	op = ir.Apply
	n  = ir.Const
)

func nth(first, index *ir.Expr, size int64) *ir.Expr {
	return op(ir.OpAdd, first, op(ir.OpMul, index, n(size)))
}

// collection completes a walk whose items are a value's address and a key's.
// These types move their elements about, so an element counts only while the
// collection's own fields, which each change writes, stay as they were.
func (p *probe) collection(c *lang.Container) lang.Contents {
	if p.unknown {
		return lang.Contents{}
	}
	if strings.HasSuffix(p.name, "Set") {
		c.Walk.Items[0], c.Key, c.Elem = c.Walk.Items[1], nil, c.Key
	}
	if addr, ok := p.o.Address(1); ok && !p.o.AtEntry {
		p.WhileUnchanged(c.Walk, addr, p.o.Type.Size())
	}
	return lang.Contents{Container: c}
}

// hashTable is hashbrown's: a byte for each slot, whose top bit is clear if it
// is full, and before those bytes the slots, in reverse.
func hashTable(p *probe) lang.Contents {
	table := p.in(unwrap(p.o, "base", "map"), "table")
	pair, fields := p.argument(table.Type, 0), p.in(table, "table")
	key, value := p.in(at(nil, pair), "__0"), p.in(at(nil, pair), "__1")
	if p.unknown {
		return lang.Contents{}
	}
	control, slot, left := ir.Var(0), ir.Var(1), ir.Var(2)
	first, size := p.number(p.in(fields, "ctrl")), pair.Size()
	isFull := func(control *ir.Expr) *ir.Expr { return op(ir.OpBelow, ir.Load(control, 1), n(0x80)) }
	walk := &ir.Loop{
		Init: []*ir.Expr{first, ir.Offset(first, -size), ir.Offset(p.number(p.in(fields, "bucket_mask")), 1)}, While: left, Yield: isFull(control),
		Items: []*ir.Expr{ir.Offset(slot, value.Bit/8), ir.Offset(slot, key.Bit/8), control}, Valid: isFull(ir.Var(2)),
		Next: []*ir.Expr{ir.Offset(control, 1), ir.Offset(slot, -size), ir.Offset(left, -1)},
	}
	return p.collection(&lang.Container{Walk: walk, Length: p.number(p.in(fields, "items")), Key: key.Type, Elem: value.Type})
}

// bTree goes down before each key of an inner node and after its last, and up
// when a node has no key left.
func bTree(p *probe) lang.Contents {
	tree := unwrap(p.o, "map")
	root := p.in(tree, "root", "Some", "__0")
	leaf := at(nil, p.target(p.in(root, "node")))
	up := p.in(leaf, "parent", "Some", "__0")
	edges := p.in(at(nil, p.target(up)), "edges")
	key, value := p.argument(tree.Type, 0), p.argument(tree.Type, 1)
	node, i, height, descending := ir.Var(0), ir.Var(1), ir.Var(2), ir.Var(3)
	field := func(name string) lang.Object { return p.in(at(node, leaf.Type), name) }
	keys, values, used, place := field("keys"), field("vals"), p.number(field("len")), field("parent_idx")
	if p.unknown {
		return lang.Contents{}
	}
	capacity := keys.Type.Underlying().Len()
	down := op(ir.OpAnd, descending, ir.Not(ir.Not(height)))
	here := ir.And(ir.Not(down), op(ir.OpBelow, i, ir.Check(op(ir.OpBelow, used, n(capacity+1)), used, lang.Changing)))
	step := func(ifDown, ifHere, ifUp *ir.Expr) *ir.Expr { return ir.If(down, ifDown, ir.If(here, ifHere, ifUp)) }
	load := func(addr *ir.Expr) *ir.Expr { return ir.Load(addr, p.Arch.PtrSize) }
	walk := &ir.Loop{
		Init: []*ir.Expr{p.number(p.in(root, "node")), n(0), p.number(p.in(root, "height")), n(1)}, While: node, Yield: here,
		Items: []*ir.Expr{nth(ir.Offset(node, values.Bit/8), i, value.Size()), nth(ir.Offset(node, keys.Bit/8), i, key.Size())},
		Next: []*ir.Expr{
			step(load(nth(ir.Offset(node, edges.Bit/8), i, p.WordSize())), node, load(ir.Offset(node, up.Bit/8))),
			step(n(0), ir.Offset(i, 1), p.read(place.Bits(8*place.Type.Size(), false))),
			step(ir.Offset(height, -1), height, ir.Offset(height, 1)),
			step(n(1), n(1), n(0)),
		},
	}
	return p.collection(&lang.Container{Walk: walk, Length: p.number(p.in(tree, "length")), Key: key, Elem: value})
}

// deque is a ring. Before Rust 1.67 it kept its two ends, and not its length.
func deque(p *probe) lang.Contents {
	buffer, elem := unwrap(p.in(p.o, "buf"), "inner"), p.argument(p.o.Type, 0)
	data, capacity, first := p.number(p.in(buffer, "ptr")), p.number(p.in(buffer, "cap")), p.number(p.in(p.o, "head"))
	var length *ir.Expr
	if tail, old := find(p.o, "tail"); old {
		first, length = p.number(tail), op(ir.OpAnd, op(ir.OpSub, first, p.number(tail)), ir.Offset(capacity, -1))
	} else {
		length = p.number(p.in(p.o, "len"))
	}
	if p.unknown = p.unknown || elem.Size() == 0; p.unknown {
		return lang.Contents{}
	}
	i := ir.Var(0)
	walk := &ir.Loop{
		Init: []*ir.Expr{first, data, capacity}, While: n(1), Next: []*ir.Expr{ir.Offset(i, 1)},
		Items: []*ir.Expr{nth(ir.Var(1), op(ir.OpMod, i, ir.Var(2)), elem.Size())},
	}
	return p.collection(&lang.Container{Walk: walk, Length: ir.Check(ir.Not(op(ir.OpBelow, capacity, length)), length, lang.Changing), Elem: elem})
}
