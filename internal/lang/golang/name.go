package golang

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/lang"
)

// Spellings lets a spec leave out type arguments, and undoes the linker's escape
// of a dot in the last element of an import path.
func (Language) Spellings(path string) []string {
	plain := lang.WithoutArgs(path, '[', ']')
	return slices.Compact([]string{strings.ReplaceAll(plain, "%2e", "."), plain, path})
}

// Separator is that of an import path.
func (Language) Separator() string { return "/" }
