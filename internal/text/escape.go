// Package text prepares words from users and binaries for people to read.
package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape makes s safe to print as part of one line on a terminal. Control
// characters, other unprintable ones and bytes that are not UTF-8 become Go
// escapes such as \n and \x1b. Quotes and backslashes stay as they are, so
// escaping twice changes nothing.
func Escape(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// ShellQuote returns s as one word of a command that a message suggests.
func ShellQuote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:=@%,"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
