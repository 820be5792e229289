package perfarray

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/hotplug"
	"github.com/goprobe/goprobe/internal/monotonic"
)

const (
	// maxWatermark bounds how much gathers in a ring before the reader wakes.
	// A wake-up costs the writer several times what a sample does.
	maxWatermark = 512 << 10
	// releaseEvery spaces out stores to the page that writers read.
	releaseEvery = 64
)

// Sample is what one call of bpf_perf_event_output wrote.
type Sample struct {
	CPU int
	// Time is CLOCK_MONOTONIC in nanoseconds and never runs backwards.
	Time uint64
	// Lost is how many samples this CPU's full ring refused just before.
	// Losses with no sample after them show only in the helper's result.
	Lost uint64
	// Data may end in up to 7 bytes of padding. It is valid only during the
	// call that it is passed to.
	Data []byte
}

// Reader reads one row in time order. It is not safe for concurrent use.
type Reader struct {
	array     *Array
	row, size int
	rings     []*cpuRing
	polls     []unix.PollFd
	cpus      hotplug.Watch
	// ready is a min-heap of the rings that hold a due sample.
	ready []*cpuRing
	last  uint64
}

// cpuRing is a ring with its oldest sample decoded.
type cpuRing struct {
	*Ring
	fd     int
	next   Sample
	length uint64
	// replaced is set once its CPU has come back online, with another ring.
	replaced bool
}

// NewReader fills a row with rings of at least size bytes each, replacing
// whatever the row held.
func (a *Array) NewReader(row, size int) (*Reader, error) {
	r := &Reader{array: a, row: row, size: ringSize(size)}
	if err := r.cpus.Renew(a.cpus, r.openRing); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Size returns the bytes of ring that the reader has mapped.
func (r *Reader) Size() int { return r.size * len(r.rings) }

func (r *Reader) openRing(cpu int) error {
	fd, err := openOnCPU(unix.PerfEventAttr{
		Type:        unix.PERF_TYPE_SOFTWARE,
		Config:      unix.PERF_COUNT_SW_BPF_OUTPUT,
		Sample:      1,
		Sample_type: unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW,
		Bits:        unix.PerfBitWatermark | unix.PerfBitUseClockID,
		Clockid:     unix.CLOCK_MONOTONIC,
		Wakeup:      uint32(min(r.size/4, maxWatermark)),
	}, cpu)
	if err != nil {
		return err
	}
	ring, err := MapRing(fd, r.size)
	if err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	for _, old := range r.rings {
		old.replaced = old.replaced || old.next.CPU == cpu
	}
	r.rings = append(r.rings, &cpuRing{Ring: ring, fd: fd, next: Sample{CPU: cpu}})
	r.polls = append(r.polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return r.array.store(r.row, cpu, fd)
}

// freeReplaced closes the replaced rings that have been read to their end.
func (r *Reader) freeReplaced() (err error) {
	for i, ring := range slices.Backward(r.rings) {
		if !ring.replaced {
			continue
		}
		if ring.refresh(); ring.peek() == nil {
			err = errors.Join(err, ring.Close(), unix.Close(ring.fd))
			r.rings, r.polls = slices.Delete(r.rings, i, i+1), slices.Delete(r.polls, i, i+1)
		}
	}
	return err
}

// Wait blocks until a ring holds a batch or the timeout passes. Samples short
// of a batch do not end the wait, so the timeout bounds their delay.
func (r *Reader) Wait(timeout time.Duration) error {
	if err := errors.Join(r.cpus.Renew(r.array.cpus, r.openRing), r.freeReplaced()); err != nil {
		return err
	}
	if _, err := unix.Poll(r.polls, int(timeout.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("wait for samples: %w", err)
	}
	return nil
}

// Drain passes the samples written before the call to visit, oldest first,
// until visit returns false. The rest stay for the next call.
func (r *Reader) Drain(visit func(*Sample) bool) {
	// The clock is read before the heads, so whatever happened before a sample
	// that is due has been published by now, on whichever CPU.
	now := monotonic.Now()

	r.ready = r.ready[:0]
	for _, ring := range r.rings {
		ring.refresh()
		if ring.load(now) {
			r.ready = append(r.ready, ring)
		}
	}
	for i := len(r.ready)/2 - 1; i >= 0; i-- {
		r.siftDown(i)
	}
	for n, more := 1, true; more && len(r.ready) > 0; n++ {
		ring := r.ready[0]
		// A sample stamped before the last one was still being written then,
		// so the later time is as true of it.
		r.last = max(r.last, ring.next.Time)
		ring.next.Time = r.last
		more = visit(&ring.next)
		ring.next.Lost = 0
		ring.tail += ring.length
		if n%releaseEvery == 0 {
			r.release()
		}
		if !ring.load(now) {
			r.ready[0] = r.ready[len(r.ready)-1]
			r.ready = r.ready[:len(r.ready)-1]
		}
		r.siftDown(0)
	}
	r.release()
}

func (r *Reader) release() {
	for _, ring := range r.rings {
		ring.release()
	}
}

func (r *Reader) siftDown(i int) {
	for {
		least := i
		for child := 2*i + 1; child <= 2*i+2 && child < len(r.ready); child++ {
			if r.ready[child].next.Time < r.ready[least].next.Time {
				least = child
			}
		}
		if least == i {
			return
		}
		r.ready[i], r.ready[least] = r.ready[least], r.ready[i]
		i = least
	}
}

// load decodes the oldest sample and reports whether it is due by now.
func (c *cpuRing) load(now uint64) bool {
	for record := c.peek(); record != nil; record = c.peek() {
		body := record[headerSize:]
		switch binary.NativeEndian.Uint32(record) {
		case unix.PERF_RECORD_SAMPLE:
			c.next.Time = binary.NativeEndian.Uint64(body)
			c.next.Data = body[12 : 12+binary.NativeEndian.Uint32(body[8:])]
			c.length = uint64(len(record))
			return c.next.Time <= now
		case unix.PERF_RECORD_LOST:
			c.next.Lost += binary.NativeEndian.Uint64(body[8:])
		}
		c.tail += uint64(len(record))
	}
	return false
}

// Close empties the row and frees the rings.
func (r *Reader) Close() error {
	err := r.array.Clear(r.row)
	for _, ring := range r.rings {
		err = errors.Join(err, ring.Close(), unix.Close(ring.fd))
	}
	r.rings, r.polls = nil, nil
	return err
}
