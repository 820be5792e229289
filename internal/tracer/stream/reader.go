package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/hotplug"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/perfarray"
)

// The default ring of each CPU is a share of defaultMemory, within bounds.
const (
	defaultMemory = 64 << 20
	minDefault    = 512 << 10
	maxDefault    = 8 << 20
)

// Reader reads one row of a stream. Only Stop may be called concurrently.
type Reader struct {
	stream *Stream
	index  int
	row    *bpfgen.Row
	rings  *perfarray.Reader
	// backlog is set until the hits that waited for this reader are out.
	backlog *backlog
	// writes is set for a watchpoint.
	writes *writes

	hit hit.Hit
	// rowLost is how much of the row's losses has been put before a hit, and
	// gap is what the backlog dropped that has not.
	rowLost, gap uint64
	hits, lost   uint64
	// cut is set once the caller has refused further hits.
	cut bool
}

// NewReader starts taking hits into rings of size bytes for each CPU, or of a
// default size for 0.
func (s *Stream) NewReader(size int) (*Reader, error) {
	r := &Reader{stream: s}
	if s.seat != nil {
		r.index = s.seat.row
	}
	if s.watchpoint != nil {
		r.writes = &writes{stream: s}
	}
	r.row = &s.control.Rows[r.index]
	s.identifyAs(r.index)
	var err error
	switch r.rings, err = s.openRings(r.index, size); {
	case errors.Is(err, unix.EPERM):
		return nil, errors.New("the buffers pass the limit on locked memory\nlower --buffer, raise ulimit -l, or grant CAP_IPC_LOCK")
	case errors.Is(err, unix.ENOMEM):
		return nil, fmt.Errorf("%w\nlower --buffer", err)
	case err != nil:
		return nil, withRemedy(err)
	}
	r.row.Memory.Store(uint64(r.rings.Size()))
	r.row.Lost.Store(0)
	since := monotonic.Now()
	s.control.Active.Or(1 << r.index)
	if s.Keep {
		if r.backlog, err = s.openBacklog(since); err != nil {
			r.Close()
			return nil, withRemedy(err)
		}
	}
	return r, nil
}

func (s *Stream) openRings(row, size int) (*perfarray.Reader, error) {
	if size > 0 {
		return s.array.NewReader(row, size)
	}
	size = maxDefault
	if s.Stack {
		size = defaultMemory
	}
	for cpus := hotplug.Online(s.array.CPUs()); size > minDefault && size*cpus > defaultMemory; {
		size /= 2
	}
	// A size that the user did not choose gives way to the locked-memory limit.
	for ; ; size /= 2 {
		if rings, err := s.array.NewReader(row, size); !errors.Is(err, unix.EPERM) || size <= minDefault {
			return rings, err
		}
	}
}

// Wait is perfarray.Reader.Wait.
func (r *Reader) Wait(timeout time.Duration) error { return r.rings.Wait(timeout) }

// Drain passes the waiting hits to visit, oldest first. Once visit returns
// false, the trace ends at that hit.
func (r *Reader) Drain(visit func(*hit.Hit) bool) error {
	if r.backlog != nil {
		if err := r.drainBacklog(visit); err != nil {
			return err
		}
	}
	if r.cut {
		return nil
	}
	if r.writes != nil {
		r.drainWrites(visit)
		return nil
	}
	r.rings.Drain(func(sample *perfarray.Sample) bool {
		data := hit.Record(sample.Data)
		r.noteLost(data.Uint64(hit.LostAt))
		return r.deliver(data, visit)
	})
	return nil
}

func (r *Reader) noteLost(total uint64) {
	if total > r.rowLost {
		r.gap, r.rowLost = r.gap+total-r.rowLost, total
	}
}

func (r *Reader) deliver(data hit.Record, visit func(*hit.Hit) bool) bool {
	r.hit = hit.Hit{
		Layout: &r.stream.Layouts[data.Uint32(hit.SiteAt)], Record: data,
		// A hit stamped before the last one was still in its probe then.
		Time: max(r.hit.Time, data.Uint64(hit.TimeAt)), LostBefore: r.gap,
	}
	r.hits, r.lost, r.gap = r.hits+1, r.lost+r.gap, 0
	r.cut = !visit(&r.hit)
	return !r.cut
}

func (r *Reader) drainBacklog(visit func(*hit.Hit) bool) error {
	defer r.closeBacklog()
	var sample ringbuf.Record
	for {
		data, err := r.backlog.next(&sample, r.index)
		if err != nil {
			return err
		}
		if data == nil {
			r.gap += r.backlog.report(r.backlog.dropped)
			return nil
		}
		r.gap += r.backlog.report(data.Uint64(hit.LostAt))
		if !r.deliver(data, visit) {
			return nil
		}
	}
}

func (r *Reader) closeBacklog() {
	if r.backlog != nil {
		r.backlog.close()
		r.backlog = nil
	}
}

// Resume lets Drain go on after the hit at which it was refused.
func (r *Reader) Resume() { r.cut = false }

// Stop takes no more hits. Those already taken can still be drained.
func (r *Reader) Stop() { r.stream.control.Active.And(^uint64(1 << r.index)) }

// Settle waits, after Stop, for hits that were on their way to the row. Only
// a kept stream needs it: the backlog will not get what the row took.
func (r *Reader) Settle() {
	if r.stream.Keep {
		awaitPrograms()
	}
}

// Totals returns the hits passed on and the hits missed, up to the stop.
func (r *Reader) Totals() (hits, lost uint64) {
	if r.cut {
		return r.hits, r.lost
	}
	lost = r.row.Lost.Load()
	if r.writes != nil {
		lost += r.stream.watchpoint.end()
	}
	r.noteLost(lost)
	return r.hits, r.lost + r.gap
}

// Close frees the row.
func (r *Reader) Close() {
	s := r.stream
	r.Stop()
	r.closeBacklog()
	if s.Keep && s.control.Active.Load() == 0 {
		// These reached no one else, so the next reader is told of them.
		r.rings.Drain(func(*perfarray.Sample) bool {
			s.control.Dropped.Add(1)
			return true
		})
	}
	r.rings.Close()
}

// vacate marks a row as having no reader.
func (s *Stream) vacate(index int) {
	s.control.Active.And(^uint64(1 << index))
	row := &s.control.Rows[index]
	row.Memory.Store(0)
	row.PID.Store(0)
	row.Comm.Store(0)
}
