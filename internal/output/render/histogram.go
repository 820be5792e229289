package render

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/hit"
)

// barWidth is the length of a histogram's longest bar.
const barWidth = 40

// histogram is the latencies of one row, in nanoseconds.
type histogram struct {
	count, sum, notMin, max uint64
	buckets                 []uint64
}

func (h *histogram) add(sums hit.Record) {
	if h.buckets == nil {
		h.buckets = make([]uint64, hit.Buckets)
	}
	h.sum += sums.Uint64(hit.SumAt)
	h.notMin, h.max = max(h.notMin, sums.Uint64(hit.NotMinAt)), max(h.max, sums.Uint64(hit.MaxAt))
	for i := range h.buckets {
		n := sums.Uint64(hit.BucketsAt + 8*i)
		h.buckets[i] += n
		h.count += n
	}
}

// quantile returns the middle of the bucket that holds it, which is within
// about 3% of the truth.
func (h *histogram) quantile(q float64) uint64 {
	rank, seen := uint64(math.Ceil(q*float64(h.count))), uint64(0)
	for i, n := range h.buckets[:len(h.buckets)-1] {
		if seen += n; seen >= rank {
			return min(max((hit.BucketStart(i)+hit.BucketStart(i+1))/2, ^h.notMin), h.max)
		}
	}
	return h.max
}

// octave counts the latencies from low up to, but not including, high.
type octave struct{ low, high, count uint64 }

// octaves merges the buckets by powers of two, from the minimum's to the
// maximum's.
func (h *histogram) octaves() []octave {
	var counts [65]uint64
	for i, n := range h.buckets {
		counts[bits.Len64(hit.BucketStart(i))] += n
	}
	var all []octave
	for power := bits.Len64(^h.notMin); power <= bits.Len64(h.max); power++ {
		all = append(all, octave{uint64(1) << power >> 1, 1 << power, counts[power]})
	}
	return all
}

func (h *histogram) appendJSON(out []byte) []byte {
	if h.count == 0 {
		return append(out, "null"...)
	}
	var buckets []string
	for _, o := range h.octaves() {
		buckets = append(buckets, fmt.Sprintf(`{"low":%d,"high":%d,"count":%d}`, o.low, o.high, o.count))
	}
	return fmt.Appendf(out, `{"min":%d,"mean":%d,"p50":%d,"p99":%d,"max":%d,"buckets":[%s]}`,
		^h.notMin, h.sum/h.count, h.quantile(0.5), h.quantile(0.99), h.max, strings.Join(buckets, ","))
}

func (h *histogram) appendText(out []byte) []byte {
	out = fmt.Appendf(out, " min=%s mean=%s p50=%s p99=%s max=%s\n",
		duration(^h.notMin), duration(h.sum/h.count), duration(h.quantile(0.5)), duration(h.quantile(0.99)), duration(h.max))
	octaves, most := h.octaves(), uint64(1)
	for _, o := range octaves {
		most = max(most, o.count)
	}
	for _, o := range octaves {
		bar := strings.Repeat("#", int((o.count*barWidth+most-1)/most))
		out = fmt.Appendf(out, "  %8s .. %-8s |%-*s| %d\n", duration(o.low), duration(o.high), barWidth, bar, o.count)
	}
	return out
}

// duration keeps three digits, in units that --where accepts.
func duration(ns uint64) string {
	unit := time.Duration(1)
	for n := ns; n >= 1000; n /= 10 {
		unit *= 10
	}
	return strings.Replace(time.Duration(ns).Round(unit).String(), "µ", "u", 1)
}
