package debuginfo

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// meter shows on a terminal how far a pass over large DWARF has come. It is
// safe for concurrent use, and silent if out is nil.
type meter struct {
	out  io.Writer
	what string

	mu          sync.Mutex
	done, total int64
	shown       time.Time
}

func (m *meter) expect(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total += n
}

func (m *meter) advance(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done += int64(n); m.out != nil && time.Since(m.shown) > 100*time.Millisecond {
		m.shown = time.Now()
		_, _ = fmt.Fprintf(m.out, "\rgoprobe: %s debug info: %d of %d MB", m.what, m.done/1e6, m.total/1e6)
	}
}

// finish erases the line.
func (m *meter) finish() {
	if !m.shown.IsZero() {
		_, _ = io.WriteString(m.out, "\r\x1b[K")
	}
}

// everyUnit yields all the units, to be decoded.
func (d *Data) everyUnit(yield func(*unit) bool) {
	m := &meter{what: "reading", total: d.main.size(secInfo)}
	if d.Large() {
		m.out = d.options.Progress
	}
	defer m.finish()
	for _, u := range d.allUnits() {
		if !yield(u) {
			return
		}
		if u.obj == d.main {
			m.advance(len(u.data[u.offset:]))
		}
	}
}
