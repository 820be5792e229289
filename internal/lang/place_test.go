package lang

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// machine is registers and memory for expressions to read.
type machine struct {
	regs   map[string]uint64
	memory []byte
}

func (m *machine) eval(e *ir.Expr) uint64 {
	switch e.Op {
	case ir.OpConst:
		return uint64(e.N)
	case ir.OpReg:
		return m.regs[e.Reg]
	case ir.OpLoad:
		var word [8]byte
		copy(word[:], m.memory[m.eval(e.X):][:e.N])
		return binary.LittleEndian.Uint64(word[:])
	}
	x, y := m.eval(e.X), m.eval(e.Y)
	return map[ir.Op]uint64{
		ir.OpAdd: x + y, ir.OpOr: x | y,
		ir.OpShl: x << (y % 64), ir.OpShr: x >> (y % 64), ir.OpSar: uint64(int64(x) >> (y % 64)),
	}[e.Op]
}

// spread makes a value of random pieces, and returns its bits: 0, 1, or -1 for
// one that is optimised out.
func (m *machine) spread(random *rand.Rand) (debuginfo.Location, []int) {
	loc := debuginfo.Location{Kind: debuginfo.Pieces}
	var bits []int
	for _, register := range []string{"a", "b", "c", "d"} {
		piece := debuginfo.Piece{Bits: 1 + random.Int64N(64)}
		words := []uint64{random.Uint64(), random.Uint64(), random.Uint64()}
		switch random.IntN(4) {
		case 0:
			piece.Location, m.regs[register] = ValueOf(ir.Reg(register)), words[0]
		case 1:
			piece.Location = ValueOf(ir.Const(int64(words[0])))
		case 2:
			piece.Location, piece.Bits = MemoryAt(ir.Const(int64(len(m.memory)))), 3*piece.Bits
			m.memory, _ = binary.Append(m.memory, binary.LittleEndian, words)
		}
		for i := range piece.Bits {
			if bits = append(bits, int(words[i/64]>>(i%64)&1)); piece.Kind == debuginfo.Unavailable {
				bits[len(bits)-1] = -1
			}
		}
		loc.Pieces = append(loc.Pieces, piece)
	}
	return loc, bits
}

func TestAnyBitsOfAnyPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		m := &machine{regs: map[string]uint64{}}
		loc, bits := m.spread(random)
		at, width, signed := random.IntN(len(bits)), 1+random.IntN(64), random.IntN(2) == 0
		want, readable := uint64(0), true
		for i := range 64 {
			from := at + min(i, width-1)
			if from >= len(bits) || bits[from] < 0 {
				readable = false
			} else if i < width || signed {
				want |= uint64(bits[from]) << i
			}
		}
		x, cause := Place{Location: loc, Bit: int64(at)}.Bits(int64(width), signed)
		if readable != (cause == "") || readable && m.eval(x) != want {
			t.Fatalf("%d bits at %d of %s: got %v %q, want %#x", width, at, Describe(loc), x, cause, want)
		}
	}
}
