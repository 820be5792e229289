package unwind

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/monotonic"
)

// maxFiles bounds the files that are held open.
const maxFiles = 512

// fileID is a file as the kernel names it in a mapping.
type fileID struct{ device, inode uint64 }

// fileKey has the path too, since btrfs subvolumes share inode numbers.
type fileKey struct {
	id   fileID
	path string
}

// file is an open file that some process executes.
type file struct {
	handle *os.File
	stat   unix.Stat_t
	key    fileKey
	closed bool
}

// changed reports whether the file was overwritten since it was opened.
func (f *file) changed() bool {
	var st unix.Stat_t
	return unix.Fstat(int(f.handle.Fd()), &st) != nil || st.Mtim != f.stat.Mtim || st.Size != f.stat.Size
}

// predates reports whether the file was already as it is at a monotonic time.
// A rebuilt program often gets its old inode number back.
func (f *file) predates(stamp uint64) bool {
	then := time.Now().Add(-time.Duration(monotonic.Now() - stamp))
	return !time.Unix(f.stat.Ctim.Unix()).After(then)
}

// is reports whether f is the file that a mapping names. On overlayfs and
// btrfs, stat gives another device than the mapping does.
func (f *file) is(id fileID) bool {
	var fs unix.Statfs_t
	layered := unix.Fstatfs(int(f.handle.Fd()), &fs) == nil &&
		(fs.Type == unix.OVERLAYFS_SUPER_MAGIC || fs.Type == unix.BTRFS_SUPER_MAGIC)
	return f.stat.Ino == id.inode && (f.stat.Dev == id.device || layered)
}

// files opens what processes map, once for each file.
type files struct {
	byKey map[fileKey]*file
	all   []*file
}

// open returns the file of a mapping, or nil. pids are the process and its
// ancestors, whose roots may lead to it.
func (s *files) open(m *mapping, pids []int) *file {
	if !isFile(m.path) {
		return nil
	}
	if f := s.byKey[fileKey{m.id, m.path}]; f != nil && f.predates(m.seen) && !f.changed() {
		return f
	}
	// The very file that is mapped needs no check of its age.
	if f := s.try(m, "", procPath(pids[0], fmt.Sprintf("map_files/%x-%x", m.start, m.end)), false); f != nil {
		return f
	}
	path := strings.TrimSuffix(m.path, " (deleted)")
	for _, pid := range pids {
		if f := s.try(m, procPath(pid, "root"), path, true); f != nil {
			return f
		}
	}
	return s.try(m, "", path, true)
}

func (s *files) try(m *mapping, root, path string, checkAge bool) *file {
	handle, err := locate.Open(root, path)
	if err != nil {
		return nil
	}
	f := &file{handle: handle, key: fileKey{m.id, m.path}}
	if unix.Fstat(int(handle.Fd()), &f.stat) != nil || !f.is(m.id) || checkAge && !f.predates(m.seen) {
		_ = handle.Close()
		return nil
	}
	if held := s.byKey[fileKey{m.id, m.path}]; held != nil && !held.changed() {
		_ = handle.Close()
		return held
	}
	s.byKey[fileKey{m.id, m.path}], s.all = f, append(s.all, f)
	return f
}

// trim closes the oldest files beyond the limit. Their mappings open them again.
func (s *files) trim(limit int) {
	for ; len(s.all) > limit; s.all = s.all[1:] {
		f := s.all[0]
		if s.byKey[f.key] == f {
			delete(s.byKey, f.key)
		}
		_ = f.handle.Close() // it was only read
		f.closed = true
	}
}
