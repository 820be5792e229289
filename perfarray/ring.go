package perfarray

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// headerSize is that of struct perf_event_header.
const headerSize = 8

// Ring is the mapped buffer of one perf event. It is not safe for concurrent
// use.
type Ring struct {
	mapping    []byte
	meta       *unix.PerfEventMmapPage
	data       []byte
	head, tail uint64
	// joined holds a record that wraps round the end of data.
	joined []byte
}

// MapRing maps a ring of at least size bytes for a perf event. The caller
// keeps the descriptor.
func MapRing(fd, size int) (*Ring, error) {
	page := os.Getpagesize()
	mapping, err := unix.Mmap(fd, 0, page+ringSize(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map a perf ring of %d bytes: %w", ringSize(size), err)
	}
	meta := (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0]))
	return &Ring{mapping: mapping, meta: meta, data: mapping[page:]}, nil
}

// ringSize rounds up to what the kernel takes: a power of two of pages.
func ringSize(size int) int {
	return 1 << bits.Len(uint(max(size, os.Getpagesize())-1))
}

// Drain passes each waiting record's type, misc flags and body to visit.
// The body is valid only during the call.
func (r *Ring) Drain(visit func(kind uint32, misc uint16, body []byte)) {
	r.refresh()
	for record := r.peek(); record != nil; record = r.peek() {
		visit(binary.NativeEndian.Uint32(record), binary.NativeEndian.Uint16(record[4:]), record[headerSize:])
		r.tail += uint64(len(record))
	}
	r.release()
}

// Close unmaps the ring.
func (r *Ring) Close() error { return unix.Munmap(r.mapping) }

// refresh takes in what the kernel has published.
func (r *Ring) refresh() { r.head = atomic.LoadUint64(&r.meta.Data_head) }

// release gives the space behind tail back to the kernel.
func (r *Ring) release() { atomic.StoreUint64(&r.meta.Data_tail, r.tail) }

// peek returns the record at tail with its header, or nil.
func (r *Ring) peek() []byte {
	if r.tail == r.head {
		return nil
	}
	// Records are 8-aligned, so a header never wraps.
	rest := r.data[r.tail&uint64(len(r.data)-1):]
	size := int(binary.NativeEndian.Uint16(rest[6:]))
	if size <= len(rest) {
		return rest[:size]
	}
	r.joined = append(append(r.joined[:0], rest...), r.data[:size-len(rest)]...)
	return r.joined
}
