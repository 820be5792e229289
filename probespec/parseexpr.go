package probespec

import (
	"regexp"
	"slices"
	"strings"
)

// arithmetic lists the operators of a Binary.
var arithmetic = []Op{OpShl, OpShr, OpAdd, OpSub, OpBitOr, OpXor, OpMul, OpDiv, OpRem, OpBitAnd}

// memoryStart tells -8(%di) from the number -8.
var memoryStart = regexp.MustCompile(`^[-+]u?[-+]?[0-9]\w*\(`)

// expression consumes all that brackets may hold, and the spaces around it.
func (s *scanner) expression() Operand {
	c := s.or()
	if c.Op == OpNonzero {
		return c.Left
	}
	return Operand{Span: c.Span, Value: &Condition{c}}
}

// operand consumes arithmetic whose operators bind at least so tightly.
func (s *scanner) operand(precedence int) Operand {
	defer func(depth int) { s.depth = depth }(s.depth)
	x := s.atom()
	for {
		s.skipSpace()
		if s.at("as ") {
			x = s.rustCast(x)
			continue
		}
		i := slices.IndexFunc(arithmetic, func(op Op) bool { return s.at(string(op)) })
		if i < 0 || s.at("&&") || s.at("||") || arithmetic[i].precedence() < precedence {
			return x
		}
		op := arithmetic[i]
		s.accept(string(op))
		s.descend()
		y := s.operand(op.precedence() + 1)
		span := Span{x.Start, y.End}
		if op == OpBitAnd && x.Kind == OperandValue && x.Mask == nil && y.Mask == nil {
			x.Span, x.Mask = span, &y
		} else {
			x = Operand{Span: span, Value: &Binary{span, op, x.Expr(), y.Expr()}}
		}
	}
}

// operandOf is the inverse of Operand.Expr.
func operandOf(v Value) Operand {
	switch v := v.(type) {
	case *Literal:
		return v.Operand
	case *Binary:
		if x, y := operandOf(v.X), operandOf(v.Y); v.Op == OpBitAnd && x.Kind == OperandValue && x.Mask == nil && y.Mask == nil {
			x.Span, x.Mask = v.Span, &y
			return x
		}
	}
	return Operand{Span: v.Pos(), Value: v}
}

func (s *scanner) atom() Operand {
	s.skipSpace()
	start := s.pos
	var o Operand
	switch {
	case s.at(`"`) && (s.inFilter || !s.atQuotedPath()):
		o = Operand{Kind: OperandString, Text: s.quoted()}
	case s.accept("'"):
		o = Operand{Kind: OperandString, Text: s.singleQuoted()}
	case (!s.inFilter || !s.digitAt(1)) && memoryStart.MatchString(s.rest()):
		o.Value = s.value()
	case s.digitAt(0) || s.at("-") && s.digitAt(1):
		o = s.number()
	case s.at("-") && !s.at("->") || s.at("^"):
		defer func(depth int) { s.depth = depth }(s.depth)
		s.pos++
		op := Op(s.text[start:s.pos])
		s.descend()
		x := s.atom().Expr()
		o.Value = &Unary{s.from(start), op, x}
	default:
		o = operandOf(s.single(s.value()))
		if name, ok := o.Value.(*Variable); ok && s.inFilter && name.Name.Quoted && name.File.Text == "" && o.Mask == nil {
			o = Operand{Kind: OperandString, Text: name.Name.Text} // ("abc") on its own
		}
		// Printed back, these would read as a string or a number.
		if s.inFilter && s.err == nil && o.Value != nil && startsLikeConstant(o.Value) {
			s.fail(s.from(start), "a filter cannot spell this value").hint("give it a NAME= in the spec, and use that here")
		}
	}
	o.Span = s.from(start)
	return o
}

func startsLikeConstant(v Value) bool {
	switch v := v.(type) {
	case *Variable:
		return v.Name.Quoted
	case *Memory:
		return v.Offset < 0
	case *Member, *Index, *Element, *Slice, *Assertion:
		return startsLikeConstant(Operands(v)[0])
	default:
		return false
	}
}

