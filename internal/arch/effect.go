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

// registerOps cannot fault and write only their first operand and the flags,
// given that no operand is memory.
var registerOps = []x86asm.Op{
	x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.BSWAP,
	x86asm.ADD, x86asm.ADC, x86asm.SUB, x86asm.SBB, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.IMUL,
	x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.NOT, x86asm.BTS, x86asm.BTR, x86asm.BTC, x86asm.BSF, x86asm.BSR,
	x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR,
	x86asm.CMOVA, x86asm.CMOVAE, x86asm.CMOVB, x86asm.CMOVBE, x86asm.CMOVE, x86asm.CMOVNE,
	x86asm.CMOVG, x86asm.CMOVGE, x86asm.CMOVL, x86asm.CMOVLE, x86asm.CMOVS, x86asm.CMOVNS,
	x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE, x86asm.SETE, x86asm.SETNE,
	x86asm.SETG, x86asm.SETGE, x86asm.SETL, x86asm.SETLE, x86asm.SETS, x86asm.SETNS,
	x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVUPS, x86asm.MOVDQA,
	x86asm.PXOR, x86asm.XORPS, x86asm.XORPD,
}

// apply adds an instruction, or says why it may not be skipped.
func (e effect) apply(in *insn) (refusal string) {
	inst := x86{long: true}.operands(in)
	e["ip"] = holding{origin: "ip", addend: e["ip"].addend + int64(len(in.bytes)), size: 8}
	if isEndbr(in.bytes) || inst.Op == x86asm.NOP {
		return ""
	}
	if refusal := skipRefusal(in, &inst); refusal != "" {
		return refusal
	}
	if inst.Op != x86asm.MOV && inst.Op != x86asm.LEA {
		delete(e, "flags")
	}
	if reg, ok := inst.Args[0].(x86asm.Reg); ok && reg >= x86asm.X0 && reg <= x86asm.X15 {
		for _, name := range vectorWords(int(reg - x86asm.X0)) {
			delete(e, name)
		}
	}
	dest, size := general(inst.Args[0])
	if dest == "" || isComparison(inst.Op) {
		return ""
	}
	source, addend, isSum := sum(&inst)
	if h, known := e[source]; isSum && known && size >= 4 {
		e[dest] = holding{origin: h.origin, addend: h.addend + addend, size: min(h.size, size)}
	} else {
		delete(e, dest)
	}
	return ""
}

func isComparison(op x86asm.Op) bool { return op == x86asm.CMP || op == x86asm.TEST || op == x86asm.BT }

func skipRefusal(in *insn, inst *x86asm.Inst) string {
	if in.flow != flowNext {
		return "leaves before any instruction that the kernel emulates"
	}
	plain := isComparison(inst.Op) || slices.Contains(registerOps, inst.Op) && in.bytes[0] != 0xf0
	if inst.Op == x86asm.IMUL && inst.Args[1] == nil {
		plain = false // it writes ax and dx
	}
	for _, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			if inst.Op != x86asm.LEA {
				return "touches memory"
			}
		case x86asm.Reg:
			name, _ := general(arg)
			plain = plain && (name != "" || arg >= x86asm.X0 && arg <= x86asm.X15)
		}
	}
	if !plain {
		return "has effects that are not tracked"
	}
	return ""
}

// rewriter turns expressions for the old place into ones for the new.
type rewriter struct {
	effect effect
	// lost is a register whose first value is needed and cannot be had.
	lost string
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
		return r.expr(x, addressUse)
	default:
		return x.Map(r.entryParts)
	}
}
