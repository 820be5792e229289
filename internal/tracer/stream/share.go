package stream

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/perfarray"
)

// seat is a process's place in a shared stream.
type seat struct {
	name   string
	token  uint64
	row    int
	file   *os.File
	roster *perfarray.Roster
}

// errGone is a stream whose last holder has left.
var errGone = errors.New("the stream is gone")

// readerMaps are those that a joiner opens. The links hold the rest.
var readerMaps = []string{bpfgen.ControlMap, bpfgen.EventsMap, bpfgen.BacklogMap, bpfgen.ScopeMap, bpfgen.BellsMap}

// Share joins the stream of that name if it was made from the same request
// and pid. If there is none, it calls create, which must return the request's
// stream attached and started, and publishes that.
func Share(name string, r *Request, pid int, create func() (*Stream, error)) (*Stream, error) {
	c, err := openCatalog()
	if err != nil {
		return nil, err
	}
	defer c.close()
	wanted, err := r.wish(pid)
	if err != nil {
		return nil, err
	}
	fingerprint, err := wanted.fingerprint()
	if err != nil {
		return nil, err
	}
	s, err := c.join(name, wanted)
	if !errors.Is(err, errGone) {
		return s, err
	}
	if err := c.remove(name); err != nil {
		return nil, err
	}
	if s, err = create(); err != nil {
		return nil, err
	}
	if err := c.publish(name, fingerprint, s); err != nil {
		return nil, errors.Join(withRemedy(err), c.remove(name))
	}
	return s, nil
}

// Join takes a row in the stream of that name.
func Join(name string) (*Stream, error) {
	c, err := openCatalog()
	if err != nil {
		return nil, err
	}
	defer c.close()
	s, err := c.join(name, nil)
	if errors.Is(err, errGone) {
		return nil, noStream(name)
	}
	return s, err
}

func noStream(name string) error {
	return fmt.Errorf("there is no stream %q\n'goprobe stream list' shows those there are", name)
}

// publish makes a running stream findable. The manifest comes last, so a
// creator that is killed leaves only what gc knows to be incomplete.
func (c *catalog) publish(name, fingerprint string, s *Stream) error {
	m := &manifest{
		Version: manifestVersion, Description: s.Description, Fingerprint: fingerprint, Token: rand.Uint64(),
		PIDNamespace: s.request.config.Scope.PIDNamespace, Maps: map[string]ebpf.MapID{},
	}
	s.control.Token.Store(m.Token)
	for mapName, bpfMap := range s.maps {
		info, err := bpfMap.Info()
		if err != nil {
			return err
		}
		size, _ := info.Memlock()
		m.Memory += size
		if slices.Contains(readerMaps, mapName) {
			m.Maps[mapName], _ = info.ID()
		}
	}
	for _, l := range s.allLinks() {
		info, err := l.Info()
		if err != nil {
			return err
		}
		m.Links = append(m.Links, info.ID)
	}
	if s.Keep {
		if err := pin(name, s); err != nil {
			return err
		}
	}
	place, err := c.sit(name, m.Token)
	if err != nil {
		return err
	}
	if err := c.write(name, m); err != nil {
		return errors.Join(err, place.file.Close())
	}
	s.seat = place
	return nil
}

func (c *catalog) sit(name string, token uint64) (*seat, error) {
	file, err := c.rosterFile(name)
	if err != nil {
		return nil, err
	}
	place := &seat{name: name, token: token, file: file, roster: perfarray.NewRoster(file, bpfgen.MaxRows)}
	if place.row, err = place.roster.Claim(); errors.Is(err, perfarray.ErrFull) {
		err = fmt.Errorf("stream %q is full: it has %d readers\nstop one, or share the probes under another name", name, bpfgen.MaxRows)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return place, nil
}

// join takes a row in a stream, which must be the one wanted unless that is nil.
func (c *catalog) join(name string, wanted *wish) (_ *Stream, err error) {
	s, m, live, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer s.closeOnError(&err)
	if wanted != nil && !wanted.matches(m) {
		return nil, fmt.Errorf("stream %q already exists with different probes or flags\nread it with --join %[1]s, or choose another name", name)
	}
	if namespace, err := pidNamespace(); err != nil {
		return nil, err
	} else if namespace != m.PIDNamespace {
		return nil, fmt.Errorf("stream %q numbers processes as another pid namespace does\njoin it from its creator's namespace", name)
	}
	if err := s.takeLinks(m); err != nil {
		return nil, err
	}
	if err := s.startCrew(openBell); err != nil {
		return nil, err
	}
	if reclaimed, err := s.reclaim(live); err != nil {
		return nil, err
	} else if reclaimed > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("reclaimed %d dangling row(s); hits that a killed reader had taken but not printed are gone", reclaimed))
	}
	s.seat, err = c.sit(name, m.Token)
	return s, err
}

func (s *Stream) takeLinks(m *manifest) error {
	for _, id := range m.Links {
		l, err := link.NewFromID(id)
		if err != nil {
			return goneIfMissing(err)
		}
		s.links = append(s.links, l)
	}
	return nil
}

// open takes a stream's maps, and returns the rows that have live readers.
func (c *catalog) open(name string) (_ *Stream, _ *manifest, live []int, err error) {
	m, err := c.read(name)
	if err != nil {
		return nil, nil, nil, goneIfMissing(err)
	}
	if live, err = c.live(name); err != nil {
		return nil, nil, nil, err
	}
	if len(live) == 0 && !m.Keep {
		return nil, nil, nil, errGone
	}
	s := &Stream{Description: m.Description, maps: map[string]*ebpf.Map{}}
	defer s.closeOnError(&err)
	for mapName, id := range m.Maps {
		bpfMap, err := ebpf.NewMapFromID(id)
		if err != nil {
			return nil, nil, nil, goneIfMissing(err)
		}
		s.maps[mapName] = bpfMap
	}
	// /run may outlast a reboot, and then the ids are someone else's.
	if s.mapControl() != nil || s.control.Token.Load() != m.Token || s.Removed() {
		return nil, nil, nil, errGone
	}
	s.array, err = perfarray.FromMap(s.maps[bpfgen.EventsMap])
	return s, m, live, err
}

func goneIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errGone
	}
	return err
}

// abandoned returns the rows whose readers died without leaving.
func (s *Stream) abandoned(live []int) []int {
	var rows []int
	for row := range s.control.Rows {
		if s.control.Rows[row].Comm.Load() != 0 && !slices.Contains(live, row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// dangling counts the abandoned rows whose entries the kernel has kept.
func (s *Stream) dangling(live []int) int {
	if !s.Keep {
		return 0
	}
	return len(s.abandoned(live))
}

// reclaim frees the abandoned rows, and returns how many were dangling.
func (s *Stream) reclaim(live []int) (int, error) {
	dangling := s.dangling(live)
	for _, row := range s.abandoned(live) {
		if err := s.array.Clear(row); err != nil {
			return 0, err
		}
		s.vacate(row)
	}
	return dangling, nil
}

// leave gives up the seat. The last reader of a stream that is not kept takes
// its files away; if that fails, the next verb to look does it.
func (p *seat) leave(keep bool) {
	p.file.Close()
	if keep {
		return
	}
	c, err := openCatalog()
	if err != nil {
		return
	}
	defer c.close()
	if m, err := c.read(p.name); err == nil && m.Token == p.token {
		if live, err := c.live(p.name); err == nil && len(live) == 0 {
			_ = c.remove(p.name)
		}
	}
}
