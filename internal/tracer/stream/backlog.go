package stream

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
)

// backlog reads the hits that waited in a kept stream before a reader came.
type backlog struct {
	ring    *ringbuf.Reader
	control *bpfgen.Control
	lock    *os.File
	// since is when the reader's row became active.
	since uint64
	// left and dropped are the bytes that waited then, and the hits that had
	// found no room.
	left    int
	dropped uint64
}

// openBacklog returns nil if another reader is taking the backlog.
func (s *Stream) openBacklog(since uint64) (*backlog, error) {
	lock := s.seat.file
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil //nolint:nilnil // No backlog is no fault.
	} else if err != nil {
		return nil, fmt.Errorf("lock the backlog: %w", err)
	}
	ring, err := ringbuf.NewReader(s.maps[bpfgen.BacklogMap])
	if err != nil {
		return nil, fmt.Errorf("open the backlog: %w", err)
	}
	ring.SetDeadline(time.Now())
	// A hit that found the row inactive may not be in the backlog yet.
	awaitPrograms()
	b := &backlog{ring: ring, control: s.control, lock: lock, since: since, left: ring.AvailableBytes(), dropped: s.control.Dropped.Load()}
	return b, nil
}

// next returns the oldest record, or nil after the last that waited.
func (b *backlog) next(sample *ringbuf.Record, row int) (hit.Record, error) {
	for b.left > 0 {
		if err := b.ring.ReadInto(sample); err != nil {
			return nil, fmt.Errorf("read the backlog: %w", err)
		}
		data := hit.Record(sample.RawSample)
		b.left -= unix.BPF_RINGBUF_HDR_SZ + (len(data)+7)&^7
		// One that this reader's full ring refused is already among its losses.
		if data.Uint16(hit.RefusedAt)&(1<<row) == 0 || data.Uint64(hit.TimeAt) < b.since {
			return data, nil
		}
	}
	return nil, nil
}

// report returns how many of the first total dropped hits no reader has been
// told of, and marks them as told.
func (b *backlog) report(total uint64) uint64 {
	told := b.control.Reported.Load()
	if total <= told {
		return 0
	}
	b.control.Reported.Store(total)
	return total - told
}

func (b *backlog) close() {
	b.ring.Close()
	_ = unix.Flock(int(b.lock.Fd()), unix.LOCK_UN) // closing the file unlocks it too
}
