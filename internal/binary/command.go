package binary

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/text"
)

// Operand returns the file as any program takes it. Name may be a library's
// short one, or mean something only in another process.
func (f *File) Operand() string {
	named, errName := os.Stat(f.Name)
	opened, errPath := os.Stat(f.Path)
	if errName == nil && errPath == nil && os.SameFile(named, opened) && !strings.HasPrefix(f.Name, "-") {
		return f.Name
	}
	return f.Path
}

// DebugFlags returns the flags by which the file's debug information is found.
func (f *File) DebugFlags() []string {
	var flags []string
	for _, dir := range f.search.Dirs {
		if whole, err := filepath.Abs(dir); err == nil {
			flags = append(flags, "--debug-dir="+whole)
		}
	}
	return flags
}

// Command returns a goprobe command on the file, for a message to suggest. verb
// may have flags.
func (f *File) Command(verb string, operands ...string) string {
	return text.Command(slices.Concat([]string{"goprobe"}, strings.Fields(verb), f.DebugFlags(), []string{f.Operand()}, operands)...)
}
