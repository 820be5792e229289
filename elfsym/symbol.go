package elfsym

import (
	"path"
	"slices"
	"strings"
)

// Kind says what a symbol names.
type Kind uint8

// The kinds of symbol.
const (
	// Label has no type: hand-written assembly, or a mark made by the linker.
	Label Kind = iota
	Func
	// IFunc names a resolver, which runs once to choose the function proper.
	IFunc
	Object
	// TLS is a thread-local, whose Addr is an offset in the file's TLS block.
	TLS
)

// Symbol is an entry of a symbol table.
type Symbol struct {
	// Name is as linked, not demangled, and without a version.
	Name    string
	Version string
	// File is the source file of a static, where the table records it.
	File       string
	Addr, Size uint64
	Kind       Kind
	// OldVersion is set for name@V, and not for the default name@@V.
	OldVersion  bool
	Local, Weak bool
	// Undefined is set if another object provides the symbol.
	Undefined bool
}

// Qualified returns the name with what tells it from its namesakes: name@@V,
// name@V or name@file.c.
func (s Symbol) Qualified() string {
	switch {
	case s.Version != "" && (s.OldVersion || s.Undefined):
		return s.Name + "@" + s.Version
	case s.Version != "":
		return s.Name + "@@" + s.Version
	case s.File != "":
		return s.Name + "@" + s.File
	default:
		return s.Name
	}
}

// Select narrows symbols of one name to those that a qualifier means: a
// version, with or without a leading @, or else a source file. With no
// qualifier, a definition hides references and the default version hides old
// ones. Symbols at one address are returned once.
func Select(symbols []Symbol, qualifier string) []Symbol {
	var chosen []Symbol
	if qualifier == "" {
		chosen = prefer(symbols, func(s Symbol) bool { return !s.Undefined })
		chosen = prefer(chosen, func(s Symbol) bool { return !s.OldVersion })
	} else {
		version, onlyDefault := strings.CutPrefix(qualifier, "@")
		chosen = filter(symbols, func(s Symbol) bool { return s.Version == version && (!onlyDefault || !s.OldVersion) })
		if len(chosen) == 0 {
			chosen = filter(symbols, func(s Symbol) bool { return s.File != "" && sameSource(s.File, qualifier) })
		}
	}
	seen := map[uint64]bool{}
	return filter(chosen, func(s Symbol) bool {
		first := !seen[s.Addr]
		seen[s.Addr] = true
		return first
	})
}

// sameSource reports whether two paths can name one file. Compilers mostly
// record the base name alone.
func sameSource(recorded, given string) bool {
	a, b := "/"+path.Clean(recorded), "/"+path.Clean(given)
	return strings.HasSuffix(a, b) || strings.HasSuffix(b, a)
}

// prefer returns the symbols that pass, or all of them if none does.
func prefer(symbols []Symbol, pass func(Symbol) bool) []Symbol {
	if passed := filter(symbols, pass); len(passed) > 0 {
		return passed
	}
	return symbols
}

func filter(symbols []Symbol, keep func(Symbol) bool) []Symbol {
	return slices.DeleteFunc(slices.Clone(symbols), func(s Symbol) bool { return !keep(s) })
}
