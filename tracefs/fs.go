package tracefs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// standardDir is where the kernel keeps a mount point for tracefs.
const standardDir = "/sys/kernel/tracing"

// FS is a mounted tracefs.
type FS struct{ dir string }

// Open finds tracefs, or else mounts it at the standard place.
func Open() (*FS, error) {
	dir, err := find()
	if err != nil {
		return nil, err
	}
	t := &FS{dir}
	_, err = os.Stat(t.uprobeEvents())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("this kernel has no uprobe events\nuse one built with CONFIG_UPROBE_EVENTS=y")
	}
	return t, withRemedy(err)
}

func find() (string, error) {
	if isTracefs(standardDir) {
		return standardDir, nil
	}
	// With no /proc there is no other mount to find, but one can still be made.
	mounts, _ := procfs.GetMounts()
	for _, m := range mounts {
		if m.FSType == "tracefs" && isTracefs(m.MountPoint) {
			return m.MountPoint, nil
		}
	}
	err := unix.Mount("tracefs", standardDir, "tracefs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	switch {
	case err == nil || isTracefs(standardDir): // Another process may have won a race.
		return standardDir, nil
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("tracefs is not mounted, and cannot be: %w\nrun this with sudo, or first: sudo mount -t tracefs tracefs %s", err, standardDir)
	default:
		return "", fmt.Errorf("cannot mount tracefs at %s: %w\nit needs /sys, and a kernel built with CONFIG_UPROBE_EVENTS=y", standardDir, err)
	}
}

func isTracefs(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.TRACEFS_MAGIC
}

// Dir returns the mount point.
func (t *FS) Dir() string { return t.dir }

func (t *FS) uprobeEvents() string { return filepath.Join(t.dir, "uprobe_events") }

// List returns every site of every uprobe event, oldest first.
func (t *FS) List() ([]Definition, error) {
	data, err := readSettled(t.uprobeEvents())
	if err != nil {
		return nil, withRemedy(err)
	}
	var defs []Definition
	for line := range strings.Lines(string(data)) {
		d, err := ParseDefinition(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.uprobeEvents(), err)
		}
		defs = append(defs, d)
	}
	return defs, nil
}

// readSettled reads a file until it gets the same text twice. The kernel lists
// a page at a time, by position, so a removal between two pages hides a line.
func readSettled(path string) ([]byte, error) {
	var last []byte
	for range 1000 {
		data, err := os.ReadFile(path)
		if err != nil || last != nil && bytes.Equal(data, last) {
			return data, err
		}
		last = data
	}
	return nil, fmt.Errorf("%s changes too fast to be read", path)
}

// EventID returns the number that perf_event_open takes for an event.
func (t *FS) EventID(group, event string) (uint64, error) {
	if err := validateName(group, event); err != nil {
		return 0, err
	}
	data, err := os.ReadFile(filepath.Join(t.dir, "events", group, event, "id"))
	if err != nil {
		return 0, withRemedy(err)
	}
	return strconv.ParseUint(strings.TrimSpace(string(data)), 10, 64)
}

// Add defines an event, or adds a site to the event of that name. A refusal by
// the kernel is an *Error.
func (t *FS) Add(d Definition) error {
	if err := d.Validate(); err != nil {
		return err
	}
	if !PlainPath(d.Path) {
		fd, err := unix.Open(d.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return &fs.PathError{Op: "open", Path: d.Path, Err: err}
		}
		defer unix.Close(fd)
		d.Path = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	return t.write(d.String())
}

// write gives the kernel one command.
func (t *FS) write(command string) error {
	// Without O_APPEND and with O_TRUNC, opening the file removes every event.
	f, err := os.OpenFile(t.uprobeEvents(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return withRemedy(err)
	}
	defer f.Close()
	before := t.errorLog()
	_, err = f.WriteString(command + "\n")
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return newError(command, errno, before, t.errorLog())
	}
	return err
}

// errorLog returns what it can: the log only adds detail to an errno.
func (t *FS) errorLog() string {
	data, _ := os.ReadFile(filepath.Join(t.dir, "error_log"))
	return string(data)
}
