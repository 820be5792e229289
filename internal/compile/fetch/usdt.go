package fetch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

var (
	// An operand is [-]SIZE[f]@ and then the assembler's own syntax.
	usdtOperand = regexp.MustCompile(`(?:[^\s\[(]|\[[^\]]*\]|\([^)]*\))+`)
	usdtPrefix  = regexp.MustCompile(`^(-?)(\d+)(f?)@`)
	x86Memory   = regexp.MustCompile(`^(%[fg]s:)?([^(%]*)(?:\((?:%(\w+))?(?:,%(\w+)(?:,([1248]))?)?\))?$`)
	arm64Memory = regexp.MustCompile(`^\[(\w+)(?:,#?([^,]+)(?:,(lsl|sxtw|uxtw)#?(\d)?)?)?\]$`)
	usdtTerm    = regexp.MustCompile(`[+-]?[^+-]+`)
)

func splitOperands(args string) []string { return usdtOperand.FindAllString(args, -1) }

// usdtArg evaluates $argN at a USDT, with the type that this site's note gives.
func (f *frame) usdtArg(v *probespec.Builtin) (lang.Object, error) {
	operands := splitOperands(f.USDT.Args)
	if v.N > len(operands) {
		return lang.Object{}, f.errorf(v.Span, "%%%s:%s has no argument %d: it has %d", f.USDT.Provider, f.USDT.Name, v.N, len(operands))
	}
	text := strings.ReplaceAll(operands[v.N-1], " ", "")
	kind, size := ir.Hex, f.Arch.PtrSize
	if m := usdtPrefix.FindStringSubmatch(text); m != nil {
		text, kind = text[len(m[0]):], ir.Unsigned
		size, _ = strconv.Atoi(m[2]) // an absurd size is refused below
		if m[3] != "" {
			kind = ir.Float
		} else if m[1] != "" {
			kind = ir.Signed
		}
	}
	parse := f.x86Operand
	if f.Arch.Name == ir.ARM64 {
		parse = f.arm64Operand
	}
	loc, ok := parse(text)
	fits := loc.Kind == debuginfo.Memory || size <= f.Arch.PtrSize || ok && loc.X.Op == ir.OpConst
	if !ok || !fits || !lang.IsScalarSize(int64(size)) || kind == ir.Float && size < 4 {
		loc = lang.Nowhere(fmt.Sprintf("its operand %s is out of a probe's reach", operands[v.N-1]))
	}
	return lang.Number(loc, kind, size), nil
}

// operandRegister returns a register as an assembler names it.
func (f *frame) operandRegister(name string) (*ir.Expr, bool) {
	if name == "xzr" || name == "wzr" {
		return ir.Const(0), true
	}
	r, ok := f.Arch.Register(name)
	if ok && r.Shift > 0 {
		return ir.Bits(ir.Reg(r.Name), r.Shift, 8*r.Size, false), true
	}
	return ir.Reg(r.Name), ok
}

// x86Operand understands %reg, $constant and segment:offset(base,index,scale).
func (f *frame) x86Operand(text string) (debuginfo.Location, bool) {
	if constant, ok := strings.CutPrefix(text, "$"); ok {
		x, ok := f.displacement(constant)
		return lang.ValueOf(x), ok && constant != ""
	}
	m := x86Memory.FindStringSubmatch(text)
	if m == nil {
		x, ok := f.operandRegister(strings.TrimPrefix(text, "%"))
		return lang.ValueOf(x), ok
	}
	segment, offset, base, index, scale := m[1], m[2], m[3], m[4], m[5]
	addr, ok := f.displacement(offset)
	if !ok || text == "" || base == "rip" && addr.Op == ir.OpConst {
		return debuginfo.Location{}, false
	}
	if strings.Contains(strings.ToLower(offset), "tpoff") {
		// The address is whole already, so it takes no register but an index.
		ok = segment != ""
	} else if segment != "" {
		addr = ir.Apply(ir.OpAdd, ir.ThreadPointer(), addr)
	}
	// %rip, and the base of a GOTOFF, only stand for where the file is loaded.
	if base != "" && base != "rip" && !strings.Contains(offset, "@GOTOFF") {
		x, known := f.operandRegister(base)
		addr, ok = ir.Apply(ir.OpAdd, x, addr), ok && known
	}
	if index != "" {
		x, known := f.operandRegister(index)
		if scale != "" {
			x = ir.Apply(ir.OpMul, x, ir.Const(int64(scale[0]-'0')))
		}
		// With a scale of one, either register may be the GOT's.
		known = known && (scale != "" && scale != "1" || !strings.Contains(offset, "@GOTOFF"))
		addr, ok = ir.Apply(ir.OpAdd, addr, x), ok && known
	}
	if f.Arch.Name == ir.I386 && index != "" {
		addr = ir.Bits(addr, 0, 32, false)
	}
	return lang.MemoryAt(addr), ok
}

// arm64Operand understands a register, a constant and [base, offset or index].
func (f *frame) arm64Operand(text string) (debuginfo.Location, bool) {
	if x, ok := f.operandRegister(text); ok {
		return lang.ValueOf(x), true
	}
	m := arm64Memory.FindStringSubmatch(text)
	if m == nil {
		n, ok := parseNumber(strings.TrimPrefix(text, "#"))
		return lang.ValueOf(ir.Const(n)), ok
	}
	if symbol, ok := strings.CutPrefix(m[2], ":lo12:"); ok {
		addr, ok := f.displacement(symbol) // the base holds the rest of this address
		return lang.MemoryAt(addr), ok
	}
	base, ok := f.operandRegister(m[1])
	offset, isRegister := f.operandRegister(m[2])
	if !isRegister {
		n, isNumber := parseNumber(m[2])
		return lang.MemoryAt(ir.Offset(base, n)), ok && (isNumber || m[2] == "")
	}
	if m[3] == "sxtw" || m[3] == "uxtw" {
		offset = ir.Bits(offset, 0, 32, m[3] == "sxtw")
	}
	if m[4] != "" {
		offset = ir.Apply(ir.OpShl, offset, ir.Const(int64(m[4][0]-'0')))
	}
	return lang.MemoryAt(ir.Apply(ir.OpAdd, base, offset)), ok
}

// displacement sums numbers and at most one symbol, as in 8+table.
func (f *frame) displacement(text string) (*ir.Expr, bool) {
	sum, offset := ir.Const(0), int64(0)
	for _, term := range usdtTerm.FindAllString(text, -1) {
		if n, ok := parseNumber(term); ok {
			offset += n
			continue
		}
		name, modifier, _ := strings.Cut(strings.TrimPrefix(term, "+"), "@")
		symbols := elfsym.Select(f.ELF.Lookup(name), "")
		if len(symbols) != 1 || sum.Op != ir.OpConst ||
			!slices.Contains([]string{"", "gotoff", "tpoff", "ntpoff"}, strings.ToLower(modifier)) {
			return sum, false
		}
		// The instruction names this file's own copy, whatever the GOT says.
		sum = ir.Addr(symbols[0].Addr)
		if symbols[0].Undefined || symbols[0].Kind == elfsym.TLS {
			loc, err := f.ELF.Locate(symbols[0])
			if err != nil {
				return sum, false
			}
			sum = f.Located(name, loc, nil).X
		}
	}
	return ir.Offset(sum, offset), true
}

func parseNumber(text string) (int64, bool) {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseUint(text, 0, 64)
	return int64(n), err == nil
}