// atQuotedPath tells the name in "a b".c from a string.
func (s *scanner) atQuotedPath() bool {
	trial := *s
	trial.quoted()
	return trial.at(".") || trial.at("->") || trial.at("[") || trial.at("@")
}

func (s *scanner) parenthesised() Value {
	s.expect("(")
	s.skipSpace()
	start := s.pos
	x := s.expression().Expr()
	if s.at(":") {
		s.expected(`")"`).hint("a :TYPE goes at the end of the whole value; inside it, cast as in (s32)x")
	}
	s.expect(")")
	// Quotes with nothing else in their parentheses make a name.
	if text, ok := x.(*Literal); ok && text.Kind == OperandString && s.text[start] == '"' {
		if text.Text == "" && !s.inFilter {
			s.fail(text.Span, "a name cannot be empty")
		}
		return &Variable{Span: text.Span, Name: Name{Span: text.Span, Text: text.Text, Quoted: true}}
	}
	return x
}

// subscript consumes what follows the [ after x.
func (s *scanner) subscript(start int, x Value) Value {
	s.skipSpace()
	trial := *s
	n := trial.signed("")
	if trial.skipSpace(); trial.accept("]") {
		s.pos = trial.pos
		return &Index{s.from(start), x, n}
	}
	var low, high Value
	if !s.at(":") || s.at("::") {
		low = s.expression().Expr()
	}
	if !s.accept(":") {
		s.expect("]")
		if n, ok := low.(*Literal); ok && n.Kind == OperandInt {
			return &Index{s.from(start), x, int64(n.Int)}
		}
		return &Element{s.from(start), x, low}
	}
	if s.skipSpace(); !s.at("]") {
		high = s.expression().Expr()
	}
	s.expect("]")
	return &Slice{s.from(start), x, low, high}
}

// call consumes len(X) or a test of text, if the cursor is at one.
func (s *scanner) call() (Value, bool) {
	start := s.pos
	for _, name := range []Function{FuncLen, FuncContains, FuncEndsWith} {
		if !s.at(string(name) + "(") {
			continue
		}
		// len(int)::calls is a static variable of a C++ function.
		if after := s.rest()[len(name):]; strings.HasPrefix(after[max(bracketed(after), 0):], "::") {
			break
		}
		s.accept(string(name) + "(")
		v := &Call{Func: name, X: s.expression().Expr()}
		if name != FuncLen {
			if !s.accept(",") {
				s.expected(`","`).hint(`as in %s(path, "abc")`, name)
			}
			v.Text = s.expression().Expr()
		}
		s.expect(")")
		v.Span = s.from(start)
		return v, true
	}
	return nil, false
}

// orSplit runs parse with names that may hold operators and, if that fails, with
// names that may not. The error is that of the attempt which got further.
func orSplit[T any](s *scanner, parse func() T) T {
	before := *s
	whole := parse()
	if s.err == nil || before.err != nil || s.split {
		return whole
	}
	failed := *s
	*s = before
	s.split = true
	parts := parse()
	if s.split = false; s.err != nil && s.err.Span.Start <= failed.err.Span.Start {
		*s = failed
	}
	return parts
}

// Split parses again an argument of a spec's text, with each / - % < or ~ in its
// names taken as an operator. It fails if that makes no sense.
func Split(text string, arg Arg) (Arg, bool) {
	if arg.Start < 0 || arg.Start >= arg.End || arg.End > len(text) {
		return arg, false
	}
	s := &scanner{text: text[:arg.End], pos: arg.Start, split: true}
	again := s.arg()
	return again, s.err == nil && s.atEnd()
}

// ParseArgs parses the value of a flag: [NAME=]VALUE[:TYPE], or several with commas
// between them. VALUE is written as in a filter. Its errors are of type *Error.
func ParseArgs(text string) ([]Arg, error) {
	s := newScanner(text, "value")
	s.inFilter, s.split = true, true
	var args []Arg
	for more := true; more; more = s.accept(",") {
		s.skipSpace()
		args = append(args, s.named(func() Value { return s.expression().Expr() }))
		s.skipSpace()
	}
	if !s.atEnd() {
		s.expected("the end of the value")
	}
	if s.err != nil {
		return nil, s.err
	}
	return args, nil
}
