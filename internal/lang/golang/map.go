package golang

import (
	"math/bits"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// Both layouts of a map keep its entries in groups of eight slots. A group starts
// with a byte for each, which says whether it is full.
const (
	groupSlots = 8
	highBits   = -0x7f7f7f7f7f7f7f80 // 0x80 in each byte
	// maxInSlot is the largest key or element that a slot holds, and not a pointer to it.
	maxInSlot = 128
)

// mapLayout is what differs between buckets and Swiss tables.
type mapLayout interface {
	// groups returns how to go from group to group of the map at header, which may be 0.
	groups(header *ir.Expr) groupWalk
	// full sets the high bit of just those control bytes whose slot has an entry.
	full(control *ir.Expr) *ir.Expr
	// writing tests whether a goroutine is in the middle of changing the map.
	writing(header *ir.Expr) *ir.Expr
}

// groupWalk is the part of a map's loop that moves on when a group has no more entries.
type groupWalk struct {
	// init starts the layout's own variables, which follow varAhead. The last is the header.
	init []*ir.Expr
	// next gives varAhead, and then the leading ones of those, their next values.
	next []*ir.Expr
}

// The variables that both walks have. varMask has a bit for each full slot that is still
// to come in the group at varGroup. varAhead is the next group, 0 at the end, or an odd
// number between groups. It is found a turn early, so that no pointer is loaded twice
// with another thread's change between.
var varMask, varGroup, varAhead = ir.Var(0), ir.Var(1), ir.Var(2)

// noGroup is an odd number for varAhead.
const noGroup = 1

var (
	between     = ir.Apply(ir.OpAnd, varAhead, ir.Const(1))
	groupIsNext = ir.And(ir.Not(between), varAhead)
)

// column is where a group keeps its keys, or its elements.
type column struct {
	*debuginfo.Type
	first, stride int64
}

// mapContents recognises a map by its group's members. kinded is the type that has its GoKind.
func mapContents(f *lang.Frame, o lang.Object, kinded *debuginfo.Type) lang.Contents {
	key, elem, ok := kinded.GoMap()
	if !ok {
		return address(f, o)
	}
	layout, keys, elems := recogniseGroup(f, groupOf(f, kinded))
	fits := func(c column, t *debuginfo.Type) bool {
		size := f.SizeOf(t)
		return f.SizeOf(c.Type) == size && size <= maxInSlot || size > maxInSlot && c.Underlying().Kind == debuginfo.Pointer
	}
	if layout == nil || !fits(keys, key) || !fits(elems, elem) {
		return address(f, o)
	}
	keys.Type, elems.Type = key, elem
	c := &lang.Container{Key: key, Elem: elem, Shared: true}
	var header *ir.Expr
	if header, c.Cause = pointerAt(f, o.Place); c.Cause == "" {
		count := wordAt(f, header, 0)
		possible := ir.Apply(ir.OpBelow, count, ir.Const(1<<min(8*f.WordSize()-1, 40)))
		c.Length = ir.If(header, ir.Check(possible, count, lang.Changing), ir.Const(0))
		c.Walk = walkMap(f, layout, header, keys, elems)
	}
	if c.Cause != "" || o.X == tableHeader {
		return lang.Contents{Container: c}
	}
	// The walk is long, so all maps of a type share one, in the table of types. A
	// reference to 0 would be null, and a nil map is empty.
	return lang.Contents{Container: c, Show: func(sh lang.DeepShaper) ir.Value {
		return sh.Refer(lang.TypeKey{Type: kinded, Use: "go map"}, ir.If(header, header, ir.Const(1)), header, 0, func(sh lang.DeepShaper) ir.Value {
			return sh.Shape(lang.Object{Place: lang.Place{Location: lang.ValueOf(tableHeader)}, Type: kinded})
		})
	}}
}

// tableHeader is the map that an entry of the table of types is about.
var tableHeader = ir.Var(1)

// groupOf returns the type of a map's groups, or nil.
func groupOf(f *lang.Frame, t *debuginfo.Type) *debuginfo.Type {
	if t.Underlying().Elem().Kind == debuginfo.Void {
		if types, err := f.GoTypes(); err == nil {
			if d, ok := types.Of(t); ok {
				return d.Group().Type()
			}
		}
		return nil
	}
	behind := func(t *debuginfo.Type) *debuginfo.Type {
		for i := 0; t.Underlying().Kind == debuginfo.Pointer && i < lang.MaxNesting; i++ {
			t = t.Underlying().Elem()
		}
		return t
	}
	for _, name := range []string{"buckets", "dirPtr", "groups", "data"} {
		members := behind(t).Members()
		if i := slices.IndexFunc(members, func(m debuginfo.Member) bool { return m.Name == name }); i >= 0 {
			t = members[i].Type
		}
	}
	return behind(t)
}

// recogniseGroup returns a nil layout for a group of neither sort.
func recogniseGroup(f *lang.Frame, group *debuginfo.Type) (layout mapLayout, keys, elems column) {
	if group == nil {
		return nil, keys, elems
	}
	m := group.Members()
	slots := func(i int) (column, bool) {
		t := m[i].Type.Underlying()
		return column{t.Elem(), m[i].BitOffset / 8, f.SizeOf(t.Elem())}, t.Len() == groupSlots
	}
	switch {
	case len(m) == 4 && m[3].Name == "overflow" && m[0].Type.Size() == groupSlots:
		keys, okKeys := slots(1)
		if elems, ok := slots(2); ok && okKeys {
			return buckets{f, group.Size()}, keys, elems
		}
	case len(m) == 2 && m[0].Name == "ctrl" && m[0].Type.Size() == groupSlots:
		if slot, ok := slots(1); ok && len(slot.Members()) == 2 {
			part := func(m debuginfo.Member) column { return column{m.Type, slot.first + m.BitOffset/8, slot.stride} }
			return swiss{f, group.Size()}, part(slot.Members()[0]), part(slot.Members()[1])
		}
	}
	return nil, keys, elems
}

// walkMap returns a loop with a turn for each entry, and about one for each group.
func walkMap(f *lang.Frame, layout mapLayout, header *ir.Expr, keys, elems column) *ir.Loop {
	op, n := ir.Apply, ir.Const
	groups := layout.groups(header)
	arrived := ir.If(groupIsNext, op(ir.OpAnd, layout.full(ir.Load(varAhead, groupSlots)), n(highBits)), n(0))
	start := ir.If(header, n(noGroup), n(0))
	loop := &ir.Loop{
		Init: append([]*ir.Expr{n(0), start, n(noGroup)}, groups.init...), While: varGroup, Yield: varMask,
		Next: []*ir.Expr{ir.If(varMask, op(ir.OpAnd, varMask, ir.Offset(varMask, -1)), arrived)},
	}
	for i, next := range append([]*ir.Expr{varAhead}, groups.next...) {
		loop.Next = append(loop.Next, ir.If(varMask, ir.Var(i+1), next))
	}

	// The multiplication moves the number of the lowest bit's byte to the top.
	lowest := op(ir.OpAnd, varMask, op(ir.OpSub, n(0), varMask))
	index := op(ir.OpShr, op(ir.OpMul, op(ir.OpShr, lowest, n(7)), n(0x0001020304050607)), n(56))
	item := func(x *ir.Expr) *ir.Expr {
		loop.Items = append(loop.Items, x)
		return ir.Var(len(loop.Items) - 1)
	}
	slot := func(c column) *ir.Expr {
		return ir.Offset(op(ir.OpAdd, varGroup, op(ir.OpMul, index, n(c.stride))), c.first)
	}
	columns := []column{elems, keys}
	for _, c := range columns {
		if addr := slot(c); f.SizeOf(c.Type) > maxInSlot {
			item(wordAt(f, addr, 0))
		} else {
			item(addr)
		}
	}

	// An entry counts only if, once it is read, its slot is still full and holds the same.
	control := ir.Load(item(varGroup), groupSlots)
	tests := []*ir.Expr{ir.Not(layout.writing(item(ir.Var(len(loop.Init) - 1)))), op(ir.OpAnd, layout.full(control), item(lowest))}
	for i, c := range columns {
		switch size := f.SizeOf(c.Type); {
		case size > maxInSlot:
			tests = append(tests, op(ir.OpEq, wordAt(f, item(slot(c)), 0), ir.Var(i)))
		case size > f.WordSize() || size > 0 && i == 1: // an element of one word cannot be torn
			at, width := int64(0), 1<<(bits.Len64(uint64(min(size, 8)))-1)
			if isInterface(c.Underlying()) {
				at = size - int64(width)
			}
			before := item(ir.Load(ir.Offset(slot(c), at), width))
			tests = append(tests, op(ir.OpEq, ir.Load(ir.Offset(ir.Var(i), at), width), before))
		}
	}
	loop.Valid = ir.And(tests...)
	return loop
}
