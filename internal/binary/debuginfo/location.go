package debuginfo

import (
	"debug/dwarf"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
	"github.com/goprobe/goprobe/internal/ir"
)

// LocationKind says how a Location gives a value.
type LocationKind uint8

// The kinds of Location.
const (
	// Unavailable cannot be read; Cause says why.
	Unavailable LocationKind = iota
	// Memory is at the address X. A global's X is a plain ir.OpAddr.
	Memory
	// Value is the low bytes of X: a register, a constant or a computation.
	Value
	// Pieces is the concatenation of Pieces, lowest first. They may cover
	// less than the type, and then the rest is optimised out.
	Pieces
	// ThreadLocal is at Offset in the binary's block of thread-local storage.
	ThreadLocal
)

// Causes of a Location being Unavailable, besides ir.OptimizedOut.
const (
	// InPrologue is for a variable whose place the prologue has not yet
	// filled. At a function's Entry, the calling convention still finds it.
	InPrologue = "not stored yet: the function's prologue has not run"
	// NotDeclared is for a local whose place holds only leftovers so far.
	NotDeclared = "not initialized yet: its declaration has not run"
)

// Location is where a value is at one instruction.
type Location struct {
	Kind   LocationKind
	X      *ir.Expr
	Pieces []Piece
	Offset uint64
	// Cause is ir.OptimizedOut, InPrologue, NotDeclared, or another phrase.
	Cause string
	// Target is where the object is that an Unavailable pointer would point
	// to, if the compiler kept the object but not its address.
	Target *Location
}

// Piece is Bits bits of a value. Its Location is Memory, Value or Unavailable.
type Piece struct {
	Bits int64
	Location
}

func unavailable(cause string) Location { return Location{Cause: cause} }

// identity is equal for equal locations.
func (l Location) identity() string {
	s := fmt.Sprint(l.Kind, l.Offset, l.Cause)
	if l.X != nil {
		s += l.X.String()
	}
	for _, p := range l.Pieces {
		s += fmt.Sprint(p.Bits, p.identity())
	}
	return s
}

// locate returns where v is in s, or everywhere if s is nil.
func (v *Variable) locate(s *Scope) Location {
	l := v.entry.locate(s, v.owner, 0)
	if s != nil && l.Kind != Unavailable && !v.entry.attr(dwarf.AttrLocation).isList() {
		switch {
		case !s.isStored(v, l) || s.awaitsStore(v, l):
			l = unavailable(InPrologue)
		case l.X.Uses(ir.OpReg) && s.isAhead(v):
			l = unavailable(NotDeclared)
		}
	}
	if s != nil && l.Kind != Unavailable {
		l = s.withoutLeftovers(v, l)
	}
	d := v.entry.unit.obj.d
	switch {
	case v.clashes:
		return unavailable("two variables of that name are declared on one line")
	case v.Param && v.owner != nil && v.owner.Folded && l.Cause == ir.OptimizedOut && v.entry.attr(dwarf.AttrLocation).isList():
		return unavailable(InPrologue) // the list is of the code that the linker dropped
	case d.err != nil:
		return unavailable(d.err.Error())
	case l.Kind == Value && s != nil && (!s.atEntry() || l.X.Op != ir.OpReg) && v.Type.Underlying().Kind == Bool:
		// Past the call itself, gcc tracks only the lowest bit of a truth value.
		return Location{Kind: Value, X: apply(ir.OpAnd, l.X, ir.Const(1))}
	case l.Kind == Value && l.X.Op == ir.OpReg && !l.X.IsVector() && d.arch.PtrSize == 4 && !v.Escaped && v.Type.Size() > 4:
		// clang may name one register for a value that takes two, and not say which half.
		return unavailable(ir.OptimizedOut)
	case l.Kind == Memory && v.isHalved():
		return unavailable(ir.OptimizedOut)
	case v.Escaped && l.Kind == Memory:
		return Location{Kind: Memory, X: ir.Load(l.X, d.arch.PtrSize)}
	case v.Escaped && l.Kind == Value:
		return Location{Kind: Memory, X: l.X}
	case v.Escaped && l.Kind != Unavailable:
		return unavailable(ir.OptimizedOut)
	default:
		return l
	}
}

