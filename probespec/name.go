package probespec

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	openers = "([{<"
	closers = ")]}>"
)

// operators are the spellings that follow the word "operator" in a C++ name,
// each before its own prefixes. Their brackets need not balance.
var operators = []string{
	" new", " delete", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "==", "!=", "->", "++",
	"+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<", ">", "=", "%",
}

// qualifiers may follow a C++ signature. No value starts like one of them.
var qualifiers = []string{" const", " volatile", " &&", " &"}

// name consumes a quoted name, or a bare one by repeated calls of step, which
// consumes a piece of it and reports whether there was one.
func (s *scanner) name(what string, step func() bool) Name {
	start := s.pos
	if s.at(`"`) {
		text := s.quoted()
		if text == "" {
			s.fail(s.from(start), "a name cannot be empty")
		}
		return Name{Span: s.from(start), Text: text, Quoted: true}
	}
	for !s.atEnd() && step() {
	}
	if s.pos == start {
		s.expected(what)
	}
	return Name{Span: s.from(start), Text: s.text[start:s.pos]}
}

// pointName consumes the name of a function or source file. As in perf, a
// backslash takes the meaning from the next character.
func (s *scanner) pointName(what string) Name {
	name := s.name(what, s.pointPiece)
	if name.Quoted || !strings.Contains(name.Text, `\`) {
		return name
	}
	var b strings.Builder
	for i := 0; i < len(name.Text); i++ {
		if name.Text[i] == '\\' && i+1 < len(name.Text) {
			i++
		}
		b.WriteByte(name.Text[i])
	}
	return Name{Span: name.Span, Text: b.String(), Quoted: true}
}

func (s *scanner) pointPiece() bool {
	r, size := utf8.DecodeRuneInString(s.rest())
	switch {
	case s.accept("::"), s.accept("@@"), s.operator(), s.percentEscape():
		return true
	case r == '\\':
		size = min(2, len(s.rest()))
	case strings.ContainsRune(openers, r):
		s.brackets()
		for r == '(' && s.qualifier() {
		}
		return true
	case r == '+' || r == ':':
		if s.digitAt(1) || r == ':' && (len(s.rest()) == 1 || isSpace(s.rest()[1])) {
			return false
		}
	case strings.ContainsRune(`@;%='" `+closers+smartQuotes, r), !unicode.IsPrint(r):
		return false
	}
	s.pos += size
	return true
}

// valueName consumes the name of a variable, a symbol or their file.
func (s *scanner) valueName(what string) Name { return s.name(what, s.valuePiece) }

func (s *scanner) valuePiece() bool {
	r, size := utf8.DecodeRuneInString(s.rest())
	switch {
	case isWordRune(r):
	case r == '.':
		if next, _ := utf8.DecodeRuneInString(s.rest()[1:]); !isWordRune(next) && next != '.' && (next != '/' || s.split) {
			return false
		}
	case s.accept("::"):
		return true
	case s.split:
		return false
	case s.accept("@@"), s.percentEscape():
		return true
	case r == '(' || r == '<' || r == '{':
		s.brackets()
		return true
	case r == '-':
		if s.at("->") || s.atNegativeOffset() {
			return false
		}
	case r != '/' && r != '~':
		return false
	}
	s.pos += size
	return true
}

// atNegativeOffset tells the minus of @sym-8 from the hyphen of @sym@part-2.c.
func (s *scanner) atNegativeOffset() bool {
	after := strings.TrimLeftFunc(s.rest()[1:], isWordRune)
	return s.digitAt(1) && (after == "" || !strings.ContainsRune("./-+", rune(after[0])) || strings.HasPrefix(after, "->"))
}

// percentEscape consumes a %2e, which Go writes for a dot in a package name.
func (s *scanner) percentEscape() bool {
	ok := s.at("%") && s.digitAt(1)
	if ok {
		s.pos += 2
	}
	return ok
}

func (s *scanner) operator() bool {
	before, ok := strings.CutSuffix(s.text[:s.pos], "operator")
	if last, _ := utf8.DecodeLastRuneInString(before); !ok || isWordRune(last) || s.at("%return") {
		return false
	}
	for _, op := range operators {
		if rest, ok := strings.CutPrefix(s.rest(), op); ok && (op[0] != ' ' || !startsWord(rest)) {
			return s.accept(op)
		}
	}
	return false
}

func (s *scanner) qualifier() bool {
	for _, q := range qualifiers {
		rest, ok := strings.CutPrefix(s.rest(), q)
		if ok && (rest == "" || strings.HasPrefix(rest, "%return") || isSpace(rest[0]) ||
			q[1] != '&' && strings.ContainsRune("@:;+", rune(rest[0]))) {
			return s.accept(q)
		}
	}
	return false
}

func startsWord(s string) bool {
	r, _ := utf8.DecodeRuneInString(s)
	return isWordRune(r)
}

// brackets consumes from an opening bracket to its partner.
func (s *scanner) brackets() {
	n := bracketed(s.rest())
	if n < 0 {
		s.fail(Span{s.pos, s.pos + 1}, "this bracket is never closed").
			hint("if it is part of the name, put the name in double quotes")
		return
	}
	s.pos += n
}

// bracketed returns the length of the bracketed text that s starts with, or -1.
// Only brackets of the first one's kind count, as the others may be operators.
func bracketed(s string) int {
	closer := closers[strings.IndexByte(openers, s[0])]
	depth := 0
	for i := range len(s) {
		switch {
		case s[i] == s[0]:
			depth++
		case s[i] == closer && (closer != '>' || s[i-1] != '-'):
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
