package locate

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mapped opens every file that a process executes, and reports whether all of
// them could be opened. The caller closes them.
func Mapped(pid int) (files []*Found, complete bool) {
	p, err := readProcess(pid)
	if err != nil {
		return nil, false
	}
	for _, m := range p.files {
		if found, err := p.open(m); err == nil {
			files = append(files, found)
		}
	}
	return files, len(files) == len(p.files)
}

// Needed opens the library that the dynamic loader would take for a name in the
// DT_NEEDED of the last of loaders, or returns nil. Each of them needs the next.
func Needed(name string, loaders []Loader) *Found {
	last := loaders[len(loaders)-1]
	var dirs []string
	if len(last.searchPath(elf.DT_RUNPATH)) == 0 {
		for _, l := range slices.Backward(loaders) {
			dirs = append(dirs, l.searchPath(elf.DT_RPATH)...)
		}
	}
	dirs = slices.Concat(dirs, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), last.searchPath(elf.DT_RUNPATH), libraryDirs(), multiarchDirs[last.ELF.Machine])
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		found, err := Find(ensureSlash(filepath.Join(dir, name)), 0)
		if err != nil {
			continue
		}
		if f, err := elf.NewFile(found.File); err == nil && f.Machine == last.ELF.Machine && f.Class == last.ELF.Class {
			return found
		}
		_ = found.File.Close()
	}
	return nil
}

// multiarchDirs are built into Debian's loader, so a small image may not list them.
var multiarchDirs = map[elf.Machine][]string{
	elf.EM_X86_64:  {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu"},
	elf.EM_AARCH64: {"/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu"},
	elf.EM_386:     {"/lib/i386-linux-gnu", "/usr/lib/i386-linux-gnu", "/lib32", "/usr/lib32"},
}

// ensureSlash keeps a path from being taken for a command's or library's name.
func ensureSlash(path string) string {
	if strings.Contains(path, "/") {
		return path
	}
	return "./" + path
}

// Loader is a file that needs libraries.
type Loader struct {
	Path string
	ELF  *elf.File
}

func (l Loader) searchPath(tag elf.DynTag) []string {
	lists, _ := l.ELF.DynString(tag) // a damaged one names no folder
	origin := filepath.Dir(l.Path)
	return filepath.SplitList(strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(strings.Join(lists, ":")))
}
