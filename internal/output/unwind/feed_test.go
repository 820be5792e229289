package unwind

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/monotonic"
)

func TestAFullRingIsNoticedAtOnce(t *testing.T) {
	f, err := openFeed(0, 2*os.Getpagesize())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.close() }()
	const recordSize = 64 // at least
	for range runtime.NumCPU() * f.ringSize / recordSize {
		page, err := unix.Mmap(-1, 0, 1, unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			t.Fatal(err)
		}
		_ = unix.Munmap(page)
	}
	if records, lostAfter := f.read(); len(records) == 0 || lostAfter == 0 || lostAfter > monotonic.Now() {
		t.Errorf("%d records, lost after %d", len(records), lostAfter)
	}
}
