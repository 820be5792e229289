package lang

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/ir"
)

// glibc gives each thread a vector of its modules' blocks. An element is two
// words, and starts with the block's address. Element 0 has the generation of
// the set of modules that the vector reflects, and element -1 its length.
//
// A thread allocates a block, and brings its vector up to date, only when it
// uses a thread-local. Until then an element may be that of an unloaded module
// which had the same number.
const (
	notAllocated = "this thread has not used the library's thread-locals yet"
	staleVector  = "this thread has not used the library's thread-locals since a library was loaded or unloaded"
)

// dynamicTLS returns where a thread-local of a library is.
func (f *Frame) dynamicTLS(d *elfsym.DynamicTLS) Place {
	if needed, _ := f.ELF.ELF.ImportedLibraries(); slices.ContainsFunc(needed, isMusl) {
		return Pointee(nil, "it is in musl's dynamic thread-local storage, which is not supported")
	}
	if d.Descriptor {
		return Pointee(ir.Offset(f.described(ir.Addr(d.Slot)), d.Offset), "")
	}
	module := f.word(ir.Addr(d.Slot), 0)
	addr := f.block(module, f.isCurrent(module, d.Resolver))
	if !d.WholeBlock {
		addr = ir.Apply(ir.OpAdd, addr, f.word(ir.Addr(d.Slot), 1))
	}
	return Pointee(ir.Offset(addr, d.Offset), "")
}

func isMusl(library string) bool {
	return library == "libc.so" || strings.HasPrefix(library, "libc.musl")
}

// word returns word n from addr.
func (f *Frame) word(addr *ir.Expr, n int64) *ir.Expr {
	return ir.Load(ir.Offset(addr, n*f.WordSize()), f.Arch.PtrSize)
}

// pair returns the address of element n of an array of two-word elements.
func (f *Frame) pair(array, n *ir.Expr) *ir.Expr {
	return ir.Apply(ir.OpAdd, array, ir.Apply(ir.OpMul, n, ir.Const(2*f.WordSize())))
}

func (f *Frame) threadVector() *ir.Expr {
	if f.Arch.Name == ir.ARM64 {
		return f.word(ir.ThreadPointer(), 0)
	}
	return f.word(ir.ThreadPointer(), 1)
}

func atMost(x, y *ir.Expr) *ir.Expr { return ir.Not(ir.Apply(ir.OpBelow, y, x)) }

// block returns the thread's block of a module, given a test that the element is that module's.
func (f *Frame) block(module, current *ir.Expr) *ir.Expr {
	vector := f.threadVector()
	addr := f.word(f.pair(vector, module), 0)
	allocated := ir.And(module, atMost(module, f.word(vector, -2)), addr, ir.Offset(Field(addr, 0, 8*f.WordSize(), true), 1))
	return ir.Check(allocated, ir.Check(current, addr, staleVector), notAllocated)
}

// described does what a TLS descriptor's function would. Its argument is either
// an offset from the thread pointer, or points to a module's number, an offset
// and the generation in which the module was loaded.
func (f *Frame) described(descriptor *ir.Expr) *ir.Expr {
	arg := f.word(descriptor, 1)
	isOffset := ir.Apply(ir.OpLess, arg, ir.Const(0))
	if f.Arch.Name == ir.ARM64 {
		// There an offset is positive, like a pointer. The function may start with bti.
		const returnsArg = -0x29a0fc3f06bffc00 // ldr x0, [x0, #8]; ret
		code := f.word(descriptor, 0)
		isOffset = ir.Or(equals(ir.Load(code, 8), returnsArg), equals(ir.Load(ir.Offset(code, 4), 8), returnsArg))
	}
	block := f.block(f.word(arg, 0), atMost(f.word(arg, 2), f.word(f.threadVector(), 0)))
	return ir.If(isOffset, ir.Apply(ir.OpAdd, ir.ThreadPointer(), arg), ir.Apply(ir.OpAdd, block, f.word(arg, 1)))
}

func equals(x *ir.Expr, n int64) *ir.Expr { return ir.Apply(ir.OpEq, x, ir.Const(n)) }

// isCurrent tests that the thread's vector is no older than a module.
func (f *Frame) isCurrent(module *ir.Expr, resolver uint64) *ir.Expr {
	own := f.word(f.threadVector(), 0)
	// The first generation is the modules that the program starts with, which stay.
	isFirst := atMost(own, ir.Const(1))
	if f.Arch.Name != ir.AMD64 || resolver == 0 {
		return isFirst
	}
	// Only __tls_get_addr tells where the linker keeps the process's generation.
	// It starts: [endbr64;] mov %fs:8,%rdx; mov GENERATION(%rip),%rax.
	const endbr64, first, second = 0xfa1e0ff3, 0x00000825148b4864, 0x058b4800
	code := f.word(ir.Addr(resolver), 0)
	code = ir.Apply(ir.OpAdd, code, ir.Apply(ir.OpMul, equals(ir.Load(code, 4), endbr64), ir.Const(4)))
	recognised := ir.And(equals(ir.Load(code, 8), first), equals(ir.Load(ir.Offset(code, 8), 4), second))
	generation := ir.Apply(ir.OpAdd, ir.Offset(code, 16), Field(ir.Load(ir.Offset(code, 12), 4), 0, 32, true))

	// Before glibc 2.39 a vector may lag for good, so the module's own generation is
	// needed too. From 2.34, the table of those is five words earlier: a length, a
	// link, and a generation and a link map for each module. That the map starts
	// with this file's load address proves the layout.
	table := f.word(generation, -5)
	element := f.pair(ir.Offset(table, 16), module)
	noOlder := ir.And(
		ir.Apply(ir.OpBelow, module, f.word(table, 0)), atMost(f.word(element, 0), own),
		ir.Apply(ir.OpEq, f.word(f.word(element, 1), 0), ir.Addr(0)),
	)
	return ir.Or(isFirst, ir.And(recognised, ir.Or(ir.Apply(ir.OpEq, own, f.word(generation, 0)), noOlder)))
}
