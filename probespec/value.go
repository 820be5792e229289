package probespec

import (
	"fmt"
	"strconv"
	"strings"
)

// Value is something to read at a probe. It is a pointer to one of the types
// Variable, Symbol, Member, Index, Deref, AddressOf, Register, Builtin, Delta,
// Entry, Memory, Absolute, FileOffset, Immediate, ImmediateString, Literal,
// Binary, Unary, Condition, Element, Slice, Call, Cast and Assertion.
type Value interface {
	Pos() Span
	// String returns the value as a spec writes it.
	String() string
}

// Variable is NAME[@FILE], found through debug information. Name keeps its
// leading dots, as in "s.len" and "main.counter": see Readings.
type Variable struct {
	Span
	Name, File Name
}

// Symbol is @NAME[@FILE][+OFFSET], the contents of a data symbol. File may
// also be a symbol version. Name keeps its dots: see Readings.
type Symbol struct {
	Span
	Name, File Name
	Offset     int64
	// HasOffset tells @sym+0 from @sym.
	HasOffset bool
}

// Member is X.Name or X->Name.
type Member struct {
	Span
	X     Value
	Name  Name
	Arrow bool
}

// Index is X[N].
type Index struct {
	Span
	X Value
	N int64
}

// Deref is *X.
type Deref struct {
	Span
	X Value
}

// AddressOf is &X.
type AddressOf struct {
	Span
	X Value
}

// Register is %Name.
type Register struct {
	Span
	Name string
}

// BuiltinName is the word after the dollar sign of a Builtin.
type BuiltinName string

// The builtins. The last four stand for many values, so the parser accepts
// them only as a whole argument with no name or type.
const (
	BuiltinArg     BuiltinName = "arg"    // always numbered, from 1
	BuiltinRetval  BuiltinName = "retval" // may be numbered, from 1
	BuiltinStack   BuiltinName = "stack"  // the stack pointer or, numbered from 0, a word there
	BuiltinComm    BuiltinName = "comm"
	BuiltinLatency BuiltinName = "latency"
	BuiltinGoid    BuiltinName = "goid"
	BuiltinPID     BuiltinName = "pid"
	BuiltinTID     BuiltinName = "tid"
	BuiltinCPU     BuiltinName = "cpu"
	BuiltinCaller  BuiltinName = "caller"
	BuiltinResults BuiltinName = "results"
	BuiltinParams  BuiltinName = "params"
	BuiltinLocals  BuiltinName = "locals"
	BuiltinVars    BuiltinName = "vars"
)

// Builtin is $Name, or $NameN when Numbered.
type Builtin struct {
	Span
	Name     BuiltinName
	N        int
	Numbered bool
}

// Delta is $delta(Counter), the change in a perf counter over a call.
type Delta struct {
	Span
	Counter string
}

// Entry is @entry(X), a value as it was when the function was entered.
type Entry struct {
	Span
	X Value
}

// Memory is +Offset(X), the memory at an address. The kernel's +uOffset(X)
// means the same in a user program.
type Memory struct {
	Span
	X      Value
	Offset int64
}

// Absolute is @Address, the memory at a run-time address.
type Absolute struct {
	Span
	Address uint64
}

// FileOffset is @+Offset, the memory at the probe's run-time address, less
// the probe's file offset, plus Offset.
type FileOffset struct {
	Span
	Offset int64
}

// Immediate is \N.
type Immediate struct {
	Span
	N int64
}

// ImmediateString is \"Text".
type ImmediateString struct {
	Span
	Text string
}

func (v *Variable) String() string        { return v.Name.String() + fileSuffix(v.File) }
func (v *Index) String() string           { return fmt.Sprintf("%s[%d]", operand(v.X), v.N) }
func (v *Deref) String() string           { return "*" + v.X.String() }
func (v *AddressOf) String() string       { return "&" + v.X.String() }
func (v *Register) String() string        { return "%" + v.Name }
func (v *Delta) String() string           { return "$delta(" + v.Counter + ")" }
func (v *Entry) String() string           { return "@entry(" + enclosed(v.X) + ")" }
func (v *Memory) String() string          { return fmt.Sprintf("%+d(%s)", v.Offset, enclosed(v.X)) }
func (v *Absolute) String() string        { return fmt.Sprintf("@%#x", v.Address) }
func (v *FileOffset) String() string      { return fmt.Sprintf("@+%#x", v.Offset) }
func (v *Immediate) String() string       { return fmt.Sprintf(`\%d`, v.N) }
func (v *ImmediateString) String() string { return `\` + strconv.Quote(v.Text) }

func (v *Symbol) String() string {
	s := "@" + v.Name.String() + fileSuffix(v.File)
	if v.HasOffset {
		s += fmt.Sprintf("%+d", v.Offset)
	}
	return s
}

func (v *Member) String() string {
	switch {
	case v.Arrow:
		return operand(v.X) + "->" + v.Name.String()
	case swallowsDot(v.X):
		return "(" + v.X.String() + ")." + v.Name.String()
	default:
		return operand(v.X) + "." + v.Name.String()
	}
}

func (v *Builtin) String() string {
	if v.Numbered {
		return "$" + string(v.Name) + strconv.Itoa(v.N)
	}
	return "$" + string(v.Name)
}

// enclosed prints v inside the parentheses of another value.
func enclosed(v Value) string {
	if _, isName := v.(*Variable); isName {
		return v.String()
	}
	if text, ok := v.(*Literal); ok && text.Kind == OperandString {
		return singleQuote(text.Text) // in double quotes it would be a name
	}
	return inner(v)
}

func singleQuote(text string) string {
	quoted := strconv.Quote(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

func fileSuffix(file Name) string {
	if file.Text == "" {
		return ""
	}
	return "@" + file.String()
}

// swallowsDot reports whether a dot after v would be taken into a file name or an offset.
func swallowsDot(v Value) bool {
	switch v := v.(type) {
	case *Variable:
		return v.File.Text != ""
	case *Symbol:
		return v.File.Text != "" || v.HasOffset
	default:
		return false
	}
}

// operand prints v so that a member or an index can follow it.
func operand(v Value) string {
	switch x := v.(type) {
	case *Deref, *AddressOf:
		return "(" + v.String() + ")"
	case *Cast:
		if !x.Type.StarsFirst {
			return "(" + v.String() + ")"
		}
	}
	return v.String()
}

// Reading is one way to understand a name with dots in it: a variable or
// symbol, and then members of it.
type Reading struct {
	Root    Name
	Members []Name
}

// Readings returns each way to split the name at its dots, longest root first:
// "a.b.c" alone, then member c of "a.b", then members b and c of "a".
func (n Name) Readings() []Reading {
	readings := []Reading{{Root: n}}
	for last := readings[0]; !n.Quoted; readings = append(readings, last) {
		root := last.Root
		dot := strings.LastIndexByte(root.Text, '.')
		if dot <= 0 || !isWord(root.Text[dot+1:]) {
			break
		}
		member := Name{Span: Span{root.Start + dot + 1, root.End}, Text: root.Text[dot+1:]}
		last = Reading{
			Root:    Name{Span: Span{root.Start, root.Start + dot}, Text: root.Text[:dot]},
			Members: append([]Name{member}, last.Members...),
		}
	}
	return readings
}
