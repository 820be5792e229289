package memlimit

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func tree(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestCgroupLimit(t *testing.T) {
	for want, files := range map[uint64]map[string]string{
		math.MaxUint64: {"proc/self/cgroup": "0::/a", "sys/fs/cgroup/a/memory.max": "max"},
		1:              {"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "9", "sys/fs/cgroup/a/memory.max": "1"},
		2:              {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "2"},
		3:              {"proc/self/cgroup": "5:cpu:/a\n4:memory:/b", "sys/fs/cgroup/memory/b/memory.limit_in_bytes": "3"},
	} {
		if got := cgroupLimit(tree(files)); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	const mib, none = 1 << 20, math.MaxUint64
	pages := mib / os.Getpagesize()
	root := tree(map[string]string{"proc/self/statm": fmt.Sprint(1000*pages, 500*pages, 490*pages, 0, 0, 100*pages, 0)})
	for _, c := range []struct {
		limits       limits
		heap, mapped uint64
		refusedBy    string
	}{
		{limits{none, none, none}, 4000 * mib, 4000 * mib, ""},
		{limits{none, 200 * mib, 100 * mib}, 0, 4000 * mib, ""},
		{limits{2000 * mib, none, none}, 0, 1000 * mib, "ulimit -v"},
		{limits{none, 200 * mib, none}, 100 * mib, 0, "ulimit -d"},
		{limits{none, none, 100 * mib}, 90 * mib, 0, "cgroup"},
	} {
		err := c.limits.check(root, c.heap, c.mapped)
		if errors.Is(err, ErrExceeded) != (c.refusedBy != "") || !strings.Contains(fmt.Sprint(err), c.refusedBy) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
