// Package fdlimit turns a shortage of file descriptors into an early error.
package fdlimit

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Spare is more than any stage holds at once in files that it only looks at.
const Spare = 16

// Check fails with EMFILE unless Spare more descriptors can be opened.
//
// Call it before a stage that would mistake the shortage for something else: a
// debug file or a process would seem not to exist, a trial of a kernel feature
// would answer no, and Go's runtime dies if it cannot start its poller.
func Check() error {
	for range Spare {
		fd, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("fewer than %d file descriptors are left: %w", Spare, err)
		}
		defer unix.Close(fd)
	}
	return nil
}
