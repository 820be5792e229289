package hit

import (
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// The value of a summary's key is a count and then each Tally. All are u64.
const (
	CountAt   = 0
	TalliesAt = 8
)

// Offsets in a Tally. Its sum is High<<64 + Low, both signed, so that High
// changes only when Low overflows, and not whenever the sum passes zero.
const (
	LowAt  = 0
	HighAt = 8
	// UnreadAt counts the hits that had no value to add.
	UnreadAt = 16
	SidesAt  = 24
)

// Offsets in a side of a histogram. The first side has the values from 0 up,
// and the second the magnitudes of those below.
const (
	// NotMinAt holds the minimum's complement, so that zero means none yet
	// and both extremes are kept by the same rule.
	NotMinAt  = 0
	MaxAt     = 8
	BucketsAt = 16
)

const (
	// BucketBits splits each power of two into 1<<BucketBits equal buckets.
	BucketBits = 4
	// latencyBits reach near five hours; the last bucket takes all beyond.
	latencyBits = 44
	// maxTallies keeps a summary's program small.
	maxTallies = 16
)

// Tally is what a summary keeps of one number.
type Tally struct {
	// Name is that of an argument, or empty for the latency of a timed summary.
	Name string
	At   int
	// Sides is 0 without a histogram, and 2 if a value can be negative.
	Sides, Buckets int
	// Duration marks nanoseconds.
	Duration bool
}

// SideSize returns the size of each side.
func (t *Tally) SideSize() int { return BucketsAt + 8*t.Buckets }

// Side returns a side of the histogram in a summary's value.
func (t *Tally) Side(sums Record, side int) Record {
	return sums[t.At+SidesAt+side*t.SideSize():][:t.SideSize()]
}

// Sum returns the sum in a summary's value.
func (t *Tally) Sum(sums Record) *big.Int {
	sum := big.NewInt(int64(sums.Uint64(t.At + HighAt)))
	return sum.Add(sum.Lsh(sum, 64), big.NewInt(int64(sums.Uint64(t.At+LowAt))))
}

// Bucket returns the index of the bucket that holds n.
func Bucket(n uint64) int {
	shift := max(bits.Len64(n)-BucketBits-1, 0)
	return shift<<BucketBits + int(n>>shift)
}

// BucketRange returns the least and the greatest value in a bucket.
func BucketRange(index int) (least, greatest uint64) {
	shift := max(index>>BucketBits-1, 0)
	least = uint64(index-shift<<BucketBits) << shift
	return least, least + (1<<shift - 1)
}

func bucketsFor(width int) int { return (width - BucketBits + 1) << BucketBits }

// layTallies lays out a summary's value.
func (p *Plan) layTallies() error {
	if p.Timed {
		p.Tallies = []Tally{{Sides: 1, Buckets: bucketsFor(latencyBits), Duration: true}}
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Sums, p.Hists))))
	if len(names) > maxTallies {
		return fmt.Errorf("--sum and --hist name %d values, past the limit of %d", len(names), maxTallies)
	}
	for _, name := range names {
		t, err := p.tally(name)
		if err != nil {
			return err
		}
		p.Tallies = append(p.Tallies, t)
	}
	p.SumsSize = TalliesAt
	for i := range p.Tallies {
		t := &p.Tallies[i]
		t.At = p.SumsSize
		p.SumsSize += SidesAt + t.Sides*t.SideSize()
	}
	return nil
}

// tally makes room for a value, whichever of its types it has at a site.
func (p *Plan) tally(name string) (Tally, error) {
	t, sides, width := Tally{Name: name}, 1, 8
	for i := range p.Sites {
		c := p.Sites[i].Layout.Arg(name)
		if c == nil {
			continue
		}
		if err := c.CheckNumber(); err != nil {
			return t, err
		}
		switch c.Kind {
		case ir.Latency:
			t.Duration, width = true, max(width, latencyBits)
		case ir.Delta:
			width = 64
		case ir.Signed:
			sides = 2
		}
		width = max(width, 8*c.Size)
	}
	if slices.Contains(p.Hists, name) {
		t.Sides, t.Buckets = sides, bucketsFor(width)
	}
	return t, nil
}

// Arg returns the cell of an argument, hidden or not, or nil.
func (l *Layout) Arg(name string) *Cell {
	if i := slices.IndexFunc(l.Args, func(c Cell) bool { return c.Name == name }); i >= 0 {
		return &l.Args[i]
	}
	return nil
}

// CheckNumber refuses a value that cannot be added up.
func (c *Cell) CheckNumber() error {
	what := "is not one number: name an integer in it"
	switch c.Kind {
	case ir.Signed, ir.Unsigned, ir.Hex, ir.Bool, ir.Latency, ir.Delta, ir.Unavailable:
		return nil
	case ir.Float:
		what = "is a float, and only integers are added up: print it with 'goprobe trace --json', and add it up from there"
	case ir.Char:
		what = "is a character: give it the type :s8 or :u8 to add it up"
	case ir.CString, ir.String, ir.Join, ir.Comm, ir.Label:
		what = "is text, and only integers are added up"
	}
	return fmt.Errorf("%s %s", c.Name, what)
}
