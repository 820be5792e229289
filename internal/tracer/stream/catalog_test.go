package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"unsafe"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
)

// A stream kept by an earlier release must open whole.
func TestManifestVersion1(t *testing.T) {
	stored, err := os.ReadFile("testdata/manifest_v1.json")
	if err != nil {
		t.Fatal(err)
	}
	m, err := parseManifest(stored)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(m); !bytes.Equal(again, stored) {
		t.Errorf("read back as\n%s\nwant\n%s", again, stored)
	}
	for _, bad := range []string{`{"version":3,"probes":7}`, `{"version":1}`, string(stored[:100])} {
		if _, err := parseManifest([]byte(bad)); !errors.Is(err, errManifest) {
			t.Errorf("%s: got %v, want a refusal", bad, err)
		}
	}
}

// The pinned programs of a version 1 stream have these offsets built in.
func TestSharedMemoryVersion1(t *testing.T) {
	var c bpfgen.Control
	got := [...]uintptr{
		unsafe.Offsetof(c.Generation), unsafe.Offsetof(c.Active), unsafe.Offsetof(c.Forks), unsafe.Offsetof(c.Escapes), unsafe.Offsetof(c.Token),
		unsafe.Offsetof(c.Hits), unsafe.Offsetof(c.Unreadable), unsafe.Offsetof(c.Dropped), unsafe.Offsetof(c.Reported), unsafe.Offsetof(c.Rows),
		unsafe.Offsetof(c.Rows[0].PID), unsafe.Offsetof(c.Rows[0].Comm), unsafe.Sizeof(c),
		hit.LostAt, hit.PIDAt, hit.TIDAt, hit.SiteAt, hit.CPUAt, hit.RefusedAt, hit.CommAt, hit.EntryTimeAt,
	}
	if want := [...]uintptr{0, 8, 16, 24, 48, 64, 72, 80, 88, 128, 8, 16, 640, 8, 16, 20, 24, 28, 30, 32, 48}; got != want {
		t.Errorf("offsets are %v, want %v", got, want)
	}
}
