package perfarray

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrFull is returned by [Roster.Claim] when every row has a live owner.
var ErrFull = errors.New("every row is taken")

// Roster records who owns each row, as a lock on one byte of a file that all
// the readers open. The kernel drops a lock when its owner dies, however it
// dies, and gives each to one claimant only.
type Roster struct {
	file *os.File
	mine []bool
}

// NewRoster returns the roster of an array with that many rows. The file must
// be open for writing; closing it gives up every claim made through it.
func NewRoster(file *os.File, rows int) *Roster {
	return &Roster{file: file, mine: make([]bool, rows)}
}

// Claim takes the first row that has no live owner.
func (r *Roster) Claim() (int, error) {
	for row, mine := range r.mine {
		if mine {
			continue
		}
		_, err := r.lock(unix.F_OFD_SETLK, row)
		if errors.Is(err, unix.EAGAIN) {
			continue
		}
		r.mine[row] = err == nil
		return row, err
	}
	return 0, ErrFull
}

// Live returns the rows that have an owner, in order.
func (r *Roster) Live() ([]int, error) {
	var live []int
	for row, mine := range r.mine {
		holder, err := r.lock(unix.F_OFD_GETLK, row)
		if err != nil {
			return nil, err
		}
		if mine || holder.Type != unix.F_UNLCK {
			live = append(live, row)
		}
	}
	return live, nil
}

func (r *Roster) lock(command, row int) (unix.Flock_t, error) {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(row), Len: 1}
	if err := unix.FcntlFlock(r.file.Fd(), command, &lock); err != nil {
		return lock, fmt.Errorf("lock row %d in %s: %w", row, r.file.Name(), err)
	}
	return lock, nil
}
