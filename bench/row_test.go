package main

import (
	"slices"
	"testing"
)

func TestMediansInterleave(t *testing.T) {
	samples := []float64{9, 100, 1, 300, 5, 200}
	next := func() float64 {
		x := samples[0]
		samples = samples[1:]
		return x
	}
	if got, want := medians(3, next, next), []float64{5, 200}; !slices.Equal(got, want) {
		t.Errorf("medians = %v, want %v", got, want)
	}
}

func TestRowJudgesItsTarget(t *testing.T) {
	for r, want := range map[row]string{
		{"m", " ns", 500, "perf", 1000, 0.5, 0}: "| m | 500 ns | perf: 1000 ns | 0.50 | at most 0.5 |\n",
		{"m", " ns", 600, "perf", 1000, 0.5, 0}: "| m | 600 ns | perf: 1000 ns | 0.60 | at most 0.5: **missed** |\n",
		{"m", "", 1.5, "perf", 0.5, 0, 5}:       "| m | 1.5 | perf: 0.5 | 3.00 | at least 5: **missed** |\n",
	} {
		if got := r.String(); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}
