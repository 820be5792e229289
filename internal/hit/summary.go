package hit

// Offsets in a summary's key.
const (
	KeySiteAt = 0 // u32
	// KeySeenAt is 1 if the entry was seen (u8).
	KeySeenAt = 4
	// KeyPeriodAt tells the keys that are being added to from those being read (u8).
	KeyPeriodAt = 5
	// KeyValuesAt has the extents of the layout's Key.
	KeyValuesAt = 8
)

// FromKey rebuilds as much of a record as a summary's key holds.
func FromKey(key Record, layouts []Layout) Hit {
	layout := &layouts[key.Uint32(KeySiteAt)]
	r := make(Record, layout.Arena.Start)
	if layout.Entry != nil {
		r[EntryTimeAt] = key[KeySeenAt]
	}
	key = key[KeyValuesAt:]
	for _, extent := range layout.Key {
		key = key[copy(r[extent.At:], key[:extent.Size]):]
	}
	return Hit{Layout: layout, Record: r}
}

// Totals are a summary's figures over all its keys.
type Totals struct {
	Hits uint64
	// Unread counts the hits that added nothing to a Tally, by its name.
	Unread     map[string]uint64
	Unfinished Unfinished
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
