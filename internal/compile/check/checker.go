// Package check is the type checker of expressions: the operators in a spec's
// values, a filter, and the values of flags. Its operands come from the program,
// through package fetch, or from the arguments that a site already reads.
package check

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// Use is what an operand is wanted for.
type Use int

// The uses.
const (
	// AsShown is the value as a hit would show it.
	AsShown Use = iota
	// AsNumber takes a C string or an array for its address.
	AsNumber
	// AsText takes bytes for text.
	AsText
)

// Operand is a value that has been checked.
type Operand struct {
	Value *ir.Value
	// Pointer is the type of a pointer that steps by what it points to.
	Pointer *debuginfo.Type
	// Untyped marks a word that may hold a narrower number, and what is made of one.
	Untyped bool

	// path is set for what is read from the record, as ir.OpArg has it.
	path []int
	// guards hold if each variant on the way has the case that the value lies in.
	guards []*ir.Expr
	// like, if set, has the type that constants beside the value take.
	like *ir.Value
	// isTypeName marks text in which a * is a pointer, not a misplaced glob.
	isTypeName bool
}

// ErrAbsent is wrapped by an error that says only that nothing has a name.
var ErrAbsent = errors.New("no such name")

// Program reads an operand from the program.
type Program func(probespec.Value, Use) (Operand, error)

// checker checks the expressions of one text at one site.
type checker struct {
	text string
	// Operands come from program if it is set, and otherwise from args.
	program Program
	args    []ir.Arg
	// filter reads args from the record, and makes false a test of what is unreadable.
	filter bool
	isFlag bool
	// inSpan is set at an end of a span, and derives while a flag is computed from its record.
	inSpan, derives bool
	run             *Run
	// wants is what args lacked, and the program may have.
	wants []probespec.Arg
}

// Value checks a part of text whose operands are in the program.
func Value(text string, v probespec.Value, program Program) (Operand, error) {
	o, f := (&checker{text: text, program: program}).operand(v, AsNumber, nil)
	return o, f.error()
}

// Integer is Value for what must be an integer. needs names its purpose.
func Integer(text string, v probespec.Value, needs string, program Program) (Operand, error) {
	o, f := (&checker{text: text, program: program}).integer(v, needs, nil)
	return o, f.error()
}

// fault is why a part of the text makes no sense at a site.
type fault struct {
	err *probespec.Error
	// cause, if set, is the program's own error.
	cause error
	// absent is set if the site merely lacks the name, which says less than
	// any other fault does.
	absent bool
}

func (f *fault) error() error {
	switch {
	case f == nil:
		return nil
	case f.cause != nil:
		return f.cause
	default:
		return f.err
	}
}

func (c *checker) faultf(at probespec.Span, format string, args ...any) *fault {
	return &fault{err: &probespec.Error{Text: c.text, Span: at, Msg: fmt.Sprintf(format, args...)}}
}

func (f *fault) hint(format string, args ...any) *fault {
	f.err.Hints = append(f.err.Hints, fmt.Sprintf(format, args...))
	return f
}

// choices adds hints for a word that is not among names.
func (f *fault) choices(word, noun string, names []string) *fault {
	const most = 20
	f.err = f.err.Suggest("", word, names)
	if len(names) > most {
		names = append(names[:most:most], "...")
	}
	if len(names) > 0 {
		return f.hint("the %s are: %s", noun, strings.Join(names, " "))
	}
	return f
}

