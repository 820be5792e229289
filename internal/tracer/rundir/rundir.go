// Package rundir gives access to goprobe's private state under /run/goprobe.
package rundir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path is the folder that holds all of goprobe's state.
const Path = "/run/goprobe"

// tempPrefix starts the name of a file that WriteFile has not yet renamed.
const tempPrefix = ".tmp-"

// Open returns the folder Path/sub, and makes it if need be. It refuses a
// symbolic link, and a folder that another user owns or can enter.
func Open(sub string) (*os.Root, error) { return OpenAt(Path, sub) }

// OpenAt is Open with another folder in place of Path.
func OpenAt(base, sub string) (*os.Root, error) {
	parent, err := os.OpenRoot(filepath.Dir(base))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	top, err := openPrivate(parent, filepath.Base(base))
	if err != nil {
		return nil, err
	}
	defer top.Close()
	// Only the top's owner counts: what lies inside was made with its rights.
	info, err := top.Stat(".")
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return nil, refuse(base, fmt.Sprintf("it belongs to user %d", stat.Uid))
	}
	return openPrivate(top, sub)
}

func openPrivate(parent *os.Root, name string) (*os.Root, error) {
	path := filepath.Join(parent.Name(), name)
	if err := parent.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, cannot("make", path, err)
	}
	info, err := parent.Lstat(name)
	switch {
	case err != nil:
		return nil, cannot("use", path, err)
	case !info.IsDir():
		return nil, refuse(path, "it is a link or a file, not a folder")
	case info.Mode().Perm()&0o077 != 0:
		return nil, refuse(path, fmt.Sprintf("its mode is %#o, not 0700", info.Mode().Perm()))
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return nil, cannot("open", path, err)
	}
	return root, nil
}

func refuse(path, cause string) error {
	return fmt.Errorf("refusing to use %s: %s\nremove it, and goprobe will make it anew", path, cause)
}

// cannot gives the whole path, where an os.Root's error has only its end.
func cannot(verb, path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot %s %s: %w\nrun this with sudo, or with CAP_DAC_OVERRIDE", verb, path, errors.Unwrap(err))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, path, errors.Unwrap(err))
}

// WriteFile replaces a file in one step, so that a reader sees the old
// contents or the new. A symbolic link of that name is replaced, not followed.
func WriteFile(root *os.Root, name string, data []byte) error {
	temp := tempPrefix + rand.Text()
	err := root.WriteFile(temp, data, 0o600)
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // It may never have been made.
		return cannot("write", filepath.Join(root.Name(), name), err)
	}
	return nil
}

// Lock waits until it holds the folder's lock, which lasts until unlock is
// called or the process ends.
func Lock(root *os.Root) (unlock func(), err error) {
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		dir.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", root.Name(), err)
	}
	return func() { dir.Close() }, nil
}

// IsTemp reports whether name is a file that a WriteFile is writing, or left
// behind when its process was killed.
func IsTemp(name string) bool { return strings.HasPrefix(name, tempPrefix) }
