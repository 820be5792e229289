package compile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// name is what a function is called, in the symbol table and in the source.
type name struct {
	language debuginfo.Language
	// linked is the symbol without suffix, which marks a clone: ".isra.0".
	linked, suffix string
	// path is qualified, with type arguments: "ns::f<int>", "main.(*T).M".
	path string
	// params is a C++ signature: "(int) const".
	params string
}

// cloneWords are what gcc and LLVM put after a dot when they copy, split or
// rename a function.
var cloneWords = []string{"isra", "constprop", "part", "cold", "lto_priv", "localalias", "llvm", "__uniq", "__part", "specialized", "argprom", "argelim"}

// shortString undoes libstdc++'s spelling of std::string.
var shortString = strings.NewReplacer(
	"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string",
	"std::__cxx11::", "std::",
)

// symbolName makes sense of any symbol but Go's.
func symbolName(symbol string) name {
	linked := symbol
	for {
		dot := strings.LastIndexByte(linked, '.')
		if word := linked[dot+1:]; dot <= 0 || !isNumber(word) && !slices.Contains(cloneWords, word) {
			break
		}
		linked = linked[:dot]
	}
	n := name{language: debuginfo.C, linked: linked, suffix: symbol[len(linked):], path: linked}
	if !isMangled(linked) {
		return n
	}
	// The limit keeps a hostile symbol from expanding without end.
	options := []demangle.Option{demangle.NoABITags, demangle.MaxLength(14)}
	full, err := demangle.ToString(linked, options...)
	if err != nil {
		return n
	}
	if isRust(linked) {
		n.language, n.path = debuginfo.Rust, full
		return n
	}
	path := demangle.Filter(linked, append(options, demangle.NoParams)...)
	n.language, n.path = debuginfo.CPlusPlus, shortString.Replace(path)
	if _, params, ok := strings.Cut(full, path+"("); ok {
		n.params = shortString.Replace("(" + params)
	}
	return n
}

func goName(symbol string) name {
	return name{language: debuginfo.Go, linked: symbol, path: symbol}
}

// dwarfName names a function that may have no symbol.
func dwarfName(f *debuginfo.Function) name {
	if isMangled(f.LinkageName) {
		return symbolName(f.LinkageName)
	}
	n := name{language: f.Language, linked: f.Name, path: f.Name}
	switch f.Language {
	case debuginfo.Go, debuginfo.Rust:
	case debuginfo.CPlusPlus: // gcc gives a static function no linkage name
		var types []string
		for _, p := range f.Params() {
			if !p.Artificial {
				types = append(types, p.Type.String())
			}
		}
		n.params = "(" + strings.Join(types, ", ") + ")"
	default:
		n.language = debuginfo.C
	}
	return n
}

func isMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

var rustHash = regexp.MustCompile(`17h[0-9a-f]{16}E$`)

// isRust knows both manglings: v0, and the legacy one that ends in a hash.
func isRust(symbol string) bool {
	return strings.HasPrefix(symbol, "_R") || rustHash.MatchString(symbol[max(len(symbol)-20, 0):])
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func (n name) String() string { return n.path + n.params }

// isCold reports whether the symbol is code moved out of a function's way.
func (n name) isCold() bool {
	return strings.Contains(n.suffix, ".cold") || strings.Contains(n.suffix, ".__part")
}

// isThunk reports whether the symbol only adjusts "this" on the way to a method.
func (n name) isThunk() bool { return strings.HasPrefix(n.linked, "_ZT") }

// isPart reports whether the symbol is the tail of a function that gcc split
// so that it could inline the head.
func (n name) isPart() bool { return strings.Contains(n.suffix, ".part") }

// spellings returns the paths by which a spec may call the function, the
// plainest first.
func (n name) spellings() []string {
	paths := []string{n.path}
	switch n.language {
	case debuginfo.CPlusPlus:
		paths = []string{strings.ReplaceAll(n.path, "(anonymous namespace)::", ""), n.path}
	case debuginfo.Rust:
		paths = append(rustPaths(n.path), n.path)
	case debuginfo.Go:
		// The linker escapes a dot in the last element of an import path.
		plain := withoutArgs(n.path, '[', ']')
		return slices.Compact([]string{strings.ReplaceAll(plain, "%2e", "."), plain, n.path})
	default:
		return paths
	}
	var all []string
	for _, path := range paths {
		for _, s := range []string{withoutArgs(path, '<', '>'), path} {
			if !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// plain returns the name that all overloads and instances share.
func (n name) plain() string { return n.spellings()[0] }

// withoutArgs drops type arguments, which are in brackets after a name.
func withoutArgs(path string, opener, closer byte) string {
	for from := 1; from < len(path); {
		i := strings.IndexByte(path[from:], opener)
		if i < 0 {
			break
		}
		head, tail := path[:from+i], path[from+i:]
		end := closing(tail, opener, closer)
		if end < 0 || strings.HasSuffix(head, ".") || strings.HasSuffix(strings.TrimSuffix(head, "<"), "operator") {
			from += i + 1
			continue
		}
		head = strings.TrimSuffix(strings.TrimSuffix(head, "::"), " ")
		path, from = head+tail[end+1:], max(len(head), 1)
	}
	return path
}

// closing returns the index of the bracket that closes s[0], or -1.
func closing(s string, opener, closer byte) int {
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

// rustPaths spells a method as Type::method and as Trait::method. The manglings
// have <Type>::method, <Type as Trait>::method and module::<impl Trait for Type>::method.
func rustPaths(path string) []string {
	start := 0
	if !strings.HasPrefix(path, "<") {
		if start = strings.Index(path, "<impl "); start < 0 || strings.Contains(path[:start], "<") {
			return []string{strings.ReplaceAll(path, "::<", "<")}
		}
	}
	end := closing(path[start:], '<', '>')
	if end < 0 {
		return nil
	}
	inside, method := path[start+1:start+end], strings.ReplaceAll(path[start+end+1:], "::<", "<")
	typ, trait := cutOutside(inside, " as ")
	if rest, ok := strings.CutPrefix(inside, "impl "); ok {
		if trait, typ = cutOutside(rest, " for "); typ == "" {
			typ, trait = rest, ""
		}
	}
	if trait == "" {
		return []string{typ + method}
	}
	return []string{typ + method, trait + method}
}

// cutOutside is strings.Cut for a separator that is not in angle brackets.
func cutOutside(s, sep string) (before, after string) {
	for i := 0; i < len(s); i++ {
		if s[i] == '<' {
			i += max(closing(s[i:], '<', '>'), 0)
		} else if rest, ok := strings.CutPrefix(s[i:], sep); ok {
			return s[:i], rest
		}
	}
	return s, ""
}
