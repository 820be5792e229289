package stream

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// Status is what 'stream list' shows of a stream.
type Status struct {
	Name     string   `json:"name"`
	Keep     bool     `json:"keep"`
	Readers  int      `json:"readers"`
	Dangling int      `json:"dangling"`
	Probes   []string `json:"probes"`
	// Memory is the bytes of the maps and of the readers' rings.
	Memory uint64 `json:"memory"`
	Hits   uint64 `json:"hits"`
	// Lost is the sum of what its readers have missed.
	Lost uint64 `json:"lost"`
	// Backlog is the bytes that wait; Overflow is the hits that found no room.
	Backlog  int    `json:"backlog"`
	Overflow uint64 `json:"overflow"`
}

// visit calls whole for each running stream and gone for the remains of each
// other. One that cannot be read does not hide the rest.
func visit(whole func(name string, s *Stream, m *manifest, live []int) error, gone func(c *catalog, name string) error) error {
	c, err := openCatalog()
	if err != nil {
		return err
	}
	defer c.close()
	names, failed := c.names()
	for _, name := range names {
		s, m, live, err := c.open(name)
		if errors.Is(err, errGone) {
			err = gone(c, name)
		} else if err == nil {
			err = whole(name, s, m, live)
			s.Close()
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// List returns the running streams, by name.
func List() ([]Status, error) {
	var all []Status
	err := visit(func(name string, s *Stream, m *manifest, live []int) error {
		status, err := s.status(live)
		status.Name, status.Memory = name, status.Memory+m.Memory
		all = append(all, status)
		return err
	}, func(*catalog, string) error { return nil })
	return all, err
}

func (s *Stream) status(live []int) (Status, error) {
	status := Status{
		Keep: s.Keep, Readers: len(live), Dangling: s.dangling(live),
		Hits: s.control.Hits.Load(), Overflow: s.control.Dropped.Load(),
	}
	for i := range s.Probes {
		status.Probes = append(status.Probes, s.Probes[i].Name())
	}
	for _, row := range live {
		status.Memory += s.control.Rows[row].Memory.Load()
		status.Lost += s.control.Rows[row].Lost.Load()
	}
	if !s.Keep {
		return status, nil
	}
	ring, err := ringbuf.NewReader(s.maps[bpfgen.BacklogMap])
	if err != nil {
		return status, err
	}
	status.Backlog = ring.AvailableBytes()
	return status, ring.Close()
}

// Collect frees dangling rows and the remains of streams that ended or were
// never completed. It returns a line for each thing that it did.
func Collect() ([]string, error) {
	var done []string
	err := visit(func(name string, s *Stream, _ *manifest, live []int) error {
		reclaimed, err := s.reclaim(live)
		if reclaimed > 0 {
			done = append(done, fmt.Sprintf("%s: reclaimed %d dangling row(s)", name, reclaimed))
		}
		return err
	}, func(c *catalog, name string) error {
		done = append(done, name+": removed what was left of it")
		return c.remove(name)
	})
	return done, err
}

// Remove ends a stream. Its readers print what they have and exit.
func Remove(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	c, err := openCatalog()
	if err != nil {
		return err
	}
	defer c.close()
	names, err := c.names()
	if err != nil {
		return err
	}
	if !slices.Contains(names, name) {
		return noStream(name)
	}
	s, m, _, err := c.open(name)
	if err == nil {
		defer s.Close()
		// Holding the links makes this process wait for the probes to go.
		if err := s.takeLinks(m); err != nil && !errors.Is(err, errGone) {
			return err
		}
		s.control.Generation.Store(0)
	} else if !errors.Is(err, errGone) && !errors.Is(err, errManifest) {
		return err
	}
	return c.remove(name)
}