// locate evaluates the entry of a variable of owner, which is nil for a global.
func (e entry) locate(s *Scope, owner *Function, depth int) Location {
	location := e.attr(dwarf.AttrLocation)
	if !location.ok() || owner != nil && !owner.holds(e) {
		// Another body's registers and frame mean nothing in this one.
		if location = e.inherited(dwarf.AttrLocation); !isStatic(location.data) {
			return constantLocation(e.inherited(dwarf.AttrConstValue))
		}
	}
	expr, ok := s.expression(location, e.attr(attrGNULocViews))
	if !ok {
		return unavailable(ir.OptimizedOut)
	}
	return (&evaluator{unit: location.unit, scope: s, single: !location.isList(), depth: depth, param: e.tag() == dwarf.TagFormalParameter}).location(expr)
}

// holds reports whether e lies inside f's own entry, not inside its origin's.
func (f *Function) holds(e entry) bool {
	if e.unit != f.entry.unit || e.offset < f.entry.offset {
		return false
	}
	nodes, i := e.unit.index(), f.entry.node()
	return i >= 0 && (int(nodes[i].end) == len(nodes) || e.offset < nodes[nodes[i].end].offset)
}

// expression returns the part of a location attribute that applies in s. gcc
// gives each item of a list a pair of views, in a parallel list.
func (s *Scope) expression(location, views value) ([]byte, bool) {
	if !location.isList() || s == nil {
		return location.data, location.isBlock()
	}
	l := location.locationList()
	if location.form == formLoclistx {
		views.n += l.unit.loclistsBase
	}
	viewList := dwarfbuf.At(l.unit.section(l.section), views.n)
	here := []uint64{s.Addr, s.view}
	var fallback []byte
	for item := range l.items() {
		covers := item.contains(s.Addr)
		if views.ok() && !viewList.Bad() {
			low, high := []uint64{item.Low, viewList.ULEB()}, []uint64{item.High, viewList.ULEB()}
			covers = slices.Compare(low, here) <= 0 && slices.Compare(here, high) < 0
		} else if item.Range == (Range{s.Addr, s.Addr}) && s.atEntry() && s.view == 0 {
			covers = true // without views, gcc gives the value at entry an empty range
		}
		if item.fallback {
			fallback = item.expr
		} else if covers {
			return item.expr, true
		}
	}
	return fallback, fallback != nil
}

// maxConstant bounds the bytes of a constant that are kept.
const maxConstant = 4096

func constantLocation(v value) Location {
	switch {
	case !v.ok():
		return unavailable(ir.OptimizedOut)
	case v.isConstant():
		return Location{Kind: Value, X: ir.Const(int64(v.n))}
	case v.isBlock():
		return bytesLocation(v.data)
	case v.form == formAddr:
		return Location{Kind: Value, X: ir.Addr(v.n)}
	default:
		return bytesLocation(append(slices.Clone(v.bytes()), 0))
	}
}

// bytesLocation returns a constant that is given byte by byte.
func bytesLocation(data []byte) Location {
	l := Location{Kind: Pieces}
	for word := range slices.Chunk(data[:min(len(data), maxConstant)], 8) {
		b := dwarfbuf.At(word, 0)
		l.Pieces = append(l.Pieces, Piece{8 * int64(len(word)), Location{Kind: Value, X: ir.Const(int64(b.Uint(len(word))))}})
	}
	if len(l.Pieces) == 1 {
		return l.Pieces[0].Location
	}
	return l
}

// slice returns the part of l that starts offset bits in and is at most size
// bits long, as pieces.
func (l Location) slice(offset, size int64) []Piece {
	switch {
	case l.Kind == Pieces:
		var pieces []Piece
		for _, p := range l.Pieces {
			if n := min(p.Bits-offset, size); n > 0 {
				pieces, size = append(pieces, p.slice(offset, n)...), size-n
			}
			offset = max(0, offset-p.Bits)
		}
		if size > 0 {
			pieces = append(pieces, Piece{size, unavailable(ir.OptimizedOut)})
		}
		return pieces
	case l.Kind == Unavailable:
	case l.Kind == Memory && offset%8 == 0:
		l.X = ir.Offset(l.X, offset/8)
	case l.Kind == Value && offset < 64 && offset+size > 64:
		return append(l.slice(offset, 64-offset), l.slice(64, offset+size-64)...)
	case l.Kind == Value && offset < 64:
		l.X = apply(ir.OpShr, l.X, ir.Const(offset))
	case l.Kind == Value:
		if high, ok := l.X.Upper(); ok {
			return Location{Kind: Value, X: high}.slice(offset-64, size)
		}
		l = unavailable(ir.OptimizedOut)
	default:
		l = unavailable("a piece of it is in a form of place that is not supported")
	}
	return []Piece{{size, l}}
}
