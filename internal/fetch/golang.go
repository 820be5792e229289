package fetch

import (
	"encoding/binary"
	"go/version"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/debuginfo"
	"github.com/goprobe/goprobe/internal/probe"
	"github.com/goprobe/goprobe/probespec"
)

func isGoInterface(t *debuginfo.Type) bool {
	return t.Language == debuginfo.Go && (t.Name == "runtime.iface" || t.Name == "runtime.eface")
}

// goInterface shows an interface as the name of its dynamic type, or as null.
func (sh *shaper) goInterface(o object) probe.Value {
	sh.budget -= 2 * stringCost
	first, cause := sh.word(o.place)
	if cause != "" {
		return unavailable(cause)
	}
	typ := first
	if o.typ.Underlying().Name == "runtime.iface" {
		typ = probe.Load(probe.Offset(first, sh.wordSize()), sh.arch.PtrSize) // itab.Type
	}
	return probe.Value{Kind: probe.Choice, X: first, Size: sh.arch.PtrSize, Fields: []probe.Field{
		{Name: "nil", Match: []uint64{0}, Value: probe.Value{Kind: probe.Null}},
		{Value: sh.goTypeName(typ)},
	}}
}

// goTypeName reads a type's name from its descriptor, as reflect does: see
// Type and Name in Go's internal/abi.
func (sh *shaper) goTypeName(typ *probe.Expr) probe.Value {
	start, end := sh.ELF.Lookup("runtime.types"), sh.ELF.Lookup("runtime.etypes")
	if len(start) == 0 || len(end) == 0 {
		return unavailable("the symbol runtime.types is missing")
	}
	op, n := probe.Apply, probe.Const
	types := probe.Addr(start[0].Addr)
	flags := probe.Load(probe.Offset(typ, 2*sh.wordSize()+4), 1)
	name := op(probe.OpAdd, types, probe.Load(probe.Offset(typ, 4*sh.wordSize()+8), 4))
	// T shares the name of *T, with a flag that says to skip the star.
	star := probe.Bits(flags, 1, 1, false)
	// After a byte of flags comes the length, as a varint of one or two bytes.
	low, high := probe.Load(probe.Offset(name, 1), 1), probe.Load(probe.Offset(name, 2), 1)
	long := op(probe.OpShr, low, n(7))
	length := op(probe.OpAdd, op(probe.OpAnd, low, n(0x7f)), op(probe.OpMul, long, op(probe.OpShl, high, n(7))))
	text := probe.Value{
		Kind: probe.String,
		X:    op(probe.OpAdd, probe.Offset(name, 2), op(probe.OpAdd, long, star)),
		Len:  op(probe.OpSub, length, star),
	}
	// The name of a type from reflect or a plugin counts from somewhere else.
	outside := op(probe.OpOr, op(probe.OpLess, typ, types), op(probe.OpLess, probe.Addr(end[0].Addr), typ))
	return probe.Value{Kind: probe.Choice, X: outside, Size: 1, Fields: []probe.Field{
		{Match: []uint64{0}, Value: text},
		{Value: unavailable("its type is not of this binary")},
	}}
}

// pointerAt reads a pointer in order to follow it. Go may move a goroutine's
// stack during a call, and a pointer into it that was saved at entry would then
// lead to the old copy. It has moved as far as the stack's top has.
func (f *frame) pointerAt(p place) (x *probe.Expr, cause string) {
	if !p.atEntry || f.Language != debuginfo.Go || f.arch.G == "" || f.StackABI {
		return f.word(p)
	}
	then, cause := f.word(place{Location: p.Location, bit: p.bit})
	if cause != "" {
		return nil, cause
	}
	op, g := probe.Apply, probe.Reg(f.arch.G)
	// A runtime.g starts with the bounds of its stack.
	low, top := probe.Load(g, f.arch.PtrSize), probe.Load(probe.Offset(g, f.wordSize()), f.arch.PtrSize)
	inStack := op(probe.OpSub, op(probe.OpLess, then, top), op(probe.OpLess, then, low))
	moved := op(probe.OpMul, op(probe.OpSub, top, probe.Entry(top)), probe.Entry(inStack))
	return op(probe.OpAdd, p.finish(then), moved), ""
}

func (f *frame) goroutineID(v *probespec.Builtin) (object, error) {
	if f.Language != debuginfo.Go {
		return object{}, f.errorf(v.Span, "$goid needs Go code, and %s is not that", f.where()).Hint("every hit shows its thread's id")
	}
	if f.arch.G == "" || f.StackABI && f.Arch == probe.AMD64 {
		return number(nowhere("no register holds the goroutine here"), probe.Unsigned, 8), nil
	}
	offset, ok := f.goidOffset()
	if !ok {
		return object{}, f.needsDWARF(v)
	}
	return number(memoryAt(probe.Offset(probe.Reg(f.arch.G), offset)), probe.Unsigned, 8), nil
}

// goidOffset returns where a 64-bit runtime.g keeps its id. The known releases
// spare a search of the DWARF, and serve a binary that has none.
func (f *frame) goidOffset() (int64, bool) {
	switch version.Lang(f.goVersion()) {
	case "go1.18", "go1.19", "go1.20", "go1.21", "go1.22", "go1.25", "go1.26":
		return 152, true
	case "go1.23", "go1.24":
		return 160, true
	}
	data, err := f.debugInfo()
	if err != nil {
		return 0, false
	}
	g, err := data.TypeNamed("runtime.g")
	if g == nil || err != nil {
		return 0, false
	}
	id, ok := f.only(object{typ: g}, "goid")
	return id.bit / 8, ok
}

// goVersion returns the release that built the binary, if it is 1.18 or later.
func (f *frame) goVersion() string {
	const header, flagsAt, inlineStrings = 32, 15, 2
	info, _ := f.ELF.SectionData(".go.buildinfo") // without it, the release is unknown
	if len(info) < header || info[flagsAt]&inlineStrings == 0 {
		return ""
	}
	length, n := binary.Uvarint(info[header:])
	if n <= 0 || length > uint64(len(info)-header-n) {
		return ""
	}
	release, _, _ := strings.Cut(string(info[header+n:][:length]), " ")
	return release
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
