package tracefs

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/goprobe/goprobe/internal/testenv"
)

// The events here are never enabled, so any file and offset will do.
func scratchEvent(t *testing.T) (*FS, Definition) {
	t.Helper()
	fs, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	path := testenv.Dir(t, map[string]string{"file": "text"}) + "/file"
	return fs, Definition{Group: testenv.Group(t), Event: "e", Path: path, Args: []Arg{{"n", "@+-0x10", "s32"}}}
}

func TestKernelAddListRemove(t *testing.T) {
	fs, first := scratchEvent(t)
	second := first
	second.Offset, second.Semaphore = 4, 2
	if err := errors.Join(fs.Add(first), fs.Add(second)); err != nil {
		t.Fatal(err)
	}
	all, err := fs.List()
	ours := slices.DeleteFunc(all, func(d Definition) bool { return d.Group != first.Group })
	if diff := cmp.Diff([]Definition{first, second}, ours); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if id, err := fs.EventID(first.Group, "e"); id == 0 || err != nil {
		t.Errorf("EventID = %d, %v", id, err)
	}
	if err := fs.Remove(first.Group, "e"); err != nil || len(testenv.Events(t, first.Group)) > 0 {
		t.Errorf("Remove left %v, %v", testenv.Events(t, first.Group), err)
	}
	if err := fs.Remove(first.Group, "e"); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("a second Remove gave %v", err)
	}
}

func TestKernelRefusalHasItsOwnLogEntry(t *testing.T) {
	fs, d := scratchEvent(t)
	d.Args[0].Fetch = "%nope"
	refusal, ok := errors.AsType[*Error](fs.Add(d))
	if !ok || refusal.Reason != "Invalid register name" || !strings.HasPrefix(refusal.Command[refusal.column:], "%nope") {
		t.Fatalf("got %#v", refusal)
	}
	// The kernel logs nothing for this, and the entry above is still there.
	if refusal, ok = errors.AsType[*Error](fs.Remove(d.Group, d.Event)); !ok || refusal.Reason != "" {
		t.Errorf("got %#v", refusal)
	}
}
