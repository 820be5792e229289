package lang

import (
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Causes of a value that a calling convention puts out of reach.
const (
	InX87     = "in a floating-point register of the x87"
	OwnRules  = "the compiler changed this function's calling convention"
	NotPlaced = "its place in the calling convention is not known"
)

// Convention is the registers and the stack that a function is called with.
type Convention struct {
	arch.Convention
	// OwnArgs and OwnResults mean that the compiler departed from it.
	OwnArgs, OwnResults bool
}

// Call is where the calling convention puts a function's parameters at its
// entry, and its results at a return.
type Call struct {
	Params, Results []Slot
}

// Slot is one parameter or result.
type Slot struct {
	// Variable is nil for C's result and for a hidden parameter.
	Variable *debuginfo.Variable
	Type     *debuginfo.Type
	Location debuginfo.Location
}

// Convention returns that of the site's function.
func (f *Frame) Convention() Convention {
	if f.convention == nil {
		f.convention = new(f.Lang().Convention(f))
	}
	return *f.convention
}

// Call lays out the site's function, which DWARF must describe.
func (f *Frame) Call() *Call {
	if f.layout == nil {
		fn := f.Scope().Func
		f.layout = f.Of(fn.Language).Layout(f, fn)
	}
	return f.layout
}

// Passed returns where the convention has v, if v is a parameter, the site is the
// entry, and that place is known.
func (f *Frame) Passed(v *debuginfo.Variable) (debuginfo.Location, bool) {
	if f.Kind == Entry && v.Param && !f.Convention().OwnArgs {
		for _, s := range f.Call().Params {
			if s.Variable != nil && s.Variable.Name == v.Name {
				return s.Location, s.Location.Cause != NotPlaced
			}
		}
	}
	return debuginfo.Location{}, false
}

// Disputed reports whether DWARF, at the function's entry, has a part of some
// parameter in another register or another slot of the caller's than c does.
// told gives what DWARF says.
func (f *Frame) Disputed(c *Call, told func(*debuginfo.Variable) debuginfo.Location) bool {
	for _, s := range c.Params {
		if s.Variable == nil || s.Location.Cause == NotPlaced {
			continue
		}
		stated := Place{Location: told(s.Variable)}
		leaves, _ := f.Leaves(s.Type)
		for _, l := range leaves {
			want, cause := stated.Plus(8 * l.Offset).Low(8 * l.Size)
			if cause != "" || l.Bitfield || want.Op != ir.OpReg && !f.isStackArgument(want) {
				continue
			}
			if got, cause := (Place{Location: s.Location}).Plus(8 * l.Offset).Low(8 * l.Size); cause != "" || got.String() != want.String() {
				return true
			}
		}
	}
	return false
}

func (f *Frame) isStackArgument(x *ir.Expr) bool {
	if x.Op != ir.OpLoad {
		return false
	}
	base, offset := x.X.Split()
	return base.Reg == f.Arch.SP && offset >= f.Arch.EntryCFA
}

// OnStack is an offset into the arguments on the stack, at the entry or at a
// return instruction.
func (f *Frame) OnStack(offset int64) debuginfo.Location {
	return MemoryAt(ir.Offset(ir.Reg(f.Arch.SP), f.Convention().StackArgs+offset))
}

// Allocator hands out the registers and the stack of one call.
type Allocator struct {
	*Frame
	// Ints and Floats are the registers that are left, and Stack the bytes used.
	Ints   []string
	Floats int
	Stack  int64
	base   int64
	// vectors counts those that are taken.
	vectors int
}

// ArgAllocator returns an Allocator that has all the argument registers of c.
func (f *Frame) ArgAllocator(c arch.Convention) *Allocator {
	return &Allocator{Frame: f, Ints: c.Args, Floats: c.FloatArgs, base: c.StackArgs}
}

// InRegisters gives each leaf a register, if there are enough for all.
func (a *Allocator) InRegisters(leaves []Leaf) (debuginfo.Location, bool) {
	floats := 0
	for _, l := range leaves {
		if l.IsFloat() {
			floats++
		}
	}
	if floats > a.Floats || len(leaves)-floats > len(a.Ints) {
		return debuginfo.Location{}, false
	}
	a.Floats -= floats
	return Scatter(leaves, func(i int) debuginfo.Location {
		if leaves[i].IsFloat() {
			a.vectors++
			return a.InVector(a.vectors - 1)
		}
		name := a.Ints[0]
		a.Ints = a.Ints[1:]
		return ValueOf(ir.Reg(name))
	}), true
}

// InVector is vector register n.
func (f *Frame) InVector(n int) debuginfo.Location { return ValueOf(ir.Vector(f.Arch.Name, n)) }

// Push passes a value on the stack.
func (a *Allocator) Push(size, align int64) debuginfo.Location {
	at := RoundUp(a.Stack, align)
	a.Stack = at + size
	return MemoryAt(ir.Offset(ir.Reg(a.Arch.SP), a.base+at))
}

// Next is where another argument would go on the stack, from the stack pointer at entry.
func (a *Allocator) Next() int64 { return a.base + a.Stack }

// Pointer passes one word, and returns the memory that it points to.
func (a *Allocator) Pointer() debuginfo.Location {
	word, ok := a.InRegisters(IntegerWords(a.WordSize(), a.WordSize()))
	if !ok {
		return MemoryAt(ir.Load(a.Push(a.WordSize(), a.WordSize()).X, a.Arch.PtrSize))
	}
	return MemoryAt(word.X)
}

var integerWord = &debuginfo.Type{Kind: debuginfo.Uint}

// IntegerWords cuts size bytes into leaves of a register each.
func IntegerWords(size, word int64) []Leaf {
	var words []Leaf
	for offset := int64(0); offset < size; offset += word {
		words = append(words, Leaf{Offset: offset, Size: word, Type: integerWord})
	}
	return words
}
