package compile

import (
	"regexp"
	"strings"
)

// compileGlob turns *, ? and [set] into a test of a whole string. Unlike in
// path.Match, a star takes slashes too, as Go's import paths need. A backslash
// makes the next character literal, and so is a bracket that starts no set.
func compileGlob(glob string) func(string) bool {
	var expr strings.Builder
	for rest := strings.ToValidUTF8(glob, "?"); rest != ""; {
		piece, n := globPiece(rest)
		expr.WriteString(piece)
		rest = rest[n:]
	}
	re, err := regexp.Compile(`(?s)^` + expr.String() + `$`)
	if err != nil {
		return func(string) bool { return false }
	}
	return re.MatchString
}

var globSet = regexp.MustCompile(`^\[([!^]?)([^\]]+)\]`)

// globPiece translates the start of a glob, and says how many bytes that took.
func globPiece(glob string) (expr string, n int) {
	switch {
	case glob[0] == '*':
		return ".*", 1
	case glob[0] == '?':
		return ".", 1
	case glob[0] == '\\' && len(glob) > 1:
		return regexp.QuoteMeta(glob[1:2]), 2
	}
	if m := globSet.FindStringSubmatch(glob); m != nil {
		return "[" + strings.Replace(m[1], "!", "^", 1) + regexp.QuoteMeta(m[2]) + "]", len(m[0])
	}
	return regexp.QuoteMeta(glob[:1]), 1 // QuoteMeta leaves the bytes of a longer character alone
}
