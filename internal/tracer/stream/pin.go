package stream

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/tracer/rundir"
)

const (
	bpffs   = "/sys/fs/bpf"
	pinRoot = bpffs + "/goprobe"
)

// pinName avoids the dot, which bpffs reserves.
func pinName(name string) string { return strings.ReplaceAll(name, ".", "+") }

// pin makes a stream's links and maps outlive every process.
func pin(name string, s *Stream) error {
	if err := mountBPFFS(); err != nil {
		return err
	}
	// Anyone may write to bpffs, so the folder's owner is checked.
	dir, err := rundir.OpenAt(pinRoot, pinName(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	path := filepath.Join(pinRoot, pinName(name))
	for mapName, m := range s.maps {
		if err := m.Pin(filepath.Join(path, mapName)); err != nil {
			return fmt.Errorf("pin %s: %w", mapName, err)
		}
	}
	for i, l := range s.allLinks() {
		if err := l.Pin(filepath.Join(path, fmt.Sprintf("link_%d", i))); err != nil {
			return fmt.Errorf("pin a link: %w", err)
		}
	}
	return nil
}

func mountBPFFS() error {
	var stat unix.Statfs_t
	if unix.Statfs(bpffs, &stat) == nil && stat.Type == unix.BPF_FS_MAGIC {
		return nil
	}
	if err := unix.Mount("bpf", bpffs, "bpf", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=700"); err != nil {
		return fmt.Errorf("mount bpffs at %s: %w", bpffs, err)
	}
	return nil
}

// withPins calls use with the folder of pins, if there is one.
func withPins(use func(*os.Root) error) error {
	if _, err := os.Lstat(pinRoot); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	root, err := rundir.OpenAt(pinRoot, ".")
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

func unpin(name string) error {
	return withPins(func(root *os.Root) error {
		err := root.RemoveAll(pinName(name))
		_ = unix.Rmdir(pinRoot) // it stays while other streams are in it
		return err
	})
}

func pinnedNames() (names []string, err error) {
	err = withPins(func(root *os.Root) error {
		dirs, err := fs.ReadDir(root.FS(), ".")
		for _, dir := range dirs {
			names = append(names, strings.ReplaceAll(dir.Name(), "+", "."))
		}
		return err
	})
	return names, err
}

func inode(path string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return stat.Ino, err
}
