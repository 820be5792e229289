package tracer

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/probespec"
)

// homes parts a source that names no binary among the files of its process. A spec
// goes to the first that has its point or, if none does, to the executable.
func (s Source) homes(ctx context.Context) ([]Source, error) {
	if s.Binary != "" {
		return []Source{s}, nil
	}
	paths, err := s.processFiles()
	if err != nil {
		return nil, err
	}
	// A download for each library would take long, and symbols are enough here.
	lookup, left := s.Lookup, slices.Clone(s.Specs)
	lookup.Offline, lookup.Types = true, nil
	homes := make([]Source, len(paths))
	for i, path := range paths {
		homes[i] = s
		homes[i].Binary, homes[i].Specs = path, nil
		if len(left) == 0 {
			break
		}
		binary, err := lookup.Open(ctx, path, nil)
		if err != nil {
			continue
		}
		left = slices.DeleteFunc(left, func(spec Spec) bool {
			point := spec.Point
			point.Return = false
			_, err := binary.Sites(&probespec.Spec{Text: spec.Text, Point: point}, compile.Options{MaxProbes: s.MaxProbes})
			if err == nil {
				homes[i].Specs = append(homes[i].Specs, spec)
			}
			return err == nil
		})
		binary.Close()
	}
	homes[0].Specs = append(homes[0].Specs, left...)
	return slices.DeleteFunc(homes, func(home Source) bool { return len(home.Specs) == 0 }), nil
}

// processFiles returns the executable of the process or the command, and then its libraries.
func (s Source) processFiles() ([]string, error) {
	if s.Process.Command != "" {
		path, err := exec.LookPath(s.Process.Command)
		if err != nil {
			return nil, err
		}
		return withNeeded(path), nil
	}
	link := fmt.Sprintf("/proc/%d/exe", s.PID)
	files, _ := locate.Mapped(s.PID)
	executable, _ := os.Stat(link) // opening the link reports what is wrong
	var paths []string
	for _, file := range files {
		if info, err := file.File.Stat(); err == nil && os.SameFile(info, executable) {
			link = file.Path
		} else {
			paths = append(paths, file.Path)
		}
		file.File.Close()
	}
	return slices.Insert(paths, 0, link), nil
}

// withNeeded returns a program and the libraries that it needs, in the loader's order.
func withNeeded(program string) []string {
	paths, needers := []string{program}, [][]locate.Loader{nil}
	for i := 0; i < len(paths); i++ {
		file, err := elf.Open(paths[i])
		if err != nil {
			continue // compiling says what is wrong with it
		}
		defer file.Close()
		loaders := append(slices.Clip(needers[i]), locate.Loader{Path: paths[i], ELF: file})
		names, _ := file.ImportedLibraries()
		for _, name := range names {
			if found := locate.Needed(name, loaders); found != nil {
				if found.File.Close(); !slices.Contains(paths, found.Path) {
					paths, needers = append(paths, found.Path), append(needers, loaders)
				}
			}
		}
	}
	return paths
}
