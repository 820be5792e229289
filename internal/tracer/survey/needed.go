package survey

import (
	"debug/elf"
	"path/filepath"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/locate"
)

// otherLibrary returns the file that the held command's loader will take in
// place of f, or "" if it takes f or has no need of it.
func (s *Survey) otherLibrary(f *file) string {
	if f.elf.IsExecutable() || len(s.traced) == 0 {
		return ""
	}
	names, _ := f.elf.ELF.DynString(elf.DT_SONAME) // without one, it goes by its file's
	names = append(names, filepath.Base(f.Path))
	program, err := locate.Find(s.traced[0].path("exe"), 0)
	if err != nil {
		return ""
	}
	type link struct {
		found   *locate.Found
		loaders []locate.Loader
	}
	queue, seen := []link{{found: program}}, map[string]bool{}
	defer func() {
		for _, l := range queue {
			l.found.File.Close()
		}
	}()
	for i := 0; i < len(queue); i++ {
		header, err := elf.NewFile(queue[i].found.File)
		if err != nil {
			continue
		}
		loaders := append(slices.Clip(queue[i].loaders), locate.Loader{Path: queue[i].found.Path, ELF: header})
		needed, _ := header.ImportedLibraries() // a damaged list would not load either
		for _, name := range needed {
			if seen[name] {
				continue
			}
			seen[name] = true
			found := locate.Needed(name, loaders)
			if found == nil {
				continue
			}
			queue = append(queue, link{found, loaders})
			if info, err := found.File.Stat(); err == nil && slices.Contains(names, name) && !f.Identity.SameFile(info) {
				return found.Path
			}
		}
	}
	return ""
}
