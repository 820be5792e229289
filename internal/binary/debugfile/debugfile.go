// Package debugfile finds the debug information that a binary does not carry
// itself: its separate debug file, MiniDebugInfo, dwz's shared file, and split
// DWARF. A file from another build is never returned.
package debugfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/locate"
)

const systemDir = "/usr/lib/debug"

// ErrNotFound means that no place has the file.
var ErrNotFound = errors.New("no debug file found")

// MismatchError means that the only candidate is from another build.
type MismatchError struct{ Path, Reason string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("the debug file %s is from another build (%s); use the one made with this binary", e.Path, e.Reason)
}

// Options say where to look besides the usual places.
type Options struct {
	// Dirs are searched first, by build id and by name.
	Dirs []string
	// Root is the root folder of the binary's process, searched before the
	// caller's own, or "".
	Root string
	// Fetch downloads a URL, and returns ErrNotFound if the server has no such
	// file. Nil keeps to files already on disk.
	Fetch func(url string, w io.Writer) error
}

// place is a path under a root, which is "" for the caller's own.
type place struct{ root, path string }

// check returns why a candidate is of another build, or "" if it is not.
type check func(f *elfsym.File, file *os.File) (reason string)

// Find returns the separate debug file of f, which is at path. It looks by
// build id, then by name, and then asks the servers in DEBUGINFOD_URLS.
func Find(f *elfsym.File, path string, o Options) (*elfsym.File, error) {
	id := f.BuildID()
	path = strings.TrimPrefix(path, o.Root)
	places := o.byBuildID(id)
	name, crc, linked := debugLink(f)
	matches := hasBuildID(id)
	if linked {
		places = append(places, o.byName(filepath.Dir(path), name)...)
		if id == "" {
			matches = hasCRC(crc)
		}
	}
	if id != "" {
		// With no link to give a name, the id alone vouches for these.
		places = append(places, o.byName(filepath.Dir(path), filepath.Base(path)+".debug")...)
		for _, dir := range o.Dirs {
			places = append(places, place{path: filepath.Join(dir, filepath.Base(path))})
		}
	}
	return o.first(places, id, matches)
}

// first returns the first of places that passes, or else what a server has.
func (o Options) first(places []place, id string, matches check) (*elfsym.File, error) {
	failure := ErrNotFound
	for _, p := range places {
		f, err := openDebug(p, matches)
		if err == nil {
			return f, nil
		}
		if errors.Is(failure, ErrNotFound) {
			failure = err
		}
	}
	f, err := o.fromServers(id)
	if errors.Is(err, ErrNotFound) {
		return nil, failure
	}
	return f, err
}

// everywhere returns the paths in the process's root and then in the caller's.
func (o Options) everywhere(paths ...string) []place {
	var places []place
	for _, root := range slices.Compact([]string{o.Root, ""}) {
		for _, path := range paths {
			places = append(places, place{root, path})
		}
	}
	return places
}

func (o Options) byBuildID(id string) []place {
	if len(id) < 4 {
		return nil
	}
	name := filepath.Join(".build-id", id[:2], id[2:]+".debug")
	var places []place
	for _, dir := range o.Dirs {
		places = append(places, place{path: filepath.Join(dir, name)})
	}
	return append(places, o.everywhere(filepath.Join(systemDir, name))...)
}

// byName returns where a debug file called name may be for a binary in home.
func (o Options) byName(home, name string) []place {
	var places []place
	for _, dir := range o.Dirs {
		places = append(places, place{path: filepath.Join(dir, name)}, place{path: filepath.Join(dir, home, name)})
	}
	return append(places, o.everywhere(
		filepath.Join(home, name),
		filepath.Join(home, ".debug", name),
		filepath.Join(systemDir, home, name),
	)...)
}

// debugLink decodes .gnu_debuglink: a file name, padding, and the file's CRC.
func debugLink(f *elfsym.File) (name string, crc uint32, ok bool) {
	data, err := f.SectionData(".gnu_debuglink")
	end := bytes.IndexByte(data, 0)
	if err != nil || end <= 0 || len(data) < end+1+4 {
		return "", 0, false
	}
	return filepath.Base(string(data[:end])), f.ELF.ByteOrder.Uint32(data[len(data)-4:]), true
}

// openDebug returns the file at p if it has debug information and passes.
func openDebug(p place, matches check) (*elfsym.File, error) {
	file, err := locate.Open(p.root, p.path)
	if err != nil {
		return nil, ErrNotFound
	}
	defer func() { _ = file.Close() }()
	f, err := elfsym.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("the debug file %s: %w", file.Name(), err)
	}
	// A link often has the binary's own name, and so finds the stripped binary.
	if !slices.ContainsFunc([]string{".debug_info", ".debug_info.dwo", ".debug_str", ".symtab"},
		func(name string) bool { return f.Section(name) != nil }) || isStrippedProgram(f) {
		_ = f.Close()
		return nil, ErrNotFound
	}
	if reason := matches(f, file); reason != "" {
		_ = f.Close()
		return nil, &MismatchError{Path: file.Name(), Reason: reason}
	}
	return f, nil
}

func isStrippedProgram(f *elfsym.File) bool {
	return f.Section(".text") != nil && f.Section(".debug_info") == nil && f.Section(".gnu_debuglink") != nil
}

func hasBuildID(want string) check {
	return func(f *elfsym.File, _ *os.File) string {
		switch got := f.BuildID(); got {
		case want:
			return ""
		case "":
			return "it has no build id"
		default:
			return fmt.Sprintf("its build id is %s, not %s", got, want)
		}
	}
}

func hasCRC(want uint32) check {
	return func(_ *elfsym.File, file *os.File) string {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, file); err != nil {
			return err.Error()
		}
		if sum.Sum32() != want {
			return fmt.Sprintf("its checksum is %08x, not %08x", sum.Sum32(), want)
		}
		return ""
	}
}
