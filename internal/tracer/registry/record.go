package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/rundir"
	"github.com/goprobe/goprobe/tracefs"
)

// formatVersion is that of records and of the journal. A change that an older
// goprobe would misread takes a new one. Version 1 is version 2 without loops.
const formatVersion = 2

var errOtherVersion = errors.New("written by another version of goprobe")

// record is what a definition cannot hold. It counts only while the kernel
// lists exactly Lines for the event.
type record struct {
	Version int      `json:"version"`
	Lines   []string `json:"definitions"`
	Probe   ir.Probe `json:"probe"`
	// Path repeats the binary's path as bytes, as JSON text would mangle one
	// that is not UTF-8.
	Path  []byte   `json:"path"`
	Flags []string `json:"flags,omitempty"`
}

func newRecord(p *ir.Probe, defs []tracefs.Definition) record {
	return record{Version: formatVersion, Lines: lines(defs), Probe: *p, Path: []byte(p.Binary.Path), Flags: p.Flags}
}

// recordName returns the file of an event. The kernel's names have no slash.
func recordName(event string) string { return event + ".json" }

func lines(defs []tracefs.Definition) []string {
	out := make([]string, len(defs))
	for i, d := range defs {
		out[i] = d.String()
	}
	return out
}

func (r *registry) readRecord(name string) (*record, error) {
	var rec record
	if err := r.read(name, &rec); err != nil {
		return nil, err
	}
	if len(rec.Probe.Sites) != len(rec.Lines) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrInvalid)
	}
	rec.Probe.Binary.Path, rec.Probe.Flags = string(rec.Path), rec.Flags
	return &rec, nil
}

func (r *registry) writeRecord(p *ir.Probe, defs []tracefs.Definition) error {
	return r.write(recordName(p.Name()), newRecord(p, defs))
}

func (r *registry) read(name string, into any) error {
	info, err := r.dir.Lstat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: %w", name, fs.ErrInvalid)
	}
	data, err := r.dir.ReadFile(name)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return err
	}
	if header.Version < 1 || header.Version > formatVersion {
		return errOtherVersion
	}
	return json.Unmarshal(data, into)
}

// isReadFailure tells a file that could not be read just now, and may be good,
// from one that is absent or damaged.
func isReadFailure(err error) bool {
	_, failed := errors.AsType[*fs.PathError](err)
	return failed && !errors.Is(err, fs.ErrNotExist)
}

func (r *registry) write(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return rundir.WriteFile(r.dir, name, data)
}
