package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/tracefs"
)

const journalName = "journal"

// journal is what it takes to undo an add. It is written before the kernel is
// touched and removed once the add is whole, so whoever finds one rolls back.
type journal struct {
	Version int `json:"version"`
	// Added is the lines that the add meant to write, by event.
	Added map[string][]string `json:"added"`
	// Replaced is the events that it meant to remove first.
	Replaced []Event `json:"replaced,omitempty"`
}

// recover rolls back the add of a run that was killed. What cannot be undone,
// such as an event that someone has begun to use, stays as a foreign event.
func (r *registry) recover() error {
	var j journal
	err := r.read(journalName, &j)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case isReadFailure(err):
		return err
	case err == nil:
		_ = r.rollBack(&j)
	}
	return r.dir.Remove(journalName)
}

func (r *registry) rollBack(j *journal) error {
	events, err := foreignEvents(r.tracefs)
	if err != nil {
		return err
	}
	var errs []error
	for _, e := range events {
		now := lines(e.Definitions)
		planned := j.Added[e.Probe.Name()]
		// Anything else of that name is the old event, or another tool's.
		begun := len(now) <= len(planned) && slices.Equal(now, planned[:len(now)])
		untouched := slices.ContainsFunc(j.Replaced, func(old Event) bool { return slices.Equal(now, lines(old.Definitions)) })
		if begun && !untouched {
			errs = append(errs, r.remove(&e))
		}
	}
	for i := range j.Replaced {
		errs = append(errs, r.restore(&j.Replaced[i]))
	}
	return errors.Join(errs...)
}

// remove takes an event out of the kernel whole, or leaves it whole.
func (r *registry) remove(e *Event) error {
	err := r.tracefs.Remove(e.Probe.Group, e.Probe.Event)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // Another tool may have been quicker.
		return errors.Join(err, r.restore(e))
	}
	_ = r.dir.Remove(recordName(e.Probe.Name())) // A stale record does no harm.
	return nil
}

// restore puts back those of an event's sites that are gone, and its record.
func (r *registry) restore(e *Event) error {
	present, err := r.definitionsOf(e.Probe.Name())
	if err != nil {
		return err
	}
	have := lines(present)
	missing := slices.DeleteFunc(slices.Clone(e.Definitions), func(d tracefs.Definition) bool { return slices.Contains(have, d.String()) })
	if len(missing)+len(present) != len(e.Definitions) {
		return fmt.Errorf("cannot put %s back: another event has taken its name", e.Probe.Name())
	}
	if err := r.putBack(e, missing); err != nil {
		return fmt.Errorf("cannot put %s back: %w", e.Probe.Name(), err)
	}
	if present, err = r.definitionsOf(e.Probe.Name()); err != nil || e.Foreign {
		return err
	}
	return r.writeRecord(&e.Probe, present)
}

func (r *registry) putBack(e *Event, defs []tracefs.Definition) error {
	switch {
	case len(defs) == 0:
		return nil
	case !e.Foreign:
		file, err := e.OpenFile()
		if err != nil {
			return err
		}
		defer file.Close()
		defs = ForFile(defs, e.Probe.Binary.Path, file)
	case slices.ContainsFunc(defs, func(d tracefs.Definition) bool { return !isLasting(d.Path) }):
		return errors.New("its path meant something only to the process that defined it")
	}
	return r.define(defs)
}

// isLasting reports whether a listed path can mean here what it meant to its writer.
func isLasting(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "/proc/self/") && !strings.HasPrefix(path, "/dev/fd/")
}

func (r *registry) define(defs []tracefs.Definition) error {
	for _, d := range defs {
		if err := r.tracefs.Add(d); err != nil {
			return err
		}
	}
	return nil
}

func (r *registry) definitionsOf(event string) ([]tracefs.Definition, error) {
	defs, err := r.tracefs.List()
	return slices.DeleteFunc(defs, func(d tracefs.Definition) bool { return d.Name() != event }), err
}
