package locate

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// isLibrary reports whether a file called base is the library with this short
// name: "libc", "libc.so" and "libc.so.6" all name libc.so.6, and "libc" names
// libc-2.31.so too.
func isLibrary(base, short string) bool {
	rest, ok := strings.CutPrefix(base, short)
	if !ok || !strings.Contains(base, ".so") {
		return false
	}
	if strings.Contains(short, ".so") {
		return rest == "" || rest[0] == '.'
	}
	version, suffix, ok := strings.Cut(rest, ".so")
	if !ok || suffix != "" && suffix[0] != '.' {
		return false
	}
	return version == "" || len(version) > 1 && version[0] == '-' && strings.Trim(version[1:], "0123456789.") == ""
}

// libraryDirs returns the folders that the dynamic loader searches, in order.
func libraryDirs() []string {
	dirs := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	dirs = append(dirs, loaderConfig("/etc/ld.so.conf", 0)...)
	return append(dirs, "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}

// loaderConfig returns the folders that an ld.so.conf file lists.
func loaderConfig(path string, depth int) []string {
	const maxIncludeDepth = 4
	data, err := os.ReadFile(path)
	if err != nil || depth > maxIncludeDepth {
		return nil
	}
	var dirs []string
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 || words[0] != "include" {
			dirs = append(dirs, words...)
			continue
		}
		for _, pattern := range words[1:] {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(path), pattern)
			}
			files, _ := filepath.Glob(pattern) // a bad pattern includes nothing
			for _, file := range files {
				dirs = append(dirs, loaderConfig(file, depth+1)...)
			}
		}
	}
	return dirs
}

// findLibrary looks for a short name in the first of dirs that has it.
func findLibrary(short string, dirs []string) (string, error) {
	for _, dir := range dirs {
		switch paths := librariesIn(dir, short); len(paths) {
		case 0:
		case 1:
			return paths[0], nil
		default:
			return "", fmt.Errorf("%q could be %s; give the path of one", short, strings.Join(paths, " or "))
		}
	}
	return "", fmt.Errorf("%q is not a file here, a command on PATH or a library; give its path", short)
}

func librariesIn(dir, short string) []string {
	entries, _ := os.ReadDir(dir) // the loader's folders need not exist
	var paths []string
	for _, entry := range entries {
		if !isLibrary(entry.Name(), short) {
			continue
		}
		path, err := realPath(filepath.Join(dir, entry.Name()))
		if err == nil && !slices.Contains(paths, path) && isNative(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isNative passes over linker scripts, such as libc.so, and the libraries of
// other architectures.
func isNative(path string) bool {
	file, err := Open("", path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	f, err := elf.NewFile(file)
	native := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "386": elf.EM_386}
	return err == nil && f.Machine == native[runtime.GOARCH]
}
