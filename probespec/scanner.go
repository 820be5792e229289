package probespec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	spaces      = " \t\r\n"
	smartQuotes = "‘’‚“”„«»"
)

// scanner is a cursor over a spec or filter. It keeps its first error and then
// acts as if the text had ended, so that callers need check only once.
type scanner struct {
	text string
	pos  int
	err  *Error
	// depth counts the operations that enclose the cursor.
	depth int
	// inFilter makes quoted text a string, where a spec has a name.
	inFilter bool
	// split narrows names to identifiers, so that operators may touch them.
	split bool
}

func newScanner(text, noun string) *scanner {
	s := &scanner{text: text}
	if len(text) > MaxLength {
		s.fail(Span{MaxLength, len(text)}, "the %s is %d bytes long, and the limit is %d", noun, len(text), MaxLength)
	}
	return s
}

// failure is an error that the scanner has dealt with, still open to hints.
type failure struct{ err *Error }

func (f failure) hint(format string, args ...any) failure {
	return failure{f.err.Hint(format, args...)}
}

func (f failure) suggest(prefix, word string, candidates []string) failure {
	return failure{f.err.Suggest(prefix, word, candidates)}
}

// fail records an error unless there is one.
func (s *scanner) fail(at Span, format string, args ...any) failure {
	err := &Error{Text: s.text, Span: at, Msg: fmt.Sprintf(format, args...)}
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.text)
	return failure{err}
}

// expected fails at the cursor, with a hint if the text there came from a word
// processor or a shell.
func (s *scanner) expected(what string) failure {
	r, size := utf8.DecodeRuneInString(s.rest())
	at := Span{s.pos, s.pos + size}
	switch {
	case s.atWordEnd():
		return s.fail(at, "expected %s", what)
	case strings.ContainsRune(smartQuotes, r):
		return s.fail(at, "found the typographic quote %c", r).
			hint(`retype it as a plain quote: ' for the shell, " around a name or string`)
	case r == '\'':
		return s.fail(at, "expected %s, found a single quote", what).
			hint(`single quotes are for the shell alone; inside a spec, quote a name with "`)
	case unicode.IsSpace(r):
		return s.fail(at, "found the special space %U", r).hint("retype it as a plain space")
	default:
		return s.fail(at, "expected %s, found %q", what, s.text[at.Start:at.End])
	}
}

func (s *scanner) rest() string          { return s.text[s.pos:] }
func (s *scanner) at(prefix string) bool { return strings.HasPrefix(s.rest(), prefix) }
func (s *scanner) from(start int) Span   { return Span{start, s.pos} }
func (s *scanner) atEnd() bool           { return s.pos == len(s.text) }
func (s *scanner) atWordEnd() bool       { return s.atEnd() || isSpace(s.text[s.pos]) }

// digitAt reports whether the byte n places after the cursor is a digit.
func (s *scanner) digitAt(n int) bool {
	return s.pos+n < len(s.text) && '0' <= s.text[s.pos+n] && s.text[s.pos+n] <= '9'
}

func (s *scanner) accept(prefix string) bool {
	ok := s.at(prefix)
	if ok {
		s.pos += len(prefix)
	}
	return ok
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.expected(strconv.Quote(token))
	}
}

func (s *scanner) skipSpace() { s.pos = len(s.text) - len(strings.TrimLeft(s.rest(), spaces)) }

// takeWhile consumes the runes that ok accepts.
func (s *scanner) takeWhile(ok func(rune) bool) Name {
	start := s.pos
	s.pos = len(s.text) - len(strings.TrimLeftFunc(s.rest(), ok))
	return Name{Span: s.from(start), Text: s.text[start:s.pos]}
}

// descend counts one more level of nesting. The caller restores s.depth.
func (s *scanner) descend() {
	if s.depth++; s.depth > MaxDepth {
		s.fail(Span{s.pos, s.pos}, "nested more than %d deep, which is the limit", MaxDepth)
	}
}

// quoted consumes a double-quoted string with Go's escapes.
func (s *scanner) quoted() string {
	start := s.pos
	s.pos++
	for !s.atEnd() && !s.at(`"`) {
		s.accept(`\`)
		s.pos = min(s.pos+1, len(s.text))
	}
	if !s.accept(`"`) {
		s.fail(s.from(start), "this quote is never closed")
		return ""
	}
	text, err := strconv.Unquote(s.text[start:s.pos])
	if err != nil {
		s.fail(s.from(start), "bad escape or line break between quotes").hint(`write a backslash as \\ and a quote as \"`)
	}
	return text
}

// unsigned consumes a number in C's notation.
func (s *scanner) unsigned(what string) uint64 {
	if !s.digitAt(0) {
		s.expected(what)
		return 0
	}
	word := s.takeWhile(isWordRune)
	n, err := strconv.ParseUint(word.Text, 0, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		s.fail(word.Span, "%s does not fit in 64 bits", word.Text)
	case err != nil:
		s.fail(word.Span, "%q is not a number", word.Text).hint("write it in decimal, or in hexadecimal after 0x")
	}
	return n
}

// signed consumes a number with an optional sign. It wraps as addresses do, so
// 0xfffffffffffffff0 is -16.
func (s *scanner) signed(what string) int64 {
	if s.accept("-") {
		return -int64(s.unsigned(what))
	}
	s.accept("+")
	return int64(s.unsigned(what))
}

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }

// isIdentifier reports whether the kernel takes s as the name of an event or
// of a field.
func isIdentifier(s string) bool {
	return s != "" && (s[0] < '0' || s[0] > '9') && !strings.ContainsFunc(s, func(r rune) bool { return !isIdentifierRune(r) })
}

func isIdentifierRune(r rune) bool {
	return r == '_' || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// isWordRune reports whether r can be in an identifier of a traced language.
func isWordRune(r rune) bool {
	return r == '_' || r == '$' || r == '·' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !isWordRune(r) })
}