// operand checks v. like, if set, is the value beside it, whose type its constants take.
func (c *checker) operand(v probespec.Value, use Use, like *ir.Value) (Operand, *fault) {
	if o, ok := c.arg(v.String()); ok && IsComputed(v) {
		return o, nil
	}
	switch v := v.(type) {
	case *probespec.Literal:
		return c.literal(like, v.Operand)
	case *probespec.Binary:
		return c.bounded(v)(c.binary(v, like))
	case *probespec.Unary:
		return c.bounded(v)(c.unary(v, like))
	case *probespec.Condition:
		test, f := c.logic(v.Cond)
		return c.bounded(v)(computed(ir.Bool, 1, test), f)
	case *probespec.Call:
		if v.Text != nil {
			return c.textTest(v)
		}
	case *probespec.Cast:
		if IsComputed(v) {
			return c.bounded(v)(c.convert(v))
		}
	}
	return c.named(v, use, like)
}

// IsComputed reports whether v is an operation that this package checks.
func IsComputed(v probespec.Value) bool {
	switch v := v.(type) {
	case *probespec.Literal, *probespec.Binary, *probespec.Unary, *probespec.Condition:
		return true
	case *probespec.Call:
		return v.Text != nil
	case *probespec.Cast:
		_, _, ok := IntegerType(v.Type.Name)
		return ok && v.Type.Pointers == 0
	default:
		return false
	}
}

// named finds what v names: a value that is printed, a constant, or what the program has.
func (c *checker) named(v probespec.Value, use Use, like *ir.Value) (Operand, *fault) {
	before := c.wants
	o, f := c.leaf(v, use)
	name, isName := v.(*probespec.Variable)
	if !isName || f != nil && !f.absent || f == nil && (o.path == nil || !c.args[o.path[0]].Hidden) {
		return o, f
	}
	if constant, ok := enumerator(like, name.String()); ok {
		c.wants = before
		return constant, nil
	}
	if f != nil && like != nil && len(like.Enum) > 0 {
		return o, c.noConstant(like, name.Span, name.String())
	}
	return o, f
}

func (c *checker) leaf(v probespec.Value, use Use) (Operand, *fault) {
	if c.program == nil {
		return c.printed(v, use)
	}
	o, err := c.program(v, use)
	if err != nil {
		return o, &fault{cause: err, absent: errors.Is(err, ErrAbsent)}
	}
	return o, nil
}

// MaxNodes bounds the IR of one operand, in which each use of a part counts again.
const MaxNodes = 1500

// TooLarge returns an error for x if it is past the limits of size or depth.
func TooLarge(text string, at probespec.Span, x *ir.Expr) *probespec.Error {
	left := MaxNodes
	x.Walk(func(*ir.Expr) bool {
		left--
		return left >= 0
	})
	err := &probespec.Error{Text: text, Span: at}
	switch {
	case left < 0:
		err.Msg = fmt.Sprintf("this value takes more than %d operations", MaxNodes)
	case x.Depth() > ir.MaxExprDepth:
		err.Msg = fmt.Sprintf("this value takes more than %d steps to reach", ir.MaxExprDepth)
	default:
		return nil
	}
	return err.Hint("print its parts as values of their own")
}

// bounded passes on the result of checking v, unless it is too large.
func (c *checker) bounded(v probespec.Value) func(Operand, *fault) (Operand, *fault) {
	return func(o Operand, f *fault) (Operand, *fault) {
		if f != nil {
			return o, f
		}
		if err := TooLarge(c.text, v.Pos(), o.Value.X); err != nil {
			return o, &fault{err: err}
		}
		return o, nil
	}
}

// describe names the type of v for a message.
func describe(v *ir.Value) string {
	noun := "an integer"
	switch {
	case v.Format.NamesAddress():
		return "a name"
	case v.IsString() || v.Kind == ir.Label:
		noun = "a string"
	case v.Kind == ir.Float:
		noun = "a float"
	case v.Kind == ir.Struct:
		noun = "a struct"
	case v.Kind == ir.List:
		noun = "an array"
	case v.Kind == ir.Choice:
		noun = "a variant"
	case v.Kind == ir.Ref:
		noun = "a pointer that is followed"
	}
	if v.TypeName != "" {
		return fmt.Sprintf("%s (%s)", noun, v.TypeName)
	}
	return noun
}
