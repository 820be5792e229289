package hit

import "math/bits"

// Offsets in the value of a summary map, whose fields are all u64. Without
// latency, the value is the count alone.
const (
	CountAt = 0
	SumAt   = 8
	// NotMinAt holds the minimum's complement, so that zero means none yet
	// and both extremes are kept by the same rule.
	NotMinAt  = 16
	MaxAt     = 24
	BucketsAt = 32
	// TimedSize is the size of a value with latency.
	TimedSize = BucketsAt + 8*Buckets
)

// The histogram splits each power of two into 1<<BucketBits equal buckets.
const (
	BucketBits = 4
	// Buckets reach 2^44 ns, near five hours; the last takes all beyond.
	Buckets = (44 - BucketBits + 1) << BucketBits
)

// Bucket returns the index of the bucket that holds ns.
func Bucket(ns uint64) int {
	shift := max(bits.Len64(ns)-BucketBits-1, 0)
	return min(shift<<BucketBits+int(ns>>shift), Buckets-1)
}

// BucketStart returns the least value in a bucket.
func BucketStart(index int) uint64 {
	shift := max(index>>BucketBits-1, 0)
	return uint64(index-shift<<BucketBits) << shift
}

// FromKey rebuilds as much of a record as a summary's key holds. The key is
// the site's index (u32), whether the entry was seen (u32), and then the
// extents of the layout's Key.
func FromKey(key Record, layouts []Layout) Hit {
	layout := &layouts[key.Uint32(0)]
	r := make(Record, layout.Arena.Start)
	if layout.Entry != nil {
		r[EntryTimeAt] = byte(key.Uint32(4))
	}
	key = key[8:]
	for _, extent := range layout.Key {
		key = key[copy(r[extent.At:], key[:extent.Size]):]
	}
	return Hit{Layout: layout, Record: r}
}

// Unfinished counts the calls that began and were not timed.
type Unfinished struct {
	Abandoned, Running, TailCall uint64
	// Oldest is the age of the oldest that is running, in nanoseconds.
	Oldest uint64
}

// Add takes in other calls.
func (u *Unfinished) Add(other Unfinished) {
	*u = Unfinished{u.Abandoned + other.Abandoned, u.Running + other.Running, u.TailCall + other.TailCall, max(u.Oldest, other.Oldest)}
}

// Total returns how many calls there are.
func (u Unfinished) Total() uint64 { return u.Abandoned + u.Running + u.TailCall }
