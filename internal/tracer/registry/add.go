package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/tracefs"
)

// ForFile returns defs with a path that leads the kernel to file: its own path
// if that can be written and still means it, and otherwise its descriptor.
func ForFile(defs []tracefs.Definition, path string, file *os.File) []tracefs.Definition {
	named, err := os.Stat(path)
	opened, _ := file.Stat()
	if err != nil || !os.SameFile(named, opened) || !tracefs.PlainPath(path) {
		path = fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	}
	defs = slices.Clone(defs)
	for i := range defs {
		defs[i].Path = path
	}
	return defs
}

// ErrNameTaken is wrapped by the error for a different event of the same name.
var ErrNameTaken = errors.New("already exists")

// Add defines all of the events or none. Their definitions come from ForFile.
// An event that is already defined in the same way is left alone. Any other of
// the same name is an error unless replace is set.
func Add(events []Event, replace bool) error {
	r, err := open()
	if err != nil {
		return err
	}
	defer r.close()
	j, fresh, err := r.plan(events, replace)
	if err != nil || len(fresh) == 0 {
		return err
	}
	if err := r.write(journalName, j); err != nil {
		return err
	}
	if err = r.apply(j.Replaced, fresh); err != nil {
		err = errors.Join(err, r.rollBack(j))
	}
	return errors.Join(err, r.dir.Remove(journalName))
}

// plan returns the journal for an add, and the events that it has to define.
func (r *registry) plan(events []Event, replace bool) (*journal, []Event, error) {
	all, err := r.events()
	if err != nil {
		return nil, nil, err
	}
	taken := map[string]*Event{}
	for i := range all {
		taken[all[i].Probe.Name()] = &all[i]
	}
	j := &journal{Version: formatVersion, Added: map[string][]string{}}
	var fresh []Event
	for _, e := range events {
		switch old := taken[e.Probe.Name()]; {
		case old == nil:
		case !old.Foreign && sameProbe(&old.Probe, &e.Probe):
			continue
		case replace:
			j.Replaced = append(j.Replaced, *old)
		case !old.Foreign && sameEvent(old, &e):
			continue
		default:
			return nil, nil, nameTaken(old, &e)
		}
		j.Added[e.Probe.Name()] = lines(e.Definitions)
		fresh = append(fresh, e)
	}
	return j, fresh, nil
}

// sameProbe reports whether two probes read the same in the same file, however
// their specs and paths were spelt.
func sameProbe(a, b *ir.Probe) bool {
	aSites, aErr := json.Marshal(a.Sites)
	bSites, bErr := json.Marshal(b.Sites)
	return aErr == nil && bErr == nil && bytes.Equal(aSites, bSites) && a.Binary.Identity == b.Binary.Identity
}

// sameEvent reports whether two events come of one spec and file, and are one to
// the kernel. Their probes differ if an earlier release compiled one of them.
func sameEvent(a, b *Event) bool {
	return a.Probe.Spec == b.Probe.Spec && a.Probe.Binary.Identity == b.Probe.Binary.Identity &&
		slices.EqualFunc(a.Definitions, b.Definitions, func(c, d tracefs.Definition) bool {
			c.Path = d.Path
			return c.String() == d.String()
		})
}

func nameTaken(old, e *Event) error {
	what := fmt.Sprintf("as %q in %s", old.Probe.Spec, old.Probe.Binary.Path)
	switch {
	case old.Foreign:
		what = "by another tool"
	case old.Probe.Spec == e.Probe.Spec && old.Probe.Binary.Path == e.Probe.Binary.Path && old.Probe.Binary.Identity != e.Probe.Binary.Identity:
		what = "for an earlier " + old.Probe.Binary.Path
	}
	return fmt.Errorf("%s %w, defined %s", old.Probe.Name(), ErrNameTaken, what)
}

func (r *registry) apply(replaced, fresh []Event) error {
	for i := range replaced {
		if err := r.tracefs.Remove(replaced[i].Probe.Group, replaced[i].Probe.Event); err != nil {
			return err
		}
	}
	for i := range fresh {
		e := &fresh[i]
		if err := r.define(e.Definitions); err != nil {
			return err
		}
		if err := r.writeRecord(&e.Probe, e.Definitions); err != nil {
			return err
		}
	}
	return stillCompiled(fresh)
}

// stillCompiled catches a file that was replaced while the kernel looked it up.
func stillCompiled(events []Event) error {
	for _, e := range events {
		if info, err := os.Stat(e.Definitions[0].Path); err != nil || !e.Probe.Binary.Identity.Unchanged(info) {
			return fmt.Errorf("%s changed while %s was being added\ntry again", e.Probe.Binary.Path, e.Probe.Name())
		}
	}
	return nil
}
