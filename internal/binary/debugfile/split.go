package debugfile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
)

// Alt returns the file into which dwz moved what debug shares with others, or
// nil if it shares nothing. path is the binary's, not the debug file's.
func Alt(debug *elfsym.File, path string, o Options) (*elfsym.File, error) {
	name, id, matches := altLink(debug)
	if name == "" {
		return nil, nil
	}
	home := filepath.Dir(strings.TrimPrefix(path, o.Root))
	places := o.byBuildID(id)
	if filepath.IsAbs(name) {
		for _, dir := range o.Dirs {
			places = append(places, place{path: filepath.Join(dir, strings.TrimPrefix(name, systemDir))})
		}
		places = append(places, o.everywhere(name)...)
	} else {
		// The name counts from the debug file, wherever that was found.
		for _, p := range append(o.byName(home, "_"), o.byBuildID(debug.BuildID())...) {
			places = append(places, place{p.root, filepath.Join(filepath.Dir(p.path), name)})
		}
	}
	places = append(places, o.byName(home, filepath.Base(name))...)
	places = append(places, o.byName(home, filepath.Join(".dwz", filepath.Base(name)))...)
	f, err := o.first(places, id, matches)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("part of the debug info is in %q, which is missing; --debug-dir says where to look", name)
	}
	return f, err
}

// altLink returns the name and identity of the supplementary file.
func altLink(debug *elfsym.File) (name, id string, matches check) {
	data, _ := debug.SectionData(".gnu_debugaltlink") // an unreadable link names nothing
	if text, sum, ok := bytes.Cut(data, []byte{0}); ok {
		id = hex.EncodeToString(sum)
		return string(text), id, hasBuildID(id)
	}
	name, id = debugSup(debug)
	return name, id, func(f *elfsym.File, _ *os.File) string {
		if _, got := debugSup(f); got != id {
			return "its checksum in .debug_sup differs"
		}
		return ""
	}
}

// debugSup decodes .debug_sup (DWARF 5, section 7.3.6).
func debugSup(f *elfsym.File) (name, checksum string) {
	const header = 3 // the version and a flag
	data, _ := f.SectionData(".debug_sup")
	text, rest, _ := bytes.Cut(data[min(header, len(data)):], []byte{0})
	_, n := binary.Uvarint(rest)
	if n <= 0 {
		return "", ""
	}
	return string(text), hex.EncodeToString(rest[n:])
}

// Split yields the files that may be the .dwo file called name, which the
// binary at path was built with in compDir. The caller checks their unit ids,
// and closes them.
func Split(path, compDir, name string, o Options) iter.Seq[*elfsym.File] {
	home := filepath.Dir(strings.TrimPrefix(path, o.Root))
	var places []place
	if filepath.IsAbs(name) {
		places = o.everywhere(name)
	} else {
		if !filepath.IsAbs(compDir) {
			compDir = filepath.Join(home, compDir)
		}
		places = append(o.everywhere(filepath.Join(compDir, name)), o.byName(home, name)...)
	}
	return openEach(append(places, o.byName(home, filepath.Base(name))...))
}

// Package returns the .dwp file of the binary at path. Its units carry ids of
// their own, which the caller checks.
func Package(path string, o Options) (*elfsym.File, error) {
	path = strings.TrimPrefix(path, o.Root)
	for f := range openEach(o.byName(filepath.Dir(path), filepath.Base(path)+".dwp")) {
		return f, nil
	}
	return nil, ErrNotFound
}

func openEach(places []place) iter.Seq[*elfsym.File] {
	return func(yield func(*elfsym.File) bool) {
		seen := map[place]bool{}
		for _, p := range places {
			if seen[p] {
				continue
			}
			seen[p] = true
			f, err := openDebug(p, func(*elfsym.File, *os.File) string { return "" })
			if err == nil && !yield(f) {
				return
			}
		}
	}
}
