// Package locate turns the BINARY of a command line into an open file: a path,
// a command on PATH, a library's short name, or what a process has mapped.
package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Found is an open binary. The caller closes File.
type Found struct {
	File *os.File
	// Path is absolute and ends in the file's own name. For a file that only a
	// process can reach, it is /proc/PID/root/NAME. If that file was deleted or
	// replaced, Path no longer opens it, but Find(Path, 0) still does.
	Path string
	// Root is the process's root folder, or "" if that is the caller's too.
	Root string
	// Warning, if set, is a reason why probes on the file may not fire.
	Warning string
}

var (
	procRoot = regexp.MustCompile(`^/proc/(\d+)/root(/.+)$`)
	procLink = regexp.MustCompile(`^/proc/(\d+)/`)
)

// Find opens the binary called name. With a pid, that is the file which this
// process has mapped, whatever is on disk under its name now.
func Find(name string, pid int) (*Found, error) {
	if name == "" {
		return nil, errors.New("the binary's name is empty")
	}
	if m := procRoot.FindStringSubmatch(name); m != nil && pid == 0 {
		owner, err := strconv.Atoi(m[1])
		if err == nil {
			return findUnderProc(m[2], owner)
		}
	}
	if pid != 0 {
		return findMapped(name, pid)
	}
	path, err := search(name)
	if err != nil {
		return nil, err
	}
	file, err := Open("", path)
	if err != nil {
		return nil, err
	}
	if real, err := realPath(path); err == nil && opens(real, file) {
		return &Found{File: file, Path: real}, nil
	}
	// It is a link in /proc, to a file that has no name here.
	if path, err = filepath.Abs(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if m := procLink.FindStringSubmatch(path); m != nil {
		owner, _ := strconv.Atoi(m[1]) // the kernel has just taken it
		if found, err := findMapped(path, owner); err == nil {
			return found, file.Close()
		}
	}
	return &Found{File: file, Path: path}, nil
}

// findUnderProc opens /proc/PID/root/path, which need not be mapped.
func findUnderProc(path string, pid int) (*Found, error) {
	if found, err := findMapped(path, pid); err == nil {
		return found, nil
	}
	root := fmt.Sprintf("/proc/%d/root", pid)
	file, err := Open(root, path)
	if err != nil {
		return nil, err
	}
	return &Found{File: file, Path: root + path, Root: root}, nil
}

// search returns the path that name stands for on this machine.
func search(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		return name, nil
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return findLibrary(name, libraryDirs())
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Open opens a regular file for reading. If root is set, path and every
// symlink on the way are resolved as though root were "/". A FIFO or a device
// is refused without being opened.
func Open(root, path string) (*os.File, error) {
	handle, err := openHandle(root, path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root + path, Err: err}
	}
	defer func() { _ = unix.Close(handle) }()
	var st unix.Stat_t
	if err := unix.Fstat(handle, &st); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: root + path, Err: err}
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		return nil, fmt.Errorf("%s is a directory, not a file", root+path)
	default:
		return nil, fmt.Errorf("%s is not a regular file", root+path)
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root + path, Err: err}
	}
	return os.NewFile(uintptr(fd), root+path), nil
}

// openHandle returns an O_PATH descriptor, which has no effect on the file.
func openHandle(root, path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if root == "" {
		return unix.Open(path, flags, 0)
	}
	dir, err := unix.Open(root, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(dir) }()
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT})
}
