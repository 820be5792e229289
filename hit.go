package goprobe

import (
	"bytes"
	"slices"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/output/render"
)

// Hit is one firing of a probe.
type Hit struct {
	raw  hit.Hit
	boot time.Time
}

// Event returns the name of the probe that fired, as GROUP:EVENT.
func (h *Hit) Event() string { return h.raw.Layout.Event }

// Time returns when the probe fired.
func (h *Hit) Time() time.Time { return h.boot.Add(time.Duration(h.raw.Time)) }

// PID returns the process that hit the probe.
func (h *Hit) PID() int { return int(h.raw.Record.Uint32(hit.PIDAt)) }

// TID returns the thread that hit the probe.
func (h *Hit) TID() int { return int(h.raw.Record.Uint32(hit.TIDAt)) }

// Paused returns how long the probes were out since the last hit, to keep the
// Budget. The hits of that time are missed, and are not counted as lost.
func (h *Hit) Paused() time.Duration { return time.Duration(h.raw.Paused) }

// Clone returns a copy that stays valid, as do the values taken from it.
func (h *Hit) Clone() *Hit {
	clone := *h
	clone.raw.Record = slices.Clone(h.raw.Record)
	return &clone
}

// MarshalJSON returns the line that "goprobe trace --json" prints for the hit.
func (h *Hit) MarshalJSON() ([]byte, error) {
	var line bytes.Buffer
	printer := render.NewPrinter(&line, render.Options{JSON: true, Boot: h.boot})
	err := printer.Print(&h.raw, nil)
	if err == nil {
		err = printer.Flush()
	}
	return bytes.TrimSuffix(line.Bytes(), []byte("\n")), err
}
