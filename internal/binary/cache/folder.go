package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxBytes bounds all the entries together.
	maxBytes = 4 << 30
	// leastBytes is what an entry counts for at least, which bounds their number.
	leastBytes = 1 << 20
)

// Folder is the cache of the user who runs this process. It is safe for
// concurrent use, and by many processes.
type Folder struct {
	path  string
	limit int64
	// creating makes each new file count before the next is made.
	creating sync.Mutex
}

// Open returns the folder, which it makes if need be. It refuses one that
// another user could change, such as the one that root inherits from "sudo -E".
func Open() (*Folder, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	// The home folder is not ours to make, and may be reached through a link.
	path, err := filepath.Abs(filepath.Dir(filepath.Clean(base)))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{filepath.Base(base), "goprobe", "dwarf"} {
		if path, err = trusted(path); err != nil {
			return nil, err
		}
		path = filepath.Join(path, name)
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	// Whatever is in the last one may be deleted, so it must be no link.
	if info, err := os.Lstat(path); err != nil || !info.IsDir() || owner(info) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("%s is not a private folder of this user", path)
	}
	if path, err = trusted(path); err != nil {
		return nil, err
	}
	return &Folder{path: path, limit: maxBytes}, nil
}

// InMemory reports whether entries take memory that the kernel cannot take back.
func (f *Folder) InMemory() bool {
	var disk unix.Statfs_t
	return unix.Statfs(f.path, &disk) == nil && disk.Type == unix.TMPFS_MAGIC
}

// trusted returns path without its links, if only this user and root control
// the way to it.
func trusted(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	for _, dir := range []string{path, resolved} {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			info, err := os.Lstat(dir)
			if err != nil {
				return "", err
			}
			// A user's own group may write, by the custom of umask 002.
			writers := fs.FileMode(0o002)
			if int(info.Sys().(*syscall.Stat_t).Gid) != os.Getegid() {
				writers = 0o022
			}
			open := info.IsDir() && info.Mode()&writers != 0 && info.Mode()&fs.ModeSticky == 0
			if uid := owner(info); open || uid != 0 && uid != os.Geteuid() {
				return "", fmt.Errorf("another user can change %s", dir)
			}
		}
	}
	return resolved, nil
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// create makes room for a file of a size, and makes it under a name of its own.
// One that a killed run leaves is evicted in its turn.
func (f *Folder) create(size int64) (*os.File, error) {
	f.creating.Lock()
	defer f.creating.Unlock()
	var disk unix.Statfs_t
	if err := unix.Statfs(f.path, &disk); err != nil {
		return nil, err
	}
	if size > f.limit || uint64(size) > disk.Bavail*uint64(disk.Bsize)/4 {
		return nil, fmt.Errorf("%s has no room for %d bytes", f.path, size)
	}
	f.makeRoom(size)
	file, err := os.CreateTemp(f.path, "unfinished-")
	if err == nil {
		_ = file.Truncate(size) // so that it counts in full; a write reports any failure
	}
	return file, err
}

// makeRoom removes the entries that were used longest ago. Those who have one
// mapped keep it.
func (f *Folder) makeRoom(size int64) {
	names, _ := os.ReadDir(f.path)
	var files []fs.FileInfo
	for _, name := range names {
		if info, err := name.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := max(size, leastBytes)
	for _, info := range files {
		if total += max(info.Size(), leastBytes); total > f.limit {
			_ = os.Remove(filepath.Join(f.path, info.Name()))
		}
	}
}
