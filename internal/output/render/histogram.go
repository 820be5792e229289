package render

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
)

// barWidth is the length of a histogram's longest bar.
const barWidth = 40

// tally is what one row has of one number. A sum, and the bound of a bucket,
// may need more than 64 bits.
type tally struct {
	*hit.Tally
	sum    big.Int
	unread uint64
	// count, min and max are kept only with a histogram.
	count    uint64
	min, max *big.Int
	// buckets is by hit.Bucket, which is complemented for negative values.
	buckets map[int]uint64
}

func signed(magnitude uint64, negative bool) *big.Int {
	n := new(big.Int).SetUint64(magnitude)
	if negative {
		n.Neg(n)
	}
	return n
}

func (t *tally) add(sums hit.Record) {
	t.sum.Add(&t.sum, t.Sum(sums))
	t.unread += sums.Uint64(t.At + hit.UnreadAt)
	for i := range t.Sides {
		side := t.Side(sums, i)
		least, greatest := ^side.Uint64(hit.NotMinAt), side.Uint64(hit.MaxAt)
		if least > greatest {
			continue
		}
		t.include(signed(least, i > 0))
		t.include(signed(greatest, i > 0))
		for bucket := range t.Buckets {
			if n := side.Uint64(hit.BucketsAt + 8*bucket); n > 0 {
				t.buckets[bucket^-i] += n
				t.count += n
			}
		}
	}
}

func (t *tally) include(n *big.Int) {
	switch {
	case t.min == nil:
		t.min, t.max, t.buckets = n, n, map[int]uint64{}
	case n.Cmp(t.min) < 0:
		t.min = n
	case n.Cmp(t.max) > 0:
		t.max = n
	}
}

// quantile returns the middle of the bucket that holds it, which is within
// about 3% of the truth.
func (t *tally) quantile(q float64) *big.Int {
	rank, seen := uint64(math.Ceil(q*float64(t.count))), uint64(0)
	for i := -t.Buckets * (t.Sides - 1); i < t.Buckets-1; i++ {
		if seen += t.buckets[i]; seen >= rank {
			least, greatest := hit.BucketRange(max(i, ^i))
			middle := signed(least+(greatest-least+1)/2, i < 0)
			return slices.SortedFunc(slices.Values([]*big.Int{t.min, middle, t.max}), (*big.Int).Cmp)[1]
		}
	}
	return t.max
}

// octave counts the values from low up to, but not including, high.
type octave struct {
	low, high *big.Int
	count     uint64
}

// octaves merges the buckets by powers of two, from the minimum's to the
// maximum's. Each is numbered by the sign and the bit length of its values.
func (t *tally) octaves() []octave {
	counts := map[int]uint64{}
	for i, n := range t.buckets {
		least, _ := hit.BucketRange(max(i, ^i))
		counts[bits.Len64(least)*(i>>63|1)] += n
	}
	start := func(power int) *big.Int {
		one := big.NewInt(1)
		if power > 0 {
			return one.Lsh(one, uint(power-1))
		}
		return one.Sub(one, new(big.Int).Lsh(one, uint(-power)))
	}
	var all []octave
	for power := t.min.Sign() * t.min.BitLen(); power <= t.max.Sign()*t.max.BitLen(); power++ {
		all = append(all, octave{start(power), start(power + 1), counts[power]})
	}
	return all
}

// figureNames are those of a histogram's figures.
var figureNames = []string{"min", "mean", "p50", "p99", "max"}

func (t *tally) figures() []*big.Int {
	return []*big.Int{t.min, new(big.Int).Quo(&t.sum, signed(t.count, false)), t.quantile(0.5), t.quantile(0.99), t.max}
}

func (t *tally) appendJSON(out []byte) []byte {
	if t.count == 0 {
		return append(out, "null"...)
	}
	out = append(out, '{')
	for i, n := range t.figures() {
		out = fmt.Appendf(out, `"%s":%d,`, figureNames[i], n)
	}
	var buckets []string
	for _, o := range t.octaves() {
		buckets = append(buckets, fmt.Sprintf(`{"low":%d,"high":%d,"count":%d}`, o.low, o.high, o.count))
	}
	return fmt.Appendf(out, `"buckets":[%s]}`, strings.Join(buckets, ","))
}

// appendText ends a line with the figures, and draws the histogram below it.
func (t *tally) appendText(out []byte) []byte {
	if t.count == 0 {
		return append(out, '\n')
	}
	for i, n := range t.figures() {
		out = fmt.Appendf(out, " %s=%s", figureNames[i], t.format(n))
	}
	out = append(out, '\n')
	octaves, most, width := t.octaves(), uint64(1), 8
	for _, o := range octaves {
		most, width = max(most, o.count), max(width, len(t.format(o.low)), len(t.format(o.high)))
	}
	for _, o := range octaves {
		bar := strings.Repeat("#", int((o.count*barWidth+most-1)/most))
		out = fmt.Appendf(out, "  %*s .. %-*s |%-*s| %d\n", width, t.format(o.low), width, t.format(o.high), barWidth, bar, o.count)
	}
	return out
}

func (t *tally) format(n *big.Int) string {
	if t.Duration && n.IsInt64() {
		return duration(n.Uint64())
	}
	return n.String()
}

// duration keeps three digits, in units that --where accepts.
func duration(ns uint64) string {
	unit := time.Duration(1)
	for n := ns; n >= 1000; n /= 10 {
		unit *= 10
	}
	return strings.Replace(time.Duration(ns).Round(unit).String(), "µ", "u", 1)
}
