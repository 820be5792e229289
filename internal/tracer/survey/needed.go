package survey

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/locate"
)

// neighbour is a file that the process in scope runs, or will.
type neighbour struct {
	*locate.Found
	// needed is the name by which a command's loader will be asked for it.
	needed  string
	loaders []locate.Loader
}

// checkNeighbours finds other files that take the calls of a probed library.
func (s *Survey) checkNeighbours(f *file) {
	if f.elf.IsExecutable() || s.scope.PID == 0 || len(s.traced) == 0 {
		return
	}
	names, _ := f.elf.ELF.DynString(elf.DT_SONAME) // without one, it goes by its file's
	names = append(names, filepath.Base(f.Path))
	exported, passed := f.exported(), false
	for _, n := range s.neighbours() {
		info, err := n.File.Stat()
		switch {
		case err != nil || passed:
		case f.Identity.SameFile(info):
			passed = s.scope.Launched // whose files are in the loader's order
		case slices.Contains(names, n.needed):
			s.warnOfOtherFile(n.Path, f)
		case !lastInOrder.MatchString(filepath.Base(n.Path)):
			if taken := n.defined(exported); len(taken) > 0 {
				s.warnf("%s defines %s too, and the calls that the loader binds to it do not reach the probes in %s", n.Path, few(taken), filepath.Base(f.Path))
			}
		}
		n.File.Close()
	}
}

// lastInOrder matches the C library and the loader, which others come before.
var lastInOrder = regexp.MustCompile(`^(lib[cm]|ld)[-.]`)

// exported returns the probed functions that another file could stand in for. A
// glob with many is not worth the search.
func (f *file) exported() []string {
	const most = 32
	var names []string
	for _, at := range f.sites {
		if !slices.Contains(names, at.Func) {
			if names = append(names, at.Func); len(names) > most {
				return nil
			}
		}
	}
	return exportedBy(f.elf, names)
}

func exportedBy(f *elfsym.File, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	symbols, _ := f.ELF.DynamicSymbols() // with none, it exports nothing
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	})
}

func (n neighbour) defined(names []string) []string {
	contents, err := elfsym.NewFile(n.File)
	if err != nil {
		return nil
	}
	defer contents.Close()
	// Lookup is the quicker test, but takes symbols that are not exported too.
	return exportedBy(contents, slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(contents.Lookup(name), func(s elfsym.Symbol) bool { return !s.Undefined && !s.Local })
	}))
}

// neighbours opens the files of the process in scope. The caller closes them.
func (s *Survey) neighbours() []neighbour {
	var all []neighbour
	if !s.scope.Launched {
		mapped, _ := locate.Mapped(s.scope.PID) // those that can be read must do
		for _, found := range mapped {
			all = append(all, neighbour{Found: found})
		}
		return all
	}
	if program, err := locate.Find(s.traced[0].path("exe"), 0); err == nil {
		all = append(all, neighbour{Found: program})
	}
	preloads := strings.FieldsFunc(os.Getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' })
	for i := 0; i < len(all); i, preloads = i+1, nil {
		header, err := elf.NewFile(all[i].File)
		if err != nil {
			continue
		}
		loaders := append(slices.Clip(all[i].loaders), locate.Loader{Path: all[i].Path, ELF: header})
		needed, _ := header.ImportedLibraries() // a damaged list would not load either
		for _, name := range slices.Concat(preloads, needed) {
			if slices.ContainsFunc(all, func(n neighbour) bool { return n.needed == name }) {
				continue
			}
			if found := locate.Needed(name, loaders); found != nil {
				all = append(all, neighbour{found, name, loaders})
			}
		}
	}
	return all
}
