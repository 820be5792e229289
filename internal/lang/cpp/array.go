package cpp

import (
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

func (p *probe) sequence(data, length *ir.Expr, elem *debuginfo.Type, isText bool) lang.Contents {
	return lang.Contents{Sequence: &lang.Sequence{Data: data, Length: length, Elem: elem, Text: isText, Owned: true}}
}

// text is libc++'s string. A short one lies in the object, after a byte that has
// its length and, in the lowest bit, a 0. Meaning has libstdc++'s.
func text(p *probe) lang.Contents {
	long, short := p.member("__l"), p.member("__s")
	if !p.has("__l") {
		rep := p.member("__r_", "__rep_")
		p.unknown = false
		long, short = p.in(rep, "__l"), p.in(rep, "__s")
	}
	data, inline := p.in(long, "__data_"), p.in(short, "__data_")
	// The other layout, with the pointer first, has the flag elsewhere.
	if p.unknown = p.unknown || data.Bit != p.o.Bit+16*p.WordSize(); p.unknown {
		return lang.Contents{}
	}
	first := p.read(p.o.Bits(8, false))
	isLong := ir.Apply(ir.OpAnd, first, ir.Const(1))
	length := ir.If(isLong, p.number(p.in(long, "__size_")), ir.Apply(ir.OpShr, first, ir.Const(1)))
	return p.sequence(ir.If(isLong, p.number(data), p.address(inline)), length, p.target(data), true)
}

func textView(p *probe) lang.Contents {
	data := p.member("__data", "__data_")
	return p.sequence(p.number(data), p.number(p.member("__size", "__size_")), p.target(data), true)
}

func (p *probe) between(first, end *ir.Expr, elem *debuginfo.Type) *ir.Expr {
	if p.unknown {
		return ir.Const(0)
	}
	return ir.Apply(ir.OpDiv, ir.Apply(ir.OpSub, end, first), ir.Const(elem.Size()))
}

// vector is libc++'s, or a vector of bits.
func vector(p *probe) lang.Contents {
	if p.has("_M_offset") {
		start, finish := p.member("_M_start"), p.member("_M_finish")
		words := p.number(p.in(start, "_M_p"))
		whole := ir.Apply(ir.OpShl, ir.Apply(ir.OpSub, p.number(p.in(finish, "_M_p")), words), ir.Const(3))
		return bitVector(words, ir.Apply(ir.OpAdd, whole, p.number(p.in(finish, "_M_offset"))))
	}
	first := p.member("__begin_")
	if p.has("__size_") {
		return bitVector(p.number(first), p.number(p.member("__size_")))
	}
	elem := p.target(first)
	return p.sequence(p.number(first), p.between(p.number(first), p.number(p.member("__end_")), elem), elem, false)
}

func bitVector(words, count *ir.Expr) lang.Contents {
	return lang.Contents{Length: count, Show: func(sh lang.DeepShaper) ir.Value {
		loop, data := ir.Stride(ir.Const(0), count, 1, sh.MaxItems()).With(words)
		i := loop.Items[0]
		octet := ir.Load(ir.Apply(ir.OpAdd, data, ir.Apply(ir.OpShr, i, ir.Const(3))), 1)
		loop.Items = []*ir.Expr{ir.Bits(ir.Apply(ir.OpShr, octet, ir.Apply(ir.OpAnd, i, ir.Const(7))), 0, 1, false)}
		return ir.Value{Kind: ir.List, Loop: loop, Bound: sh.MaxItems(), Elem: &ir.Value{Kind: ir.Bool, Size: 1, X: ir.Var(0)}}
	}}
}

func array(p *probe) lang.Contents {
	elems := p.member("_M_elems", "__elems_")
	t := elems.Type.Underlying()
	if p.unknown = p.unknown || t.Kind != debuginfo.Array || strings.HasSuffix(strings.TrimRight(p.o.Type.Underlying().Name, "UL>"), " 0"); p.unknown {
		return lang.Contents{}
	}
	if _, inMemory := elems.Address(t.Size()); !inMemory {
		return lang.Contents{Show: func(sh lang.DeepShaper) ir.Value { return sh.Shape(elems) }}
	}
	return p.sequence(p.address(elems), ir.Const(t.Len()), t.Elem(), false)
}

// span has its length in its type's name, unless that is dynamic.
func span(p *probe) lang.Contents {
	data := p.member("_M_ptr", "__data", "__data_")
	if length, dynamic := p.find(p.o, "_M_extent_value", "__size", "__size_"); dynamic {
		return p.sequence(p.number(data), p.number(length), p.target(data), false)
	}
	name := strings.TrimRight(p.o.Type.Underlying().Name, "UL>")
	length, err := strconv.ParseInt(name[strings.LastIndexByte(name, ' ')+1:], 10, 64)
	p.unknown = p.unknown || err != nil
	return p.sequence(p.number(data), ir.Const(length), p.target(data), false)
}

// deque is an array of pointers to blocks of one size, and its first element is
// some way into those.
func deque(p *probe) lang.Contents {
	var blocks, skipped, length *ir.Expr
	var elem *debuginfo.Type
	var perBlock int64
	if p.has("_M_start") {
		start, finish := p.member("_M_start"), p.member("_M_finish")
		if elem = p.target(p.in(start, "_M_cur")); p.unknown {
			return lang.Contents{}
		}
		upTo := func(iterator lang.Object, member string) *ir.Expr {
			return p.between(p.number(p.in(iterator, "_M_first")), p.number(p.in(iterator, member)), elem)
		}
		perBlock, skipped = max(512/elem.Size(), 1), upTo(start, "_M_cur")
		// A program may choose another size, which the iterators then show.
		blocks = ir.Check(ir.Apply(ir.OpEq, upTo(start, "_M_last"), ir.Const(perBlock)), p.number(p.in(start, "_M_node")), lang.Changing)
		whole := ir.Apply(ir.OpDiv, ir.Apply(ir.OpSub, p.number(p.in(finish, "_M_node")), blocks), ir.Const(p.WordSize()))
		length = ir.Apply(ir.OpSub, ir.Apply(ir.OpAdd, ir.Apply(ir.OpMul, whole, ir.Const(perBlock)), upTo(finish, "_M_cur")), skipped)
	} else {
		first := p.in(p.member("__map_"), "__begin_")
		if elem = p.target(at(nil, p.target(first))); p.unknown {
			return lang.Contents{}
		}
		perBlock = max(4096/elem.Size(), 16)
		blocks, skipped, length = p.number(first), p.number(p.member("__start_")), p.number(p.member("__size_"))
	}
	i, op := ir.Var(0), ir.Apply
	block := ir.Load(op(ir.OpAdd, ir.Var(1), op(ir.OpMul, op(ir.OpUDiv, i, ir.Const(perBlock)), ir.Const(p.WordSize()))), p.Arch.PtrSize)
	walk := &ir.Loop{
		Init: []*ir.Expr{skipped, blocks}, While: ir.Const(1), Next: []*ir.Expr{ir.Offset(i, 1)},
		Items: []*ir.Expr{op(ir.OpAdd, block, op(ir.OpMul, op(ir.OpMod, i, ir.Const(perBlock)), ir.Const(elem.Size())))},
	}
	// An element that was popped meanwhile may have been freed.
	if ends, ok := p.o.Address(1); ok && !p.o.AtEntry {
		p.WhileUnchanged(walk, ends, p.o.Type.Size())
	}
	return lang.Contents{Container: &lang.Container{Walk: walk, Length: length, Elem: elem}}
}
