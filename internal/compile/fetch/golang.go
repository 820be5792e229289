package fetch

import (
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

func isGoInterface(t *debuginfo.Type) bool {
	return t.Language == debuginfo.Go && (t.Name == "runtime.iface" || t.Name == "runtime.eface")
}

// goInterface shows an interface as the name of its dynamic type, or as null.
func (sh *shaper) goInterface(o object) ir.Value {
	sh.budget -= 2 * stringCost
	first, cause := sh.word(o.place)
	if cause != "" {
		return unavailable(cause)
	}
	typ := first
	if o.typ.Underlying().Name == "runtime.iface" {
		typ = ir.Load(ir.Offset(first, sh.wordSize()), sh.arch.PtrSize) // itab.Type
	}
	return ir.Value{Kind: ir.Choice, X: first, Size: sh.arch.PtrSize, Fields: []ir.Field{
		{Name: "nil", Match: []uint64{0}, Value: ir.Value{Kind: ir.Null}},
		{Value: sh.goTypeName(typ)},
	}}
}

// goTypeName reads a type's name from its descriptor, as reflect does: see
// Type and Name in Go's internal/abi.
func (sh *shaper) goTypeName(typ *ir.Expr) ir.Value {
	start, end := sh.ELF.Lookup("runtime.types"), sh.ELF.Lookup("runtime.etypes")
	if len(start) == 0 || len(end) == 0 {
		return unavailable("the symbol runtime.types is missing")
	}
	op, n := ir.Apply, ir.Const
	types := ir.Addr(start[0].Addr)
	flags := ir.Load(ir.Offset(typ, 2*sh.wordSize()+4), 1)
	name := op(ir.OpAdd, types, ir.Load(ir.Offset(typ, 4*sh.wordSize()+8), 4))
	// T shares the name of *T, with a flag that says to skip the star.
	star := ir.Bits(flags, 1, 1, false)
	// After a byte of flags comes the length, as a varint of one or two bytes.
	low, high := ir.Load(ir.Offset(name, 1), 1), ir.Load(ir.Offset(name, 2), 1)
	long := op(ir.OpShr, low, n(7))
	length := op(ir.OpAdd, op(ir.OpAnd, low, n(0x7f)), op(ir.OpMul, long, op(ir.OpShl, high, n(7))))
	text := ir.Value{
		Kind: ir.String,
		X:    op(ir.OpAdd, ir.Offset(name, 2), op(ir.OpAdd, long, star)),
		Len:  op(ir.OpSub, length, star),
	}
	// The name of a type from reflect or a plugin counts from somewhere else.
	outside := op(ir.OpOr, op(ir.OpLess, typ, types), op(ir.OpLess, ir.Addr(end[0].Addr), typ))
	return ir.Value{Kind: ir.Choice, X: outside, Size: 1, Fields: []ir.Field{
		{Match: []uint64{0}, Value: text},
		{Value: unavailable("its type is not of this binary")},
	}}
}

// locateGo is Scope.Locate, less what Go's compiler describes wrongly.
func (f *frame) locateGo(v *debuginfo.Variable) debuginfo.Location {
	scope := f.scope()
	loc := scope.Locate(v)
	if leaves, _ := f.leaves(v.Type); len(leaves) > 1 && (loc.Kind == debuginfo.Value || loc.Kind == debuginfo.Memory) {
		// When just one field is left, its place is given as the whole's, with
		// no word of which it is. No register holds several, which shows this.
		inRegister := func(r debuginfo.Range) bool { return scope.Func.ScopeAt(r.Low, 0).Locate(v).Kind == debuginfo.Value }
		if loc.Kind == debuginfo.Value || slices.ContainsFunc(scope.LiveRanges(v), inRegister) {
			return nowhere(partlyKept)
		}
	}
	return f.mendPieces(loc, v.Type)
}

const partlyKept = "only some of its fields are kept, and the debug info does not say which"

// mendPieces fits the pieces of a Go variable to its type. The compiler may
// leave out the padding between fields or repeat a piece, and either would
// shift every field after it. Pieces that cannot be fitted are given up.
func (f *frame) mendPieces(loc debuginfo.Location, t *debuginfo.Type) debuginfo.Location {
	size := f.sizeOf(t)
	if loc.Kind != debuginfo.Pieces || totalBits(loc.Pieces) == 8*size {
		return loc
	}
	single := slices.CompactFunc(slices.Clone(loc.Pieces), func(a, b debuginfo.Piece) bool {
		return a.Kind != debuginfo.Unavailable && a.Bits == b.Bits && describe(a.Location) == describe(b.Location)
	})
	leaves, _ := f.leaves(t)
	for _, pieces := range [][]debuginfo.Piece{loc.Pieces, single} {
		if totalBits(pieces) == 8*size {
			return debuginfo.Location{Kind: debuginfo.Pieces, Pieces: pieces}
		}
		if slices.EqualFunc(pieces, leaves, func(p debuginfo.Piece, l leaf) bool { return p.Bits == 8*l.size }) {
			return scatter(leaves, func(i int) debuginfo.Location { return pieces[i].Location })
		}
	}
	return nowhere(partlyKept)
}

func totalBits(pieces []debuginfo.Piece) int64 {
	total := int64(0)
	for _, piece := range pieces {
		total += piece.Bits
	}
	return total
}
