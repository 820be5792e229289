// Package debuginfo reads DWARF: functions, lines, variables, types and
// locations. All addresses are link-time addresses.
package debuginfo

import (
	"errors"
	"iter"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/probe"
)

// ErrNoDWARF means that a file has no debugging information.
var ErrNoDWARF = errors.New("no DWARF debugging information")

// Options say how to find the files that DWARF refers to. Each may be nil.
type Options struct {
	// Alt returns the supplementary file of dwz, or nil if there is none.
	Alt func() (*elfsym.File, error)
	// Package returns the .dwp file.
	Package func() (*elfsym.File, error)
	// Split yields the files that may be the named .dwo file.
	Split func(compDir, name string) iter.Seq[*elfsym.File]
}

// Data is the DWARF of one binary. It reads on demand, and neither it nor
// what it returns is safe for concurrent use.
type Data struct{}

// Open reads the DWARF of bin from debug, its separate debug file, or from
// bin itself if debug is nil.
func Open(bin, debug *elfsym.File, o Options) (*Data, error) { return nil, ErrNoDWARF }

// Close closes the files that Options supplied.
func (d *Data) Close() error { return nil }

// Gaps describes what lookups so far could not see, such as missing .dwo files.
func (d *Data) Gaps() []string { return nil }

// Language is a family of source languages.
type Language uint8

// The languages that are told apart.
const (
	OtherLanguage Language = iota
	C
	CPlusPlus
	Go
	Rust
	Assembly
)

// Range is the addresses [Low, High).
type Range struct{ Low, High uint64 }

// Position is a place in the source. File is joined to the build directory.
type Position struct {
	File string
	Line int
}

// Function is one body of machine code for a source function: the function
// itself, a clone of it, or an inlined copy.
type Function struct {
	// Name is qualified as in the source, without parameters: "ns::T::f",
	// "f<int>", "krate::m::{impl#0}::f", "main.(*T).M". A clone has the name
	// of its original: only its ELF symbol tells it apart.
	Name string
	// LinkageName is the mangled name, if there is one.
	LinkageName string
	Language    Language
	// Entry is where execution starts. It need not be the lowest address.
	Entry  uint64
	Ranges []Range
	// Caller is what an inlined copy was inlined into, and nil otherwise.
	Caller *Function
	// Trampoline marks a wrapper that the compiler made, as Go's ABI wrappers.
	Trampoline bool
	// CustomConvention means that the compiler declares that it changed how
	// arguments or results are passed (DW_CC_nocall). gcc does not say so.
	CustomConvention bool
}

// Functions returns every body of the functions called name, by address. The
// name may be a linkage name, may leave out template or type arguments, and
// may leave out leading "scope::" qualifiers: compare Name to rank the results.
func (d *Data) Functions(name string) ([]*Function, error) { return nil, nil }

// MatchFunctions is Functions for the qualified names that match accepts.
// It reads every unit.
func (d *Data) MatchFunctions(match func(name string) bool) ([]*Function, error) { return nil, nil }

// FunctionAt returns the innermost function at addr, which may be an inlined
// copy, or nil if DWARF describes none.
func (d *Data) FunctionAt(addr uint64) (*Function, error) { return nil, nil }

// Frames returns the functions at addr, innermost first, with Addr unset.
func (d *Data) Frames(addr uint64) ([]probe.Frame, error) { return nil, nil }

// Copies returns every body of the same source function, f among them.
func (f *Function) Copies() ([]*Function, error) { return nil, nil }

// Inlined reports whether f is an inlined copy.
func (f *Function) Inlined() bool { return f.Caller != nil }

// Outermost returns the function whose frame f runs in.
func (f *Function) Outermost() *Function { return f }

// Contains reports whether addr is in f's code.
func (f *Function) Contains(addr uint64) bool { return false }

// Decl returns where the function is defined.
func (f *Function) Decl() Position { return Position{} }

// CallSite returns where an inlined copy was called.
func (f *Function) CallSite() Position { return Position{} }

// UnitName returns the main source file of f's compilation unit.
func (f *Function) UnitName() string { return "" }

// Producer names the compiler.
func (f *Function) Producer() string { return "" }

// BodyStart returns the first address at which the parameters' locations
// hold: after the prologue in unoptimised code, and otherwise Entry. A loop
// may jump back to it.
func (f *Function) BodyStart() uint64 { return f.Entry }

// Result returns the return type, of kind Void if there is none. Go's results
// are among Params instead.
func (f *Function) Result() *Type { return nil }

// Params returns the parameters in the order of the source, with "this" and
// with those that were optimised out.
func (f *Function) Params() []*Variable { return nil }

