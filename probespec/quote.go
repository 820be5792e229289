package probespec

import (
	"strconv"
	"strings"
	"unicode"
)

// quote writes s between double quotes, with Go's escapes.
func quote(s string) string { return strconv.Quote(s) }

func bareOrQuoted(s string, bare bool) string {
	if bare {
		return s
	}
	return quote(s)
}

func isBarePattern(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' })
}

// isWordRune reports whether r can be in an identifier of a traced language.
func isWordRune(r rune) bool {
	return r == '_' || r == '$' || r == '·' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !isWordRune(r) })
}
