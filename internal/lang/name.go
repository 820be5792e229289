package lang

import (
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// WithoutArgs drops type arguments, which are in brackets after a name.
func WithoutArgs(path string, opener, closer byte) string {
	for from := 1; from < len(path); {
		i := strings.IndexByte(path[from:], opener)
		if i < 0 {
			break
		}
		head, tail := path[:from+i], path[from+i:]
		end := Closing(tail, opener, closer)
		if end < 0 || strings.HasSuffix(head, ".") || strings.HasSuffix(strings.TrimSuffix(head, "<"), "operator") {
			from += i + 1
			continue
		}
		head = strings.TrimSuffix(strings.TrimSuffix(head, "::"), " ")
		path, from = head+tail[end+1:], max(len(head), 1)
	}
	return path
}

// Closing returns the index of the bracket that closes s[0], or -1.
func Closing(s string, opener, closer byte) int {
	depth := 0
	for i := range len(s) {
		switch {
		case s[i] == opener:
			depth++
		case s[i] == closer && (i == 0 || s[i-1] != '-'): // not the arrow of fn() -> T
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// WithAndWithoutArgs returns each path without its <type arguments> and with them.
func WithAndWithoutArgs(paths ...string) []string {
	var all []string
	for _, path := range paths {
		for _, s := range []string{WithoutArgs(path, '<', '>'), path} {
			if !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// Demangle spells out a symbol of C++ or Rust.
func Demangle(symbol string, options ...demangle.Option) (string, error) {
	// The limit keeps a hostile symbol from expanding without end.
	return demangle.ToString(symbol, append(options, demangle.NoABITags, demangle.MaxLength(14))...)
}
