package bpfgen

import (
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// The key under which a call's entry waits for its return. Keying by frame
// makes recursion pair up, and lets a new call displace one that a longjmp,
// exception or panic abandoned.
const (
	callProcessAt = 0
	callIndexAt   = 4 // 24 bits
	// callLevelAt is 0 but for a call that waits behind another at its frame.
	callLevelAt = 7
	callOwnerAt = 8
	callFrameAt = 16
	callKeySize = 24
	// spanIndex is the greatest index, and that of every span.
	spanIndex = 1<<24 - 1
)

// A waiting call is laid out as a record is, up to the end of its hit.Entry,
// and then has a summary's key. These take the place of the header.
const (
	waitingPIDAt = 0 // u32
	waitingTIDAt = 4 // u32
	// calledFromAt holds what stood as the return address at entry.
	calledFromAt = 8
	// leftForAt holds the return address once the call has made a tail call, and
	// leftBiasAt is then where the function's file is loaded.
	leftForAt  = 16
	leftBiasAt = 24
	// jumpingAt says what jump the call is in the middle of, if any (u32).
	jumpingAt = 32
	// outerAt is the level of the call that waits behind this one, or 0 (u32).
	outerAt = 36
	// filedAt is set once the key is there.
	filedAt = 40
)

// What jumpingAt holds.
const (
	looping = 1 + iota
	leaving
)

func (c *Config) filedKeyAt() int { return hit.HeaderSize + c.Plan.EntrySize }

func (c *Config) waitingSize() int {
	if c.Summary {
		return c.filedKeyAt() + c.Plan.KeySize
	}
	return c.filedKeyAt()
}

// Waiting is a call that has begun and has not been seen to end.
type Waiting struct {
	// Call is nil for a span.
	*ir.Call
	// Threaded is set for a span that only its own thread can close.
	Threaded bool
	PID, TID int
	// Since is when it began, by CLOCK_MONOTONIC.
	Since uint64
	// Goroutine is the value of Call.Owner, and Frame that of Call.EntryFrame.
	Goroutine, Frame uint64
	// ReturnAddress is what stood as that at entry, or 0.
	ReturnAddress uint64
	// Key is the summary's key for the call, or nil if it is not to be counted.
	Key hit.Record
}

// Waiting decodes an element of CallsMap.
func (c *Config) Waiting(key, value hit.Record) Waiting {
	w := Waiting{
		PID: int(value.Uint32(waitingPIDAt)), TID: int(value.Uint32(waitingTIDAt)), Since: value.Uint64(hit.EntryTimeAt),
		Goroutine: key.Uint64(callOwnerAt), Frame: key.Uint64(callFrameAt), ReturnAddress: value.Uint64(calledFromAt),
	}
	if index := key.Uint32(callIndexAt) & spanIndex; index != spanIndex {
		w.Call = c.Plan.Calls[index].Call
	} else {
		w.Threaded = c.Plan.Sites[0].Layout.Arg(ir.SpanKey) == nil
	}
	if value.Uint64(filedAt) != 0 {
		w.Key = value[c.filedKeyAt():]
	}
	return w
}