// Variadic reports whether the parameters end in C's "...".
func (f *Function) Variadic() bool { return false }

// Line is a place where a probe on a source line goes.
type Line struct {
	Position
	Addr uint64
	// Func is the function or inlined copy that the line belongs to.
	Func *Function
}

// Lines returns where each of f's own lines starts, ordered by line.
func (f *Function) Lines() ([]Line, error) { return nil, nil }

// FileLines returns where the lines first to last of a file start, in every
// body that has them, ordered by file, line and address. The file is a whole
// path or its last components.
func (d *Data) FileLines(file string, first, last int) ([]Line, error) { return nil, nil }

// SourceFiles returns the sorted paths of all files in the line tables.
func (d *Data) SourceFiles() ([]string, error) { return nil, nil }

// PositionAt returns the source line of addr, or the zero Position.
func (d *Data) PositionAt(addr uint64) (Position, error) { return Position{}, nil }

// Variable is a parameter, a local or a global.
type Variable struct {
	// Name is qualified for a global: "ns::T::count", "main.counter".
	Name        string
	LinkageName string
	Language    Language
	Type        *Type
	// Param marks a parameter, and Result one that is a result in Go.
	Param, Result bool
	// Artificial marks what the compiler declared, such as "this".
	Artificial bool
	// External marks a global that other units can see.
	External bool
}

// Decl returns where the variable is declared.
func (v *Variable) Decl() Position { return Position{} }

// UnitName returns the main source file of v's compilation unit.
func (v *Variable) UnitName() string { return "" }

// Static returns the location of a global or a static local. For a variable
// that is only declared, it is Unavailable and Declaration is true.
func (v *Variable) Static() Location { return Location{} }

// Declaration reports whether v is defined elsewhere, as in a library.
func (v *Variable) Declaration() bool { return false }

// Globals returns the definitions of the globals called name, which is matched
// as by Functions. If there is none it returns one declaration, if any.
func (d *Data) Globals(name string) ([]*Variable, error) { return nil, nil }

// GlobalAt returns the global or static local that starts at addr, or nil.
// The name of its symbol, which may be empty, speeds the search.
func (d *Data) GlobalAt(addr uint64, symbol string) (*Variable, error) { return nil, nil }

// TypeNamed returns the definition of the type with a qualified name, or nil.
func (d *Data) TypeNamed(name string) (*Type, error) { return nil, nil }

// GoTypes yields the Go types that have a RuntimeType. It reads every unit.
func (d *Data) GoTypes() ([]*Type, error) { return nil, nil }

// Scope is what a function can see just before one instruction runs.
type Scope struct {
	Func *Function
	Addr uint64
}

// ScopeAt returns f's scope at addr. Several lines can start at one address,
// each with its own values: line says which is meant, and 0 means the entry of
// f if addr is that, and otherwise the last.
func (f *Function) ScopeAt(addr uint64, line int) *Scope { return &Scope{Func: f, Addr: addr} }

// Variables returns the parameters and then the locals in scope, outermost
// first, without those that are shadowed.
func (s *Scope) Variables() []*Variable { return nil }

// Lookup returns the variable that name means here: a local, a parameter, or a
// global of this unit, searching the enclosing namespaces. Otherwise it is nil,
// and Data.Globals is the next place to look.
func (s *Scope) Lookup(name string) *Variable { return nil }

// UnitGlobals returns the globals that the scope's unit defines or declares.
func (s *Scope) UnitGlobals() []*Variable { return nil }

// Locate returns where v is. v is a global, or comes from s or s.Func.
func (s *Scope) Locate(v *Variable) Location { return Location{} }

// LiveRanges returns the addresses at which v has a location.
func (s *Scope) LiveRanges(v *Variable) []Range { return nil }

// LiveLines returns up to n lines, the nearest to the scope's, at which a
// probe can read v, in ascending order.
func (s *Scope) LiveLines(v *Variable, n int) []int { return nil }

// LocationKind says how a Location gives a value.
type LocationKind uint8

// The kinds of Location.
const (
	// Unavailable cannot be read; Cause says why.
	Unavailable LocationKind = iota
	// Memory is at the address X. A global's X is a plain probe.OpAddr.
	Memory
	// Value is the low bytes of X: a register, a constant or a computation.
	Value
	// Pieces is the concatenation of Pieces, lowest first. They may cover
	// less than the type, and then the rest is optimised out.
	Pieces
	// ThreadLocal is at Offset in the binary's block of thread-local storage.
	ThreadLocal
)

// InPrologue is the Cause for a variable whose place the prologue has not yet
// filled. At a function's Entry, the calling convention still finds it.
const InPrologue = "not stored yet: the function's prologue has not run"

