// Package cache keeps what is slow to work out from a large file, in the user's
// cache folder. An entry appears whole or not at all, and is checked each time
// that it is opened, so losing or damaging one costs only time.
package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// version is that of an entry's format: its contents, then a CRC-32 of its name and them.
const version = 1

// ErrMiss means that there is no sound entry for a key.
var ErrMiss = errors.New("not in the cache")

// Key says what an entry was made from.
type Key struct{ buildID, details string }

// KeyOf returns the key of a file. A build id alone would not do: stripping,
// dwz and objcopy change a file and keep its id. Nor would the rest alone: in
// images built to be reproducible, different files have the same inode and times.
func KeyOf(buildID string, file os.FileInfo) (Key, error) {
	if buildID == "" || file == nil {
		return Key{}, errors.New("the file has no build id")
	}
	s := file.Sys().(*syscall.Stat_t)
	return Key{buildID, fmt.Sprint(s.Dev, s.Ino, s.Size, s.Mtim, s.Ctim)}, nil
}

// With returns the key of something that depends on details as well.
func (k Key) With(details ...string) Key {
	k.details += fmt.Sprintf("%q", details)
	return k
}

func (k Key) String() string {
	return fmt.Sprintf("%.40s-%.16x.v%d", k.buildID, sha256.Sum256([]byte(k.buildID+" "+k.details)), version)
}

// Entry is an entry mapped into memory.
type Entry struct {
	// Data is read-only, and valid until Close.
	Data    []byte
	mapping []byte
}

// Release gives back the memory that reading Data took. Data stays valid.
func (e *Entry) Release() { _ = unix.Madvise(e.mapping, unix.MADV_DONTNEED) }

// Close unmaps the entry.
func (e *Entry) Close() error { return unix.Munmap(e.mapping) }

// Get returns the entry for a key, or ErrMiss.
func (f *Folder) Get(key Key) (*Entry, error) {
	path := filepath.Join(f.path, key.String())
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, ErrMiss
	}
	defer file.Close()
	e, err := mapEntry(file)
	if err != nil {
		return nil, err
	}
	const step = 8 << 20 // so that checking holds little in memory
	sum := crc32.ChecksumIEEE([]byte(key.String()))
	for at := 0; at < len(e.Data); at += step {
		sum = crc32.Update(sum, crc32.IEEETable, e.Data[at:min(at+step, len(e.Data))])
		e.Release()
	}
	if sum != binary.LittleEndian.Uint32(e.mapping[len(e.Data):]) {
		return nil, errors.Join(ErrMiss, e.Close())
	}
	_ = unix.Utimes(path, nil) // for makeRoom
	return e, nil
}

func mapEntry(file *os.File) (*Entry, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() < crc32.Size {
		return nil, ErrMiss
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	size := len(mapping) - crc32.Size
	return &Entry{mapping[:size:size], mapping}, nil
}

// Put stores the next size bytes of r, and returns them as an entry.
func (f *Folder) Put(key Key, r io.Reader, size int64) (*Entry, error) {
	file, err := f.create(size + crc32.Size)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer func() { _ = os.Remove(file.Name()) }()
	sum := crc32.NewIEEE()
	_, _ = io.WriteString(sum, key.String())
	// Large writes let the kernel use large pages, which are quick to map.
	buffer := make([]byte, min(size, 2<<20))
	for left := size; left > 0; left -= int64(len(buffer)) {
		buffer = buffer[:min(left, int64(len(buffer)))]
		if _, err := io.ReadFull(r, buffer); err != nil {
			return nil, err
		}
		if _, err := io.MultiWriter(file, sum).Write(buffer); err != nil {
			return nil, err
		}
	}
	if err := binary.Write(file, binary.LittleEndian, sum.Sum32()); err != nil {
		return nil, err
	}
	// Another run may have evicted the file, which is still good for this one.
	_ = os.Rename(file.Name(), filepath.Join(f.path, key.String()))
	return mapEntry(file)
}
