package compile

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/all"
	"github.com/goprobe/goprobe/internal/lang/cpp"
	"github.com/goprobe/goprobe/internal/lang/rust"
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
	// versioned is set if the function has a version for each kind of CPU.
	versioned bool
}

// cloneWords are what gcc and LLVM put after a dot when they copy, split or
// rename a function.
var cloneWords = []string{"isra", "constprop", "part", "cold", "lto_priv", "localalias", "llvm", "__uniq", "__part", "specialized", "argprom", "argelim"}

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
	switch {
	case !isMangled(linked):
	case rust.IsMangled(linked):
		if path, err := rust.Demangle(linked); err == nil {
			n.language, n.path = debuginfo.Rust, path
		}
	default:
		if path, params, err := cpp.Demangle(linked); err == nil {
			n.language, n.path, n.params = debuginfo.CPlusPlus, path, params
		}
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
	case debuginfo.CPlusPlus:
		n.params = cpp.Signature(f)
	default:
		n.language = debuginfo.C
	}
	return n
}

func isMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

func isNumber(s string) bool { return lang.IsDigits(s) }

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

func (n name) spellings() []string { return all.Of(n.language).Spellings(n.path) }

// plain returns the name that all overloads and instances share.
func (n name) plain() string { return n.spellings()[0] }
