package cpp

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// nodes is a container that keeps each element in a node of its own. A walk has
// the node as its variable 0, and as 1 the one before it or the end.
type nodes struct {
	*probe
	typ *debuginfo.Type
}

// link reads a node's pointer to another.
func (n nodes) link(names ...string) func(node *ir.Expr) *ir.Expr {
	offset := n.in(at(nil, n.typ), names...).Bit / 8
	return func(node *ir.Expr) *ir.Expr { return ir.Load(ir.Offset(node, offset), n.Arch.PtrSize) }
}

func equal(x, y *ir.Expr) *ir.Expr { return ir.Apply(ir.OpEq, x, y) }

// container completes a walk. Another thread may free a node at any moment, so
// linked, given the walk's two variables, must hold before and after it is read.
func (n nodes) container(walk *ir.Loop, length *ir.Expr, linked func(node, other *ir.Expr) *ir.Expr) lang.Contents {
	elem := n.in(at(nil, n.typ), "_M_storage", "__value_")
	if n.unknown {
		return lang.Contents{}
	}
	if args := elem.Type.TemplateArgs(); strings.HasPrefix(elem.Type.Underlying().Name, "__gnu_cxx::__aligned_") && len(args) > 0 {
		elem.Type = args[0]
	}
	c := &lang.Container{Walk: walk, Length: length, Repeats: strings.Contains(n.template, "multi")}
	key := elem
	if strings.HasSuffix(n.template, "map") {
		if pair, wrapped := n.find(elem, "__cc", "__cc_"); wrapped {
			elem = pair
		}
		key, elem = n.in(elem, "first"), n.in(elem, "second")
		c.Key = key.Type
	}
	if c.Elem = elem.Type; n.unknown {
		return lang.Contents{}
	}
	node, other := ir.Var(0), ir.Var(1)
	sound := ir.Check(linked(node, other), node, lang.Changing)
	// A node that was freed and linked again has another key.
	start := func(key *ir.Expr) *ir.Expr { return ir.Load(key, n.Arch.PtrSize) }
	keyAt := ir.Offset(sound, key.Bit/8)
	walk.Items = []*ir.Expr{ir.Offset(sound, elem.Bit/8), keyAt, node, other, start(keyAt)}
	walk.Valid = ir.And(linked(ir.Var(2), ir.Var(3)), equal(start(ir.Var(1)), ir.Var(4)))
	return lang.Contents{Container: c}
}

// chain walks the nodes that follow head, up to end.
func (n nodes) chain(head lang.Object, end, length *ir.Expr) lang.Contents {
	next, first := n.link("_M_next", "_M_nxt", "__next_"), n.address(head)
	walk := &ir.Loop{
		Init: []*ir.Expr{next(first), first, end}, While: ir.Not(equal(ir.Var(0), ir.Var(2))),
		Next: []*ir.Expr{next(ir.Var(0)), ir.Var(0)},
	}
	return n.container(walk, length, func(node, before *ir.Expr) *ir.Expr { return equal(next(before), node) })
}

func list(p *probe) lang.Contents {
	head := p.member("_M_node", "__end_")
	length := p.number(p.member("_M_size", "__size_alloc_", "__size_"))
	return nodes{p, p.node("_List_node", "__list_node")}.chain(head, p.address(head), length)
}

func forwardList(p *probe) lang.Contents {
	return nodes{p, p.node("_Fwd_list_node", "__forward_list_node")}.chain(p.member("_M_head", "__before_begin_"), ir.Const(0), nil)
}

// hashTable chains all its nodes, whatever their buckets.
func hashTable(p *probe) lang.Contents {
	length := p.number(p.member("_M_element_count", "__p2_", "__size_"))
	return nodes{p, p.node("_Hash_node", "__detail::_Hash_node", "__hash_node")}.chain(p.member("_M_before_begin", "__p1_", "__first_node_"), ir.Const(0), length)
}

// tree walks a red-black tree in order, from its leftmost node up to its header.
func tree(p *probe) lang.Contents {
	const tallest = 128
	n := nodes{p, p.node("_Rb_tree_node", "__tree_node")}
	left, right, parent := n.link("_M_left", "__left_"), n.link("_M_right", "__right_"), n.link("_M_parent", "__parent_")
	header := p.member("_M_header", "__pair1_", "__end_node_")
	first, ok := p.find(p.o, "__begin_node_")
	if !ok {
		first = p.in(header, "_M_left")
	}
	node, end := ir.Var(0), ir.Var(1)
	climb := func(step, item, until *ir.Expr, from ...*ir.Expr) *ir.Expr {
		return (&ir.Loop{Init: from, While: ir.Const(1), Items: []*ir.Expr{item}, Next: []*ir.Expr{step}, Turns: tallest}).Find(until, 0, "")
	}
	below := climb(left(node), node, ir.Not(left(node)), right(node))
	above := climb(parent(node), parent(node), ir.Or(equal(parent(node), end), equal(left(parent(node)), node)), node, end)
	walk := &ir.Loop{
		Init: []*ir.Expr{p.number(first), p.address(header)}, While: ir.Not(equal(node, end)),
		Next: []*ir.Expr{ir.If(right(node), below, above)},
	}
	root := left
	if !ok {
		root = parent
	}
	return n.container(walk, p.number(p.member("_M_node_count", "__pair3_", "__size_")), func(node, end *ir.Expr) *ir.Expr {
		up := parent(node)
		return ir.If(equal(up, end), equal(root(end), node), ir.Or(equal(left(up), node), equal(right(up), node)))
	})
}
