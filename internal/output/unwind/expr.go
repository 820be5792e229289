package unwind

import (
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

// evaluate runs the DWARF expressions that unwind tables use in practice: for
// signal frames, realigned stacks and the PLT. delve's evaluator panics on a
// damaged one.
func (t *thread) evaluate(code []byte, stack ...uint64) slot {
	for len(code) > 0 {
		opcode, top := op.Opcode(code[0]), len(stack)-1
		code = code[1:]
		result := slot{cut: cutTable}
		switch {
		case opcode >= op.DW_OP_lit0 && opcode <= op.DW_OP_lit31:
			result = slot{value: uint64(opcode - op.DW_OP_lit0)}
		case opcode >= op.DW_OP_breg0 && opcode <= op.DW_OP_breg31:
			if offset, n := signedLEB(code); n > 0 {
				result, code = t.register(int(opcode-op.DW_OP_breg0)), code[n:]
				result.value += uint64(offset)
			}
		case top < 0:
		case opcode == op.DW_OP_deref:
			result, stack = t.load(stack[top]), stack[:top]
		case opcode == op.DW_OP_plus_uconst:
			if addend, n := binary.Uvarint(code); n > 0 {
				result, stack, code = slot{value: stack[top] + addend}, stack[:top], code[n:]
			}
		case top > 0:
			result, stack = combine(opcode, stack[top-1], stack[top]), stack[:top-1]
		}
		if result.cut != "" {
			return result
		}
		stack = append(stack, t.truncate(result.value))
	}
	if len(stack) == 0 {
		return slot{cut: cutTable}
	}
	return slot{value: stack[len(stack)-1]}
}

func combine(opcode op.Opcode, x, y uint64) slot {
	switch opcode {
	case op.DW_OP_plus:
		return slot{value: x + y}
	case op.DW_OP_minus:
		return slot{value: x - y}
	case op.DW_OP_and:
		return slot{value: x & y}
	case op.DW_OP_shl:
		return slot{value: x << y}
	case op.DW_OP_ge:
		if int64(x) >= int64(y) {
			return slot{value: 1}
		}
		return slot{}
	default:
		return slot{cut: cutTable}
	}
}

// signedLEB returns a number and its length, which is not positive on an error.
func signedLEB(code []byte) (int64, int) {
	value, n := binary.Uvarint(code)
	unused := max(0, 64-7*n)
	return int64(value) << unused >> unused, n
}
