package render

import (
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

const hexDigits = "0123456789abcdef"

// plainPrefix returns how many leading bytes need no escape in either format.
func plainPrefix(s []byte) int {
	for i, c := range s {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(s)
}

// appendText appends s quoted as in Go, so that nothing in it reaches a
// terminal raw.
func appendText(out, s []byte) []byte {
	if plainPrefix(s) == len(s) {
		return append(append(append(out, '"'), s...), '"')
	}
	return strconv.AppendQuote(out, unsafe.String(unsafe.SliceData(s), len(s)))
}

// appendBare is appendText without the quotes.
func appendBare(out, s []byte) []byte {
	if plainPrefix(s) == len(s) {
		return append(out, s...)
	}
	start := len(out)
	out = appendText(out, s)
	return append(out[:start], out[start+1:len(out)-1]...)
}

// appendJSON appends s as a JSON string. Unlike encoding/json it keeps a byte
// that is not UTF-8, as the text \xNN, and escapes all that is unprintable.
func appendJSON(out, s []byte) []byte {
	out = append(out, '"')
	for {
		n := plainPrefix(s)
		out, s = append(out, s[:n]...), s[n:]
		if len(s) == 0 {
			return append(out, '"')
		}
		r, size := utf8.DecodeRune(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = append(out, '\\', '\\', 'x', hexDigits[s[0]>>4], hexDigits[s[0]&15])
		case r == '"' || r == '\\':
			out = append(out, '\\', s[0])
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case unicode.IsPrint(r):
			out = append(out, s[:size]...)
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			out = appendUnit(appendUnit(out, high), low)
		default:
			out = appendUnit(out, r)
		}
		s = s[size:]
	}
}

func appendUnit(out []byte, r rune) []byte {
	return append(out, '\\', 'u', hexDigits[r>>12&15], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
}

// bytesOf lends a string's bytes to functions that only read them.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
