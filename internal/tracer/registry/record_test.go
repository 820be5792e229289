package registry

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/goprobe/goprobe/internal/ir"
)

func folder(t *testing.T, dir string) *registry {
	t.Helper()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return &registry{dir: root}
}

// Events outlive an upgrade of goprobe, so version 1 must stay readable.
func TestVersion1Record(t *testing.T) {
	got, err := folder(t, "testdata").readRecord("version1.json")
	if err != nil {
		t.Fatal(err)
	}
	want := ir.Probe{
		Group: "probe_app", Event: "main", Spec: "main var=@counter",
		Binary: ir.Binary{Path: "/opt/app", Arch: ir.AMD64, Identity: ir.Identity{Device: 1, Inode: 2, Size: 3, ModTime: 4, BuildID: "ab"}},
		Sites: []ir.Site{{
			Place: ir.Place{Offset: 0x1139, Addr: 0x401139}, Func: "main", File: "app.c", Line: 2,
			Args: []ir.Arg{{Name: "var", Source: "@counter", Value: ir.Value{
				Kind: ir.Signed, TypeName: "int", Size: 4, X: ir.Load(ir.Addr(0x404010), 4),
			}}},
		}},
	}
	if diff := cmp.Diff(want, got.Probe); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"p:probe_app/main /opt/app:0x1139 var=@+0x4010:s32"}, got.Lines); diff != "" {
		t.Error(diff)
	}
}

func TestUnusableRecords(t *testing.T) {
	r := folder(t, t.TempDir())
	good, err := os.ReadFile("testdata/version1.json")
	err = errors.Join(err,
		r.dir.WriteFile("good", good, 0o600),
		r.dir.Symlink("good", "link"),
		r.dir.WriteFile("cut", good[:len(good)/2], 0o600),
		r.dir.WriteFile("hollow", []byte(`{"version": 1, "definitions": ["p:g/e /app:0x1"]}`), 0o600),
		r.dir.WriteFile("newer", []byte(strings.Replace(string(good), `"version": 1`, `"version": 3`, 1)), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"link", "cut", "hollow", "newer"} {
		if _, err := r.readRecord(name); err == nil || errors.Is(err, errOtherVersion) != (name == "newer") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
