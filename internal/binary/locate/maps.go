package locate

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Range is mapped memory, as /proc/PID/maps lists it.
type Range struct {
	Start, End, Offset, Device, Inode uint64
	// Mode is four letters, such as "r-xp".
	Mode string
	// Path is as the kernel prints it: a file's, "[vdso]", or empty.
	Path string
}

// Ranges returns the executable ones of a process, and the folder in /proc that lists them.
// Package procfs cannot read them, as it squeezes the spaces in a path.
func Ranges(pid int) (ranges []Range, dir string, err error) { return list(pid, true) }

// AllRanges is Ranges with data too.
func AllRanges(pid int) (ranges []Range, dir string, err error) { return list(pid, false) }

func list(pid int, onlyCode bool) (ranges []Range, dir string, err error) {
	dir = "/proc/" + strconv.Itoa(pid)
	maps, err := os.ReadFile(dir + "/maps")
	if err != nil {
		return nil, "", err
	}
	if len(maps) == 0 {
		// A main thread that has exited has no mappings, while the others do.
		threads, _ := os.ReadDir(dir + "/task") // any of them may be gone
		for i := 0; i < len(threads) && len(maps) == 0; i++ {
			dir = "/proc/" + threads[i].Name()
			if maps, err = os.ReadFile(dir + "/maps"); os.IsPermission(err) {
				return nil, "", err
			}
		}
	}
	for line := range strings.Lines(string(maps)) {
		if _, mode, _ := strings.Cut(line, " "); len(mode) < 3 || onlyCode && mode[2] != 'x' {
			continue
		}
		var r Range
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d", &r.Start, &r.End, &r.Mode, &r.Offset, &major, &minor, &r.Inode); err != nil {
			continue
		}
		r.Device = unix.Mkdev(major, minor)
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			r.Path = strings.TrimSuffix(strings.TrimLeft(fields[5], " "), "\n")
		}
		ranges = append(ranges, r)
	}
	return ranges, dir, nil
}
