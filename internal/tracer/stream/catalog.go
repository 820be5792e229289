package stream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/rundir"
	"github.com/goprobe/goprobe/perfarray"
)

// manifestVersion covers the manifest, bpfgen.Control and the record header.
// Version 1 is version 2 without blocks and tables, so it opens as it is.
const manifestVersion = 2

// manifest is how other processes find and decode a shared stream.
type manifest struct {
	Version int `json:"version"`
	Description
	Fingerprint  string                `json:"fingerprint"`
	Token        uint64                `json:"token"`
	PIDNamespace uint32                `json:"pid_namespace,omitempty"`
	Maps         map[string]ebpf.MapID `json:"maps"`
	Links        []link.ID             `json:"links"`
	// Memory is what the maps take, without the readers' rings.
	Memory uint64 `json:"memory"`

	// text is the manifest as it was stored.
	text []byte
}

// A stream NAME has these two files.
const (
	manifestSuffix = ".json"
	rosterSuffix   = ".rows"
)

var validName = text.LazyPattern(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses a name that is not safe as a file's.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return requestError{fmt.Errorf("bad stream name %q: use up to 64 letters, digits, '_', '.' and '-', not starting with '.' or '-'", name)}
	}
	return nil
}

// catalog is the folder of manifests, locked: one process at a time creates,
// joins or removes a stream.
type catalog struct {
	root   *os.Root
	unlock func()
}

func openCatalog() (*catalog, error) {
	root, err := rundir.Open("streams")
	if err != nil {
		return nil, err
	}
	unlock, err := rundir.Lock(root)
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &catalog{root, unlock}, nil
}

func (c *catalog) close() {
	c.unlock()
	c.root.Close()
}

func (c *catalog) read(name string) (*manifest, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	data, err := c.root.ReadFile(name + manifestSuffix)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return nil, fmt.Errorf("stream %q: %w\n'goprobe stream rm %[1]s' removes it", name, err)
	}
	return m, nil
}

var errManifest = errors.New("unreadable manifest")

func parseManifest(data []byte) (*manifest, error) {
	m := manifest{text: data}
	err := json.Unmarshal(data, &m)
	switch {
	case m.Version > manifestVersion:
		return nil, fmt.Errorf("%w: it has format version %d, and this goprobe reads up to %d; use a newer one", errManifest, m.Version, manifestVersion)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errManifest, err)
	case m.Maps[bpfgen.ControlMap] == 0 || m.Maps[bpfgen.EventsMap] == 0:
		return nil, fmt.Errorf("%w: it names no maps", errManifest)
	}
	return &m, nil
}

func (c *catalog) write(name string, m *manifest) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return rundir.WriteFile(c.root, name+manifestSuffix, data)
}

func (c *catalog) rosterFile(name string) (*os.File, error) {
	return c.root.OpenFile(name+rosterSuffix, os.O_RDWR|os.O_CREATE, 0o600)
}

func (c *catalog) live(name string) ([]int, error) {
	file, err := c.rosterFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return perfarray.NewRoster(file, bpfgen.MaxRows).Live()
}

// names returns every stream of which anything is left, whole or not.
func (c *catalog) names() ([]string, error) {
	files, err := fs.ReadDir(c.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	names, err := pinnedNames()
	for _, file := range files {
		if rundir.IsTemp(file.Name()) {
			err = errors.Join(err, c.root.Remove(file.Name())) // its writer held the lock
			continue
		}
		for _, suffix := range []string{manifestSuffix, rosterSuffix} {
			if name, ok := strings.CutSuffix(file.Name(), suffix); ok {
				names = append(names, name)
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return CheckName(name) != nil })
	slices.Sort(names)
	return slices.Compact(names), err
}

// remove takes away a stream's files, and then its pins.
func (c *catalog) remove(name string) error {
	for _, suffix := range []string{manifestSuffix, rosterSuffix} {
		if err := c.root.RemoveAll(name + suffix); err != nil {
			return err
		}
	}
	return unpin(name)
}
