package probespec

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// comparisons lists each operator before its own prefixes.
var comparisons = []Op{OpEqual, OpNotEqual, OpLessEqual, OpGreaterEqual, OpLess, OpGreater, OpMatch}

// ParseFilter parses a filter. Its errors are of type *Error.
//
// Unlike in C, & binds before a comparison, and ! applies to a whole one.
func ParseFilter(text string) (*Filter, error) {
	s := newScanner(text, "filter")
	s.inFilter, s.split = true, true
	cond := s.or()
	switch {
	case s.at("="):
		s.expected("an operator").hint("compare with ==, or match a prefix with ~")
	case !s.atEnd():
		s.expected("an operator").hint("the operators are == != < <= > >= ~ && || ! + - * / %% & | ^ << and >>")
	}
	if s.err != nil {
		return nil, s.err
	}
	return &Filter{Text: text, Cond: cond}, nil
}

// ParseValue parses the name of a value as a filter writes it, such as len,
// req.path or $retval. Its errors are of type *Error.
func ParseValue(text string) (Value, error) {
	s := newScanner(text, "name")
	s.inFilter, s.split = true, true
	v := s.single(s.value())
	if !s.atEnd() {
		s.expected("the end of the name")
	}
	if s.err != nil {
		return nil, s.err
	}
	return v, nil
}

func (s *scanner) or() *Cond  { return s.chain(OpOr, s.and) }
func (s *scanner) and() *Cond { return s.chain(OpAnd, s.unary) }

func (s *scanner) chain(op Op, term func() *Cond) *Cond {
	a := term()
	for s.skipSpace(); s.accept(string(op)); s.skipSpace() {
		b := term()
		a = &Cond{Span: Span{a.Start, b.End}, Op: op, A: a, B: b}
	}
	return a
}

func (s *scanner) unary() *Cond {
	s.skipSpace()
	start := s.pos
	if !s.accept("!") {
		return s.comparison()
	}
	defer func(depth int) { s.depth = depth }(s.depth)
	s.descend()
	a := s.unary()
	return &Cond{Span: Span{start, a.End}, Op: OpNot, A: a}
}

func (s *scanner) comparison() *Cond {
	c := &Cond{Left: s.operand(1)}
	c.Span = c.Left.Span
	s.skipSpace()
	for _, op := range comparisons {
		if s.accept(string(op)) {
			c.Op, c.Right = op, s.operand(1)
			c.End = c.Right.End
			return c
		}
	}
	if grouped, ok := c.Left.Value.(*Condition); ok && c.Left.Mask == nil {
		return grouped.Cond
	}
	return c
}

// singleQuoted consumes the rest of a 'string', with the same escapes as a "string".
func (s *scanner) singleQuoted() string {
	start := s.pos - 1
	var text []byte
	for !s.accept("'") {
		r, multibyte, tail, err := strconv.UnquoteChar(s.rest(), '\'')
		switch {
		case err != nil:
			s.fail(s.from(start), "this quote is never closed, or holds a bad escape")
			return ""
		case multibyte:
			text = append(text, string(r)...)
		default:
			text = append(text, byte(r))
		}
		s.pos = len(s.text) - len(tail)
	}
	return string(text)
}

func (s *scanner) number() Operand {
	start := s.pos
	last, isHex := rune(0), strings.HasPrefix(strings.ToLower(strings.TrimPrefix(s.rest(), "-")), "0x")
	word := s.takeWhile(func(r rune) bool {
		sign := (r == '-' || r == '+') && (last == 0 || !isHex && (last == 'e' || last == 'E'))
		last = r
		return sign || r == '.' || isWordRune(r)
	}).Text
	if n, err := strconv.ParseUint(word, 0, 64); err == nil {
		return Operand{Kind: OperandInt, Int: n}
	}
	n, err := strconv.ParseInt(word, 0, 64)
	if err == nil {
		return Operand{Kind: OperandInt, Int: uint64(n), Negative: n < 0}
	}
	if d, err := time.ParseDuration(word); err == nil {
		return Operand{Kind: OperandDuration, Int: uint64(d), Negative: d < 0}
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil && strings.ContainsAny(word, ".eE") {
		return Operand{Kind: OperandFloat, Float: f}
	}
	if errors.Is(err, strconv.ErrRange) {
		s.fail(s.from(start), "%s does not fit in 64 bits", word)
	}
	s.fail(s.from(start), "%q is not a number or a duration", word).hint("the units of a duration are ns, us, ms, s, m and h")
	return Operand{Kind: OperandInt}
}
