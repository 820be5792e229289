// Package hit lays out the bytes that are written for one hit, and decodes them.
//
// A record is a header, a cell for each value whose shape is fixed, and then
// whatever varies: text, and a block of cells for each element or object.
//
// A Layout is all that a reader needs to decode a site's records. Shared
// streams store layouts as JSON, so the field tags, the header and the status
// values are a stored format.
package hit

import "encoding/binary"

// Offsets in the header that starts every record.
const (
	TimeAt = 0 // u64, CLOCK_MONOTONIC
	// LostAt holds how many hits the destination has ever missed (u64). One
	// total for all CPUs marks a gap even if the thread moves during it.
	LostAt = 8
	PIDAt  = 16 // u32
	TIDAt  = 20 // u32
	SiteAt = 24 // u32, an index into the layouts
	CPUAt  = 28 // u16
	// RefusedAt holds, in a backlog, a bit for each row that counted the hit
	// as lost (u16).
	RefusedAt  = 30
	CommAt     = 32
	CommSize   = 16
	HeaderSize = 48
)

// What a cell's status byte says. Zero is the default, so a value is believed
// only once it has been read.
const (
	Unread    = 0
	Read      = 1
	Truncated = 2
	// Followed marks a Ref whose slot holds its target's block, not its address.
	Followed = 3
	// FirstCause and above are unread, for one of Tables.Causes.
	FirstCause = 4
)

// Record is the bytes of one hit.
type Record []byte

// Uint64 returns the number at an offset.
func (r Record) Uint64(at int) uint64 { return binary.NativeEndian.Uint64(r[at:]) }

// Uint32 returns the number at an offset.
func (r Record) Uint32(at int) uint32 { return binary.NativeEndian.Uint32(r[at:]) }

// Uint16 returns the number at an offset.
func (r Record) Uint16(at int) uint16 { return binary.NativeEndian.Uint16(r[at:]) }

// Span returns the bytes that a slot points to: a u32 offset, then a u32 length.
func (r Record) Span(slot int) []byte {
	start := r.Uint32(slot)
	return r[start : start+r.Uint32(slot+4)]
}

// Hit is a record on its way out.
type Hit struct {
	Layout *Layout
	// Record is valid only until the next hit is read.
	Record Record
	// Time is the record's, moved up where needed to keep hits in order.
	Time       uint64
	LostBefore uint64
	// Paused is the nanoseconds that the probes were out since the last hit.
	Paused uint64
	// names has what NameAddresses found, by argument.
	names []string
}
