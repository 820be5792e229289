// Package registry keeps the defined events: the lines of uprobe_events, which
// are the truth about what exists, joined with goprobe's record of each.
package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/goprobe/goprobe/internal/backend/definition"
	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/rundir"
	"github.com/goprobe/goprobe/tracefs"
)

// Event is a defined uprobe event.
type Event struct {
	Probe ir.Probe
	// Foreign marks an event with no record, such as another tool's. Its Probe
	// comes from the definitions, and its path proves nothing about its file.
	Foreign     bool
	Definitions []tracefs.Definition
}

// ID returns the number that perf_event_open takes for the event.
func (e *Event) ID() (uint64, error) {
	t, err := tracefs.Open()
	if err != nil {
		return 0, err
	}
	return t.EventID(e.Probe.Group, e.Probe.Event)
}

// OpenFile opens the file that one of goprobe's own events was compiled for.
// It refuses a file that has changed since, as the offsets would be stale.
func (e *Event) OpenFile() (*os.File, error) {
	p := &e.Probe
	again := "define it again: " + text.Command(p.Command("add", "-f")...)
	found, err := locate.Find(p.Binary.Path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the file of %s is gone: %w\nonce it is back, %s", p.Name(), err, again)
	} else if err != nil {
		return nil, fmt.Errorf("the file of %s: %w", p.Name(), err)
	}
	if info, err := found.File.Stat(); err != nil || !p.Binary.Identity.Unchanged(info) {
		found.File.Close()
		return nil, fmt.Errorf("%s was replaced or changed after %s was added\n%s", p.Binary.Path, p.Name(), again)
	}
	return found.File, nil
}

// List returns the events that match any pattern, or all if there is none. A
// pattern is GROUP:EVENT or EVENT, and either part may be a glob.
func List(patterns []string) ([]Event, error) {
	if err := checkPatterns(patterns); err != nil {
		return nil, err
	}
	events, err := snapshot()
	if err != nil {
		return nil, err
	}
	events = slices.DeleteFunc(events, func(e Event) bool { return len(patterns) > 0 && !slices.ContainsFunc(patterns, e.matches) })
	describeForeign(events)
	return events, nil
}

// Match is List for a caller to whom a pattern with no match is an error.
func Match(patterns []string) ([]Event, error) {
	events, err := List(patterns)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(events, func(e Event) bool { return e.matches(pattern) }) {
			all, _ := snapshot() // Only for a hint.
			return nil, noMatch(pattern, all)
		}
	}
	return events, nil
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%w %q", err, pattern)
		}
	}
	return nil
}

func (e *Event) matches(pattern string) bool {
	name := e.Probe.Event
	if strings.Contains(pattern, ":") {
		name = e.Probe.Name()
	}
	ok, _ := path.Match(pattern, name) // checkPatterns has seen it.
	return ok
}

func noMatch(pattern string, all []Event) error {
	var names []string
	for _, e := range all {
		names = append(names, e.Probe.Name(), e.Probe.Event)
	}
	if near := text.Suggest(pattern, names); len(near) > 0 {
		return fmt.Errorf("no event matches %q\ndid you mean %s?", pattern, strings.Join(near, " or "))
	}
	return fmt.Errorf("no event matches %q\n'goprobe list' shows the events that are defined", pattern)
}

// snapshot returns every event. Someone who may read tracefs but not the
// records sees them all as foreign.
func snapshot() ([]Event, error) {
	t, err := tracefs.Open()
	if err != nil {
		return nil, err
	}
	r, err := lock(t)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return foreignEvents(t)
	}
	if err != nil {
		return nil, err
	}
	defer r.close()
	return r.events()
}

// foreignEvents returns what the definitions alone say, oldest first.
func foreignEvents(t *tracefs.FS) ([]Event, error) {
	defs, err := t.List()
	if err != nil {
		return nil, err
	}
	var events []Event
	index := map[string]int{}
	for _, d := range defs {
		i, ok := index[d.Name()]
		if !ok {
			i, index[d.Name()] = len(events), len(events)
			events = append(events, Event{Foreign: true})
		}
		events[i].Definitions = append(events[i].Definitions, d)
	}
	for i := range events {
		events[i].Probe = definition.ToProbe(events[i].Definitions, ir.Arch(runtime.GOARCH))
	}
	return events, nil
}

// registry is tracefs and the records, locked against other runs of goprobe.
type registry struct {
	tracefs *tracefs.FS
	dir     *os.Root
	unlock  func()
}

// lock waits for its turn, and undoes what a killed run left half done.
func lock(t *tracefs.FS) (*registry, error) {
	dir, err := rundir.Open("events")
	if err != nil {
		return nil, err
	}
	unlock, err := rundir.Lock(dir)
	if err != nil {
		dir.Close()
		return nil, err
	}
	r := &registry{t, dir, unlock}
	if err := r.recover(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func open() (*registry, error) {
	t, err := tracefs.Open()
	if err != nil {
		return nil, err
	}
	return lock(t)
}

func (r *registry) close() {
	r.unlock()
	r.dir.Close()
}

// events returns every event, and drops the records that describe none.
func (r *registry) events() ([]Event, error) {
	events, err := foreignEvents(r.tracefs)
	if err != nil {
		return nil, err
	}
	live := map[string]bool{journalName: true}
	for i := range events {
		e := &events[i]
		name := recordName(e.Probe.Name())
		rec, err := r.readRecord(name)
		if isReadFailure(err) {
			return nil, err
		}
		if err == nil && slices.Equal(rec.Lines, lines(e.Definitions)) {
			e.Probe, e.Foreign = rec.Probe, false
		}
		live[name] = !e.Foreign || errors.Is(err, errOtherVersion)
	}
	entries, err := fs.ReadDir(r.dir.FS(), ".")
	for _, entry := range entries {
		if !live[entry.Name()] {
			_ = r.dir.Remove(entry.Name()) // A stale record does no harm.
		}
	}
	return events, err
}
