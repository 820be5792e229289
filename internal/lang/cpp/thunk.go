package cpp

import "regexp"

// ThunkMark starts the symbol of every thunk.
const ThunkMark = "_ZT"

// thunkPrefix is the Itanium ABI's: one call offset, or two for a covariant result.
var thunkPrefix = regexp.MustCompile(`^_ZT(c(hn?\d+_|vn?\d+_n?\d+_))?(hn?\d+_|vn?\d+_n?\d+_)`)

// ThunkTarget returns the symbol of the method that a thunk stands for.
func ThunkTarget(symbol string) (method string, ok bool) {
	prefix := thunkPrefix.FindString(symbol)
	return "_Z" + symbol[len(prefix):], prefix != ""
}
