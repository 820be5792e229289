package rust

import (
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/internal/lang"
)

var legacyHash = regexp.MustCompile(`17h[0-9a-f]{16}E$`)

// IsMangled knows both manglings: v0, and the legacy one that ends in a hash.
func IsMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_R") || legacyHash.MatchString(symbol[max(len(symbol)-20, 0):])
}

// Demangle returns the path that a symbol stands for.
func Demangle(symbol string) (string, error) {
	path, err := lang.Demangle(symbol)
	// The legacy mangling has a dot for a minus sign, so the arrow of a function
	// type would close a bracket.
	return strings.ReplaceAll(path, " .> ", " -> "), err
}

// MergeNote is true of any optimised function. The file has no trace of a merge.
const MergeNote = "an optimising rustc merges functions that have the same code and keeps one name, so calls of another can be hits too"

// methodPaths spells a method as Type::method and as Trait::method. The manglings
// have <Type>::method, <Type as Trait>::method and module::<impl Trait for Type>::method.
func methodPaths(path string) []string {
	start := 0
	if !strings.HasPrefix(path, "<") {
		if start = strings.Index(path, "<impl "); start < 0 || strings.Contains(path[:start], "<") {
			return []string{strings.ReplaceAll(path, "::<", "<")}
		}
	}
	end := lang.Closing(path[start:], '<', '>')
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
			i += max(lang.Closing(s[i:], '<', '>'), 0)
		} else if rest, ok := strings.CutPrefix(s[i:], sep); ok {
			return s[:i], rest
		}
	}
	return s, ""
}

// Spellings calls a method by its type and by its trait.
func (Language) Spellings(path string) []string {
	return lang.WithAndWithoutArgs(append(methodPaths(path), path)...)
}
