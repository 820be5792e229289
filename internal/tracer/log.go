// Package tracer carries out a run, for the verbs and the library alike. It
// prints nothing and handles no signals.
//
// [Prepare] turns a target into a [Plan]. A [Run] holds the process in scope and
// knows the ways to end. A [Session] is a plan attached for a run, and gives
// either hits, through a [Reader], or a summary.
package tracer

import "fmt"

// Level is how much a message matters.
type Level string

// The levels.
const (
	// Status says how the run goes, and Info what its results leave out. They
	// are printed with no word before them.
	Status  Level = "status"
	Info    Level = "info"
	Note    Level = "note"
	Warning Level = "warning"
)

// Log takes messages for the user, from any goroutine. A nil Log drops them.
type Log func(Level, string)

// Printf formats one message.
func (l Log) Printf(level Level, format string, args ...any) {
	if l != nil {
		l(level, fmt.Sprintf(format, args...))
	}
}

// Notes passes on each distinct note once, as a glob's matches share many.
func (l Log) Notes(notes []string) {
	seen := map[string]bool{}
	for _, note := range notes {
		if !seen[note] {
			l.Printf(Note, "%s", note)
		}
		seen[note] = true
	}
}

// Warn passes on a warning.
func (l Log) Warn(message string) { l.Printf(Warning, "%s", message) }
