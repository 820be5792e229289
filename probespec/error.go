package probespec

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goprobe/goprobe/internal/text"
)

// Error is a fault in a spec or filter, whether of syntax or of meaning.
type Error struct {
	// Text is the whole spec or filter, and Span the part at fault.
	Text string
	Span Span
	Msg  string
	// Hints are ways forward, one line each.
	Hints []string
}

// Error returns the message alone. Detail has the rest.
func (e *Error) Error() string { return e.Msg }

// Hint adds a way forward and returns e.
func (e *Error) Hint(format string, args ...any) *Error {
	e.Hints = append(e.Hints, fmt.Sprintf(format, args...))
	return e
}

// Suggest adds "did you mean" with the candidates that are close to word, if
// any are, and returns e. Each is shown after prefix, such as "@".
func (e *Error) Suggest(prefix, word string, candidates []string) *Error {
	near := text.Suggest(word, candidates)
	if len(near) == 0 {
		return e
	}
	return e.Hint("did you mean %s?", prefix+strings.Join(near, " or "+prefix))
}

// Detail returns the indented lines that go under the message: the text with
// carets at the fault, and the hints. They are safe to print on a terminal.
func (e *Error) Detail() string {
	var b strings.Builder
	if e.Text != "" {
		start := min(max(e.Span.Start, 0), len(e.Text))
		end := min(max(e.Span.End, start), len(e.Text))
		before, fault, after := excerpt(e.Text[:start]), excerpt(e.Text[start:end]), excerpt(e.Text[end:])
		fmt.Fprintf(&b, "  %s%s%s\n  %s%s\n", before, fault, after,
			strings.Repeat(" ", utf8.RuneCountInString(before)),
			strings.Repeat("^", max(utf8.RuneCountInString(fault), 1)))
	}
	for _, hint := range e.Hints {
		fmt.Fprintf(&b, "  %s\n", text.Escape(hint))
	}
	return b.String()
}

// excerpt escapes s, and leaves out its middle if it would flood a terminal.
func excerpt(s string) string {
	const keep = 80
	runes := []rune(text.Escape(strings.ReplaceAll(s, "\t", " ")))
	if len(runes) <= 2*keep+len("...") {
		return string(runes)
	}
	return string(runes[:keep]) + "..." + string(runes[len(runes)-keep:])
}
