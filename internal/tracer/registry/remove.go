package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Remove removes the events that match the patterns, and returns their names.
// A glob matches foreign events only if all is set. A pattern with no match or
// an event in use is an error, which does not keep the rest from going.
func Remove(patterns []string, all bool) (removed []string, err error) {
	if err := checkPatterns(patterns); err != nil {
		return nil, err
	}
	r, err := open()
	if err != nil {
		return nil, err
	}
	defer r.close()
	events, err := r.events()
	if err != nil {
		return nil, err
	}
	selects := func(pattern string, e *Event) bool {
		return e.matches(pattern) && (all || !e.Foreign || pattern == e.Probe.Name())
	}
	var errs []error
	for _, pattern := range patterns {
		if !slices.ContainsFunc(events, func(e Event) bool { return selects(pattern, &e) }) {
			errs = append(errs, nothingToRemove(pattern, events))
		}
	}
	for i := range events {
		e := &events[i]
		if !slices.ContainsFunc(patterns, func(pattern string) bool { return selects(pattern, e) }) {
			continue
		}
		if err := r.remove(e); err != nil {
			errs = append(errs, err)
			continue
		}
		removed = append(removed, e.Probe.Name())
	}
	return removed, errors.Join(errs...)
}

func nothingToRemove(pattern string, events []Event) error {
	var others []string
	for _, e := range events {
		if e.matches(pattern) {
			others = append(others, e.Probe.Name())
		}
	}
	if len(others) == 0 {
		return noMatch(pattern, events)
	}
	return fmt.Errorf("%q matches only other tools' events: %s\nname each as GROUP:EVENT, or add --all", pattern, strings.Join(others, " "))
}
