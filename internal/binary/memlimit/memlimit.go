// Package memlimit tells whether memory can be had before it is asked for. Go
// cannot recover from running out, and a cgroup kills without a word.
package memlimit

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrExceeded means that a limit leaves too little memory.
var ErrExceeded = errors.New("too large for the memory limit")

// These are kept free for the rest of the run. Go reserves addresses 64 MiB at a time.
const (
	spareAddresses = 192 << 20
	spareMemory    = 48 << 20
)

// Check returns an error unless the process can take heap more bytes of memory,
// and map files of mapped more bytes.
func Check(heap, mapped uint64) error {
	var addresses, data unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_AS, &addresses), unix.Getrlimit(unix.RLIMIT_DATA, &data)); err != nil {
		return err
	}
	root := os.DirFS("/")
	l := limits{addresses.Cur, data.Cur, cgroupLimit(root)}
	if l.check(root, heap, mapped) == nil {
		return nil
	}
	debug.FreeOSMemory() // up to half may be garbage
	return l.check(root, heap, mapped)
}

type limits struct{ addresses, data, cgroup uint64 }

func (l limits) check(root fs.FS, heap, mapped uint64) error {
	statm, _ := fs.ReadFile(root, "proc/self/statm")
	var size, resident, shared, data, unused uint64
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared, &unused, &unused, &data)
	page := uint64(os.Getpagesize())
	if need := size*page + heap + mapped + spareAddresses; need > l.addresses {
		return exceeded(need, l.addresses, "ulimit -v")
	}
	if need := data*page + heap + spareMemory; need > l.data {
		return exceeded(need, l.data, "ulimit -d")
	}
	// The kernel takes back the pages of files as it needs to.
	if need := (resident-shared)*page + heap + spareMemory; need > l.cgroup {
		return exceeded(need, l.cgroup, "the cgroup")
	}
	return nil
}

func exceeded(need, limit uint64, by string) error {
	return fmt.Errorf("%w: it needs at least %d MiB, and %s allows %d MiB", ErrExceeded, need>>20+1, by, limit>>20)
}

// cgroupLimit returns the least limit of the process's cgroup and those above it.
func cgroupLimit(root fs.FS) uint64 {
	limit := uint64(math.MaxUint64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for dir := group + "/x"; file != "" && path.IsAbs(dir) && dir != "/"; {
			dir = path.Dir(dir)
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, dir, file))
			if n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, n)
			}
		}
	}
	return limit
}
