package fetch

import (
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// nameItems gives each value a name of its own: the one in the spec, or else its
// last identifier, its whole path where those clash, or its position.
func nameItems(items []item) []string {
	names := make([]string, len(items))
	taken := map[string]bool{}
	wanted := map[string]int{}
	for i, it := range items {
		if names[i] = it.Name.Text; names[i] == "" {
			wanted[shortName(it.Value)]++
		}
		taken[names[i]] = true
	}
	claim := func(i int, name string) {
		names[i] = name
		for n := 2; taken[names[i]]; n++ {
			names[i] = name + "_" + strconv.Itoa(n)
		}
		taken[names[i]] = true
	}
	for i, it := range items {
		if name := shortName(it.Value); names[i] == "" && name != "" {
			if wanted[name] > 1 || taken[name] {
				name = identifier(pathWords(it.Value))
			}
			claim(i, name)
		}
	}
	// Positions go last, so that $arg2 keeps its name beside a second value.
	for i := range items {
		if names[i] == "" {
			claim(i, "arg"+strconv.Itoa(i+1))
		}
	}
	return names
}

// shortName returns the last identifier in v, or "" if it has none.
func shortName(v probespec.Value) string {
	for ; v != nil; v = operand(v) {
		if call, ok := v.(*probespec.Call); ok {
			return identifier([]string{string(call.Func), shortName(call.X)})
		}
		words := ownWords(v)
		for i := len(words) - 1; i >= 0; i-- {
			if !lang.IsDigits(words[i]) {
				return identifier(words[i : i+1])
			}
		}
	}
	return ""
}

// ownWords returns the identifiers that v adds to its operand's.
func ownWords(v probespec.Value) []string {
	split := func(name probespec.Name) []string {
		return strings.FieldsFunc(name.Text, func(r rune) bool { return strings.ContainsRune(".:/", r) })
	}
	switch v := v.(type) {
	case *probespec.Variable:
		return split(v.Name)
	case *probespec.Symbol:
		return split(v.Name)
	case *probespec.Member:
		return split(v.Name)
	case *probespec.Builtin:
		return []string{strings.TrimPrefix(v.String(), "$")}
	case *probespec.Delta:
		return []string{v.Counter}
	default:
		return nil
	}
}

// pathWords returns all that tells v from a value with the same short name.
func pathWords(v probespec.Value) []string {
	if v == nil {
		return nil
	}
	words := append(pathWords(operand(v)), ownWords(v)...)
	offset := func(n int64) string { return strings.Replace(strconv.FormatInt(n, 10), "-", "m", 1) }
	switch v := v.(type) {
	case *probespec.Variable:
		return append(words, v.File.Text)
	case *probespec.Symbol:
		if words = append(words, v.File.Text); v.HasOffset {
			return append(words, offset(v.Offset))
		}
	case *probespec.Index:
		return append(words, offset(v.N))
	case *probespec.Memory:
		return append(words, offset(v.Offset))
	case *probespec.Element:
		return append(words, pathWords(v.Key)...)
	case *probespec.Call:
		return append([]string{string(v.Func)}, words...)
	case *probespec.Deref:
		return append([]string{"deref"}, words...)
	case *probespec.AddressOf:
		return append([]string{"addr"}, words...)
	case *probespec.Entry:
		return append([]string{"entry"}, words...)
	}
	return words
}

// identifier joins words into a name that the kernel and filters accept.
func identifier(words []string) string {
	var parts []string
	for _, word := range words {
		parts = append(parts, strings.FieldsFunc(word, func(r rune) bool {
			return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
		})...)
	}
	name := strings.Join(parts, "_")
	if name != "" && lang.IsDigits(name[:1]) {
		return "_" + name
	}
	return name
}
