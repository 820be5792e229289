package golang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/lang"
)

// Spellings lets a spec leave out type arguments, and undoes the linker's escape
// of a dot in the last element of an import path.
func (Language) Spellings(path string) []string {
	if strings.IndexByte(path, '[') < 0 && strings.IndexByte(path, '%') < 0 {
		return []string{path}
	}
	plain := lang.WithoutArgs(path, '[', ']')
	return slices.Compact([]string{strings.ReplaceAll(plain, "%2e", "."), plain, path})
}

// Separator is that of an import path.
func (Language) Separator() string { return "/" }

// Linked spells a package's variable as the linker does, which escapes the dots in
// the last element of the import path, and whatever in it is not plain ASCII.
func Linked(name string) string {
	dot, slash := strings.LastIndexByte(name, '.'), strings.LastIndexByte(name, '/')
	var out strings.Builder
	for i := range len(name) {
		if c := name[i]; i < dot && (c == '.' && i > slash || c > '~') {
			fmt.Fprintf(&out, "%%%02x", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
