package probespec

import (
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/text"
)

// Quote returns the name of a function or source file as a POINT writes it:
// unchanged if it reads back as that name, and otherwise in double quotes.
func Quote(name string) string {
	for _, next := range []string{" x", "%return"} {
		spec, err := Parse(name + next)
		if err != nil || spec.Point.Kind != AtEntry || !isBare(spec.Point.Name, name) {
			return strconv.Quote(name)
		}
	}
	return name
}

// QuoteValue is Quote for the name of a variable or a data symbol.
func QuoteValue(name string) string {
	s := newScanner(name, "name")
	if v, ok := s.value().(*Variable); ok && s.err == nil && isBare(v.Name, name) {
		return name
	}
	return strconv.Quote(name)
}

func isBare(got Name, name string) bool {
	// In a spec file, # would start a comment.
	return got.Text == name && !got.Quoted && text.Escape(name) == name && !strings.HasPrefix(name, "#")
}

// quotePattern quotes a line pattern that could swallow the next word or be
// cut short.
func quotePattern(pattern string) string {
	if strings.ContainsAny(pattern, ` "([{`) || text.Escape(pattern) != pattern {
		return strconv.Quote(pattern)
	}
	return pattern
}
