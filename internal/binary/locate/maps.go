package locate

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Range is executable memory, as /proc/PID/maps lists it.
type Range struct {
	Start, End, Offset, Device, Inode uint64
	// Path is as the kernel prints it: a file's, "[vdso]", or empty.
	Path string
}

// Ranges returns those of a process, and the folder in /proc that lists them.
// Package procfs cannot read them, as it squeezes the spaces in a path.
func Ranges(pid int) (ranges []Range, dir string, err error) {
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
		if _, mode, _ := strings.Cut(line, " "); len(mode) < 3 || mode[2] != 'x' {
			continue
		}
		var r Range
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d", &r.Start, &r.End, new(string), &r.Offset, &major, &minor, &r.Inode); err != nil {
			continue
		}
		r.Device = unix.Mkdev(major, minor)
		if i := strings.IndexAny(line, "/["); i >= 0 {
			r.Path = strings.TrimSuffix(line[i:], "\n")
		}
		ranges = append(ranges, r)
	}
	return ranges, dir, nil
}
