package main

import (
	"fmt"
	"slices"
)

const tableHeader = "| Measure | goprobe | Beside | Ratio | Target |\n|---|--:|---|--:|---|\n"

// row compares a figure of goprobe's with another.
type row struct {
	measure, unit string
	ours          float64
	peer          string
	theirs        float64
	// atMost and atLeast bound the ratio, where they are not zero.
	atMost, atLeast float64
}

func (r row) String() string {
	ratio := r.ours / r.theirs
	if r.ours == r.theirs {
		ratio = 1
	}
	target, met := "", true
	if r.atMost > 0 {
		target, met = fmt.Sprint("at most ", r.atMost), ratio <= r.atMost
	} else if r.atLeast > 0 {
		target, met = fmt.Sprint("at least ", r.atLeast), ratio >= r.atLeast
	}
	if !met {
		target += ": **missed**"
	}
	return fmt.Sprintf("| %s | %s | %s: %s | %.2f | %s |\n", r.measure, r.figure(r.ours), r.peer, r.figure(r.theirs), ratio, target)
}

func (r row) figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f%s", x, r.unit)
	}
	return fmt.Sprintf("%.3g%s", x, r.unit)
}

// medians runs the trials in turn, round after round, so that a change in the
// machine's speed falls on all alike. It returns each one's median.
func medians(rounds int, trials ...func() float64) []float64 {
	samples := make([][]float64, len(trials))
	for range rounds {
		for i, trial := range trials {
			samples[i] = append(samples[i], trial())
		}
	}
	result := make([]float64, len(trials))
	for i, s := range samples {
		slices.Sort(s)
		result[i] = (s[(rounds-1)/2] + s[rounds/2]) / 2
	}
	return result
}
