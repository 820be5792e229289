package golang

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// ipFamily returns 0 for an empty net.IP, 4 or 6, or 1 for one of an odd length.
func ipFamily(ip *lang.Sequence) *ir.Expr {
	op, n := ir.Apply, ir.Const
	mapped := ir.And(ir.Not(ir.Load(ip.Data, 8)), op(ir.OpEq, ir.Load(ir.Offset(ip.Data, 8), 4), n(0xffff0000)))
	return ir.If(op(ir.OpEq, ip.Length, n(16)), ir.If(mapped, n(4), n(6)), ir.If(op(ir.OpEq, ip.Length, n(4)), n(4), ir.Not(ir.Not(ip.Length))))
}

// ipAddress is the String method of a net.IP, but nothing for an empty one.
func ipAddress(w *writer, o lang.Object) ir.Value {
	ip := w.sequence(o)
	lastFour := ir.Offset(ir.Apply(ir.OpAdd, ip.Data, ip.Length), -4)
	return ir.Value{Kind: ir.Choice, Size: 8, X: ipFamily(ip), Fields: []ir.Field{
		{Match: []uint64{0}, Value: ir.Literal("")},
		{Match: []uint64{4}, Value: separated(lastFour, ir.Const(4), 1, ".", decimal(ir.Load(ir.Var(0), 1)))},
		{Match: []uint64{6}, Value: w.sh.Refer(lang.TypeKey{Use: "go ipv6"}, ip.Data, nil, 0, ipv6)},
		{Value: unspelled(w, o)},
	}}
}

// ipv6 leaves out the first of the longest runs of two or more zero groups.
func ipv6(sh lang.DeepShaper) ir.Value {
	const count = 8
	addr, zeros := ir.Var(0), ir.Const(0)
	for i := range int64(count) {
		zeros = ir.Apply(ir.OpAdd, zeros, ir.Apply(ir.OpShl, ir.Not(ir.Load(ir.Offset(addr, 2*i), 2)), ir.Const(i)))
	}
	groups := func(from, to int) ir.Value {
		return sh.Refer(lang.TypeKey{Use: "go ipv6 groups"}, ir.Offset(addr, 2*int64(from)), ir.Const(int64(to-from)), 0, hexGroups)
	}
	choice := ir.Value{Kind: ir.Choice, Size: 1, X: zeros}
	var runs [][2]int
	for mask := range uint(1 << count) {
		starts, length := mask, 1
		for ; starts&(starts>>1) != 0; length++ {
			starts &= starts >> 1
		}
		if run := [2]int{bits.TrailingZeros(starts), length}; length > 1 {
			if !slices.Contains(runs, run) {
				runs = append(runs, run)
				choice.Fields = append(choice.Fields, ir.Field{Value: ir.Concat(groups(0, run[0]), ir.Literal("::"), groups(run[0]+length, count))})
			}
			field := &choice.Fields[slices.Index(runs, run)]
			field.Match = append(field.Match, uint64(mask))
		}
	}
	choice.Fields = append(choice.Fields, ir.Field{Value: groups(0, count)})
	return choice
}

// hexGroups spells variable 1 groups from the address in variable 0.
func hexGroups(lang.DeepShaper) ir.Value {
	op, n := ir.Apply, ir.Const
	group := op(ir.OpOr, op(ir.OpShl, ir.Load(ir.Var(0), 1), n(8)), ir.Load(ir.Offset(ir.Var(0), 1), 1))
	var digits []ir.Value
	for shift := 12; shift >= 0; shift -= 4 {
		digit := ir.Value{Kind: ir.Choice, Size: 1, X: ir.Bits(group, shift, 4, false)}
		for i := range uint64(16) {
			digit.Fields = append(digit.Fields, ir.Field{Match: []uint64{i}, Value: ir.Literal(strconv.FormatUint(i, 16))})
		}
		if shift > 0 {
			digit = ir.When(op(ir.OpShr, group, n(int64(shift))), digit, ir.Literal(""))
		}
		digits = append(digits, digit)
	}
	return separated(ir.Var(0), ir.Var(1), 2, ":", ir.Concat(digits...))
}

// hostPort is the String method of a TCP or UDP address.
func hostPort(w *writer, o lang.Object) ir.Value {
	host := inTurn(text("{IP:ip}"), optional("Zone", "%{Zone}"))(w, o)
	isSix := ir.Apply(ir.OpEq, ipFamily(w.sequence(w.field(o, "IP"))), ir.Const(6))
	bracket := func(c string) ir.Value { return ir.When(isSix, ir.Literal(c), ir.Literal("")) }
	return ir.Concat(bracket("["), host, bracket("]"), text(":{Port}")(w, o))
}
