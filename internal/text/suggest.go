package text

import (
	"slices"
	"strings"
)

const (
	maxSuggestions = 3
	// maxWord bounds the work: nobody mistypes a longer name.
	maxWord = 256
)

// Typos returns the most edits between a word and what is suggested for it.
func Typos(word string) int { return min(1+len(word)/5, 3, len(word)-1) }

// Distance counts the edits between two words, whatever their case.
func Distance(a, b string) int { return distance(strings.ToLower(a), strings.ToLower(b)) }

// Suggest returns up to three candidates that word may be a misspelling of:
// those at the least edit distance, if that is small for the word's length.
func Suggest(word string, candidates []string) []string {
	if len(word) > maxWord {
		return nil
	}
	best := Typos(word)
	var near []string
	for _, c := range candidates {
		if c == word || len(c) > len(word)+best || len(c) < len(word)-best {
			continue
		}
		switch d := Distance(word, c); {
		case d < best:
			best, near = d, []string{c}
		case d == best:
			near = append(near, c)
		}
	}
	slices.Sort(near)
	near = slices.Compact(near)
	return near[:min(len(near), maxSuggestions)]
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbouring bytes that turn a into b.
func distance(a, b string) int {
	n := len(b) + 1
	rows := make([]int, 3*n)
	older, old, row := rows[:n], rows[n:2*n], rows[2*n:]
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j < n; j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