// Location is where a value is at one instruction.
type Location struct {
	Kind   LocationKind
	X      *probe.Expr
	Pieces []Piece
	Offset uint64
	// Cause is probe.OptimizedOut, InPrologue, or another phrase.
	Cause string
	// Target is where the object is that an Unavailable pointer would point
	// to, if the compiler kept the object but not its address.
	Target *Location
}

// Piece is Bits bits of a value. Its Location is Memory, Value or Unavailable.
type Piece struct {
	Bits int64
	Location
}

// Kind classifies a Type.
type Kind uint8

// The kinds of Type.
const (
	// Invalid is damaged or not understood.
	Invalid Kind = iota
	Void
	Bool
	Int
	Uint
	// Char and Uchar are one byte; wider characters are Int or Uint, with UTF set.
	Char
	Uchar
	Float
	Complex
	Enum
	Pointer
	// Reference is a C++ reference of either sort.
	Reference
	MemberPointer
	Array
	// Struct is also a C++ class, and a Rust enum with fields (see Variants).
	Struct
	Union
	Func
	Typedef
	// Qualified is const, volatile, restrict or _Atomic.
	Qualified
)

// Type is a node of the type graph, which is read as it is walked and may have
// cycles. No method returns a nil Type.
type Type struct {
	Kind Kind
	// Name is qualified, without "struct". It is empty for an unnamed type, and
	// is the keyword for Qualified.
	Name     string
	Language Language
	// UTF marks a Unicode character, such as char16_t or Rust's char.
	UTF bool
	// Vector marks an Array that is a SIMD vector.
	Vector bool
	// GoKind is the reflect.Kind of a Go type, or 0. It is on the type that
	// Underlying returns, if not on a typedef of it.
	GoKind uint8
	// RuntimeType is Go's DW_AT_go_runtime_type: the offset of the type's
	// descriptor from the symbol runtime.types (before Go 1.22, its address).
	RuntimeType uint64
}

// String spells the type as its language does.
func (t *Type) String() string { return t.Name }

// Underlying strips typedefs and qualifiers.
func (t *Type) Underlying() *Type { return t }

// Elem returns what a pointer, reference, array, typedef or qualifier applies
// to, an enum's integer type or a function's result. An array of several
// dimensions is an array of arrays.
func (t *Type) Elem() *Type { return t }

// Size returns the size in bytes, or -1 if it is not known.
func (t *Type) Size() int64 { return -1 }

// Align returns the alignment that the source asked for, or 0.
func (t *Type) Align() int64 { return 0 }

// Len returns the length of an Array, or -1 if it is flexible or variable.
func (t *Type) Len() int64 { return -1 }

// Incomplete reports whether the binary only declares a Struct or Union.
func (t *Type) Incomplete() bool { return false }

// Members returns the base classes and data members of a Struct or Union.
func (t *Type) Members() []Member { return nil }

// Enumerators returns the named values of an Enum.
func (t *Type) Enumerators() []probe.Enumerator { return nil }

// Signed reports whether an integer, character or Enum has a sign.
func (t *Type) Signed() bool { return false }

// TemplateArgs returns the types that a template was instantiated with.
func (t *Type) TemplateArgs() []*Type { return nil }

// Variants returns the cases of a Rust enum, or nil for any other type.
func (t *Type) Variants() *Variants { return nil }

// PassedByReference reports whether C++ passes and returns the type through a
// hidden pointer, because it is not trivial to copy or destroy.
func (t *Type) PassedByReference() bool { return false }

// Member is a part of a Struct or Union.
type Member struct {
	// Name is empty for an anonymous member and for a base class.
	Name string
	Type *Type
	// BitOffset counts from the least significant bit of the first byte.
	BitOffset int64
	// BitSize is 0 unless the member is a bitfield.
	BitSize int64
	// Base marks a base class, and Virtual one that only Address can find.
	Base, Virtual bool
	// Artificial marks what the compiler added, such as a vtable pointer.
	Artificial bool
	// Embedded marks an embedded field in Go.
	Embedded bool
	// Static marks a C++ static member, which has no offset: see Variable.
	Static bool
}

// Address returns where the member is, given the address of its object.
func (m *Member) Address(object *probe.Expr) Location { return Location{} }

// Variable returns the definition of a Static member, or else its declaration.
func (m *Member) Variable() *Variable { return nil }

// Variants is the cases of a Rust enum. All offsets count from the enum.
type Variants struct {
	// Tag tells the cases apart. It is nil if there is only one.
	Tag   *Member
	Cases []Variant
}

// Variant is one case: a Member named for it, whose type holds its fields.
type Variant struct {
	Member
	// Match is the values of the tag, zero-extended. It is empty for the default.
	Match []uint64
}
