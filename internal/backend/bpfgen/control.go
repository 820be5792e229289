package bpfgen

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// MaxRows is how many readers a shared stream holds.
const MaxRows = 16

// Control is the memory that the programs and their readers both map. Kept
// streams pin it, so its layout is a stored format.
type Control struct {
	_ structs.HostLayout
	// Generation selects the links that count: those whose cookies carry it.
	// Zero silences them all, so a trace starts and stops at one instant.
	Generation atomic.Uint64
	// Active has a bit for each row that wants hits.
	Active atomic.Uint64
	// Forks counts children of the target that are not followed.
	Forks atomic.Uint64
	// Escapes counts the times that the target left the kernel's pid filter.
	Escapes atomic.Uint64
	// Halts counts the escapes for which the target was sent SIGSTOP.
	Halts atomic.Uint64
	// Uncounted is set once a thread found no room for its counters, or ran on a
	// CPU that has none.
	Uncounted atomic.Uint64
	// Token tells this map from a later one with the same id.
	Token atomic.Uint64
	// Period, 0 or 1, goes into a summary's keys. Once it has changed, the keys
	// of the other period stand still.
	Period atomic.Uint64

	// The rest is written often, so it starts a new cache line.

	// Hits counts all that a shared stream has offered to its readers.
	Hits atomic.Uint64
	// Unreadable counts hits whose filter met an unreadable value.
	Unreadable atomic.Uint64
	// Dropped counts hits that a backlog or summary had no room for, and
	// Reported is how many of those a reader has been told of.
	Dropped  atomic.Uint64
	Reported atomic.Uint64
	// Waiting counts the calls that should be in CallsMap, which drops the
	// oldest when it is full.
	Waiting atomic.Uint64
	// Unkeyed counts the ends of spans whose key was unreadable.
	Unkeyed atomic.Uint64
	_       [2]uint64

	Rows [MaxRows]Row
}

// Row is what the programs know of one reader.
type Row struct {
	// Lost counts the hits that the row missed while active.
	Lost atomic.Uint64
	// PID and the start of Comm keep a reader's own hits out of the stream.
	// The name guards against the pid's reuse after a reader was killed.
	PID  atomic.Uint64
	Comm atomic.Uint64
	// Memory is the size of the reader's rings.
	Memory atomic.Uint64
}

const (
	generationAt = int(unsafe.Offsetof(Control{}.Generation))
	activeAt     = int(unsafe.Offsetof(Control{}.Active))
	forksAt      = int(unsafe.Offsetof(Control{}.Forks))
	escapesAt    = int(unsafe.Offsetof(Control{}.Escapes))
	haltsAt      = int(unsafe.Offsetof(Control{}.Halts))
	uncountedAt  = int(unsafe.Offsetof(Control{}.Uncounted))
	hitsAt       = int(unsafe.Offsetof(Control{}.Hits))
	unreadableAt = int(unsafe.Offsetof(Control{}.Unreadable))
	droppedAt    = int(unsafe.Offsetof(Control{}.Dropped))
	waitingAt    = int(unsafe.Offsetof(Control{}.Waiting))
	unkeyedAt    = int(unsafe.Offsetof(Control{}.Unkeyed))
	periodAt     = int(unsafe.Offsetof(Control{}.Period))
	rowLostAt    = int(unsafe.Offsetof(Row{}.Lost))
	rowPIDAt     = int(unsafe.Offsetof(Row{}.PID))
	rowCommAt    = int(unsafe.Offsetof(Row{}.Comm))
)

func rowAt(row int) int {
	return int(unsafe.Offsetof(Control{}.Rows)) + row*int(unsafe.Sizeof(Row{}))
}
