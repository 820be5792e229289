package main

import (
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// stallLimit is how long a write may take once goprobe has been told to terminate.
const stallLimit = 2 * time.Second

var errStalled = errors.New("terminated while nobody read the output, so the last results were not written")

// stallWriter gives up on a reader that has stopped, such as a pager, once
// impatient is closed. It does so on another goroutine, because the descriptor
// is shared with other processes and must stay blocking.
type stallWriter struct {
	w         io.Writer
	impatient <-chan struct{}
	stalled   atomic.Bool
}

func (s *stallWriter) Write(p []byte) (int, error) {
	if s.stalled.Load() {
		return 0, errStalled
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = s.w.Write(p)
		done <- err
	}()
	var limit <-chan time.Time
	for impatient := s.impatient; ; {
		select {
		case err := <-done:
			return n, err
		case <-impatient:
			impatient, limit = nil, time.After(stallLimit)
		case <-limit:
			s.stalled.Store(true)
			return 0, errStalled
		}
	}
}
