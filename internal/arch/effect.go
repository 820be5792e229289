package arch

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/goprobe/goprobe/internal/ir"
)

// holding says that the low size bytes of a register are those of origin's
// first value, plus addend.
type holding struct {
	origin string
	addend int64
	size   int
}

// effect is what some amd64 instructions did to the registers. One that is
// missing from the map holds nothing known.
type effect map[string]holding

func noEffect() effect {
	e := effect{}
	for _, name := range amd64.ptRegs {
		e[name] = holding{origin: name, size: 8}
	}
	for n := range amd64.Vectors {
		for _, name := range vectorWords(n) {
			e[name] = holding{origin: name, size: 8}
		}
	}
	return e
}

func vectorWords(n int) []string {
	low := ir.Vector(ir.AMD64, n)
	high, _ := low.Upper()
	return []string{low.Reg, high.Reg}
}

// pass adds an instruction to e, or says why it may not be skipped. It reports
// a store, which can only be to the function's own new frame.
func (t *Text) pass(e effect, in *insn) (stores bool, refusal string) {
	inst := x86{long: true}.operands(in)
	e["ip"] = holding{origin: "ip", addend: e["ip"].addend + int64(len(in.bytes)), size: 8}
	if isEndbr(in.bytes) || inst.Op == x86asm.NOP {
		return false, ""
	} else if in.flow != flowNext {
		return false, "leaves before any instruction that the kernel emulates"
	}
	a, refusal := t.passable(in, &inst, func(reg string) (int64, bool) {
		return e[reg].addend, e[reg].origin == "sp" && e[reg].size == 8
	})
	if refusal != "" {
		return false, refusal
	} else if a.stores && a.offset+int64(inst.MemBytes) > 0 {
		return false, touchesMemory
	}
	if inst.Op != x86asm.MOV && inst.Op != x86asm.LEA {
		delete(e, "flags")
	}
	if isVector(inst.Args[0]) {
		for _, name := range vectorWords(int(inst.Args[0].(x86asm.Reg) - x86asm.X0)) {
			delete(e, name)
		}
	}
	dest, size := general(inst.Args[0])
	if dest == "" || isComparison(inst.Op) {
		return a.stores, ""
	}
	source, addend, isSum := sum(&inst)
	if h, known := e[source]; isSum && known && size >= 4 {
		e[dest] = holding{origin: h.origin, addend: h.addend + addend, size: min(h.size, size)}
	} else {
		delete(e, dest)
	}
	return false, ""
}

// mayReadFrame reports whether a value could see the stack below the first
// stack pointer, as any pointer could that is left over from an earlier call.
func mayReadFrame(v *ir.Value) (may bool) {
	elsewhere := func(addr *ir.Expr) bool {
		base, offset := addr.Split()
		return base.Op == ir.OpAddr || base.Reg == "sp" && offset >= 0
	}
	v.Walk(func(v *ir.Value) {
		holdsAddress := v.X != nil && !v.IsScalar() && v.Kind != ir.Choice
		may = may || v.Loop != nil || v.Type != nil || holdsAddress && v.X.Op != ir.OpAddr
		for _, x := range v.Exprs() {
			x.Walk(func(x *ir.Expr) bool {
				may = may || x.Loop != nil || x.Op == ir.OpLoad && !elsewhere(x.X)
				return !may
			})
		}
	})
	return may
}

// rewriter turns expressions for the old place into ones for the new.
type rewriter struct {
	effect effect
	// lost is a register whose first value is needed and cannot be had.
	lost string
	// readsFrame is set by a value that might see what is stored to the new frame.
	readsFrame bool
	// readsReturnAddress is set by a read of the word at the first stack pointer.
	readsReturnAddress bool
}

// use is how a value is consumed.
type use struct {
	size int // how many of its low bytes matter
	// mayOffset allows a register plus a constant. In an event's definition
	// that can only be an address, and a move must never make add fail.
	mayOffset bool
}

var addressUse = use{size: 8, mayOffset: true}

func (r *rewriter) expr(x *ir.Expr, u use) *ir.Expr {
	switch {
	case x == nil:
		return nil
	case x.Op == ir.OpReg:
		return r.register(x.Reg, u)
	case x.Op == ir.OpEntry:
		return ir.Entry(r.expr(x.X, u))
	case x.Op == ir.OpLoad:
		if base, offset := x.X.Split(); base.Reg == "sp" && offset < 8 && offset+x.N > 0 {
			r.readsReturnAddress = true
		}
		return ir.Load(r.expr(x.X, addressUse), int(x.N))
	case x.Op == ir.OpAdd && x.Y.Op == ir.OpConst:
		return ir.Offset(r.expr(x.X, use{size: u.size, mayOffset: true}), x.Y.N)
	default:
		return x.Map(func(x *ir.Expr) *ir.Expr { return r.expr(x, use{size: 8}) })
	}
}

func (r *rewriter) register(name string, u use) *ir.Expr {
	candidates := append([]string{name}, slices.Sorted(maps.Keys(r.effect))...)
	for _, mayOffset := range []bool{false, u.mayOffset} {
		for _, holder := range candidates {
			if h := r.effect[holder]; h.origin == name && h.size >= u.size && (h.addend == 0 || mayOffset) {
				return ir.Offset(ir.Reg(holder), -h.addend)
			}
		}
	}
	r.lost = name
	return ir.Reg(name)
}

// value rewrites a value that is read at entry as a whole.
func (r *rewriter) value(v ir.Value) ir.Value {
	if v.Loop != nil {
		return v.MapExprs(func(x *ir.Expr) *ir.Expr { return r.expr(x, addressUse) })
	}
	u := addressUse
	if v.IsScalar() || v.Kind == ir.Choice {
		u = use{size: v.Size}
	}
	v.X, v.Len = r.expr(v.X, u), r.expr(v.Len, use{size: 8})
	v.Fields = slices.Clone(v.Fields)
	for i := range v.Fields {
		v.Fields[i].Value = r.value(v.Fields[i].Value)
	}
	return v
}

// entryParts rewrites only what an expression at a return takes from the entry.
func (r *rewriter) entryParts(x *ir.Expr) *ir.Expr {
	switch {
	case !x.Uses(ir.OpEntry):
		return x
	case x.Op == ir.OpEntry:
		r.readsFrame = r.readsFrame || mayReadFrame(&ir.Value{Kind: ir.Unsigned, X: x.X})
		return r.expr(x, addressUse)
	default:
		return x.Map(r.entryParts)
	}
}
