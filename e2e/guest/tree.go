package main

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// tree holds files, folders and symbolic links by absolute path.
type tree map[string]entry

type entry struct {
	Mode fs.FileMode
	Data []byte // the contents, or a link's target
}

func readTree(roots []string) (tree, error) {
	t := tree{}
	for _, root := range roots {
		if err := filepath.WalkDir(root, t.add); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t tree) add(path string, d fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	info, err := d.Info()
	if err != nil {
		return err
	}
	e := entry{Mode: info.Mode()}
	switch e.Mode.Type() {
	case 0:
		e.Data, err = os.ReadFile(path)
	case fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		e.Data = []byte(target)
	case fs.ModeDir:
	default:
		return nil
	}
	t[path] = e
	return err
}

// subtract drops the entries that are the same in old.
func (t tree) subtract(old tree) {
	maps.DeleteFunc(t, func(path string, e entry) bool {
		was, ok := old[path]
		return ok && was.Mode.Type() == e.Mode.Type() && bytes.Equal(was.Data, e.Data)
	})
}

func (t tree) write() error {
	// Sorting puts a folder before what it holds.
	for _, path := range slices.Sorted(maps.Keys(t)) {
		if err := t[path].write(path); err != nil {
			return err
		}
	}
	return nil
}

func (e entry) write(path string) error {
	if e.Mode.IsDir() {
		return os.MkdirAll(path, 0o755)
	}
	// A linker makes a new inode too, which matters to probes.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if e.Mode.Type() == fs.ModeSymlink {
		return os.Symlink(string(e.Data), path)
	}
	return os.WriteFile(path, e.Data, e.Mode.Perm())
}
