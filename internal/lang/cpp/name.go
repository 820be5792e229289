package cpp

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
)

// ShortString undoes libstdc++'s spelling of std::string.
var ShortString = strings.NewReplacer(
	"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string",
	"std::__cxx11::", "std::",
)

// Demangle returns the qualified name and the signature that a symbol stands for.
func Demangle(symbol string) (path, params string, err error) {
	full, err := lang.Demangle(symbol)
	if err != nil {
		return "", "", err
	}
	path, err = lang.Demangle(symbol, demangle.NoParams)
	if _, rest, ok := strings.Cut(full, path+"("); ok {
		params = "(" + rest
	}
	return ShortString.Replace(path), ShortString.Replace(params), err
}

// Signature spells the parameters of a static function, which gcc gives no linkage name.
func Signature(fn *debuginfo.Function) string {
	var types []string
	for _, p := range fn.Params() {
		if !p.Artificial {
			types = append(types, p.Type.String())
		}
	}
	return "(" + strings.Join(types, ", ") + ")"
}

// Spellings lets a spec leave out anonymous namespaces and template arguments.
func (Language) Spellings(path string) []string {
	return lang.WithAndWithoutArgs(strings.ReplaceAll(path, "(anonymous namespace)::", ""), path)
}

// IsLaterVariant reports whether two mangled names differ only in the digit
// after a C or a D, the second's being greater.
func IsLaterVariant(first, second string) bool {
	if len(first) != len(second) || first >= second {
		return false
	}
	i := 1
	for i < len(first)-1 && first[i] == second[i] {
		i++
	}
	return strings.ContainsRune("CD", rune(first[i-1])) && lang.IsDigits(first[i:i+1]+second[i:i+1]) && first[i+1:] == second[i+1:]
}

var coroutinePart = regexp.MustCompile(`^_Z[^.]*(\.Frame[^.]*)?\.(actor|resume|destroy|cleanup)\b`)

// Resumes reports whether a body only resumes or destroys a coroutine, whose name
// DWARF gives it. symbol is empty for an inlined copy, and fn may be nil.
func Resumes(symbol string, fn *debuginfo.Function) bool {
	if coroutinePart.MatchString(symbol) {
		return true
	}
	if fn == nil || fn.Language != debuginfo.CPlusPlus {
		return false
	}
	if params := fn.Params(); len(params) == 1 && strings.HasSuffix(params[0].Type.Underlying().Elem().Name, ".Frame") {
		return true // gcc's take the frame in place of the parameters
	}
	return fn.Inlined() && strings.HasPrefix(fn.Caller.Name, "std::") && strings.Contains(fn.Caller.Name, "::coroutine_handle<") &&
		!strings.HasPrefix(fn.Name, "std::")
}
