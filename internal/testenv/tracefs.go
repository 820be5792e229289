package testenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const tracefsDir = "/sys/kernel/tracing"

// Tracefs returns where tracefs is, and mounts it if need be. It fails a test
// that lacks the privilege to use it.
func Tracefs(t T) string {
	t.Helper()
	if !tracefsMounted() {
		// EBUSY means that another test has just mounted it.
		if err := unix.Mount("tracefs", tracefsDir, "tracefs", 0, ""); err != nil && !errors.Is(err, unix.EBUSY) {
			t.Fatalf("mounting tracefs: %v; run the tests with 'make test', which uses sudo", err)
		}
	}
	if err := unix.Access(filepath.Join(tracefsDir, "uprobe_events"), unix.W_OK); err != nil {
		t.Fatalf("uprobe_events: %v; run the tests with 'make test', which uses sudo", err)
	}
	return tracefsDir
}

func tracefsMounted() bool {
	var st unix.Statfs_t
	return unix.Statfs(tracefsDir, &st) == nil && st.Type == unix.TRACEFS_MAGIC
}

// Group returns an event group of the test's own. When the test ends, every
// event whose definition contains that name is removed.
func Group(t T) string {
	t.Helper()
	Tracefs(t)
	group := Name()
	t.Cleanup(func() { RemoveEvents(t, group) })
	return group
}

// Events lists as GROUP:EVENT the uprobe events whose definition contains text.
func Events(t T, text string) []string {
	t.Helper()
	if !tracefsMounted() {
		return nil
	}
	// The kernel finds its place in the listing by counting, so it skips lines
	// when another test removes some between two reads.
	var events []string
	for range 3 {
		listing, err := os.ReadFile(filepath.Join(tracefsDir, "uprobe_events"))
		if errors.Is(err, fs.ErrPermission) {
			return nil
		}
		check(t, err)
		for line := range strings.Lines(string(listing)) {
			if strings.Contains(line, text) {
				_, name, _ := strings.Cut(strings.Fields(line)[0], ":")
				events = append(events, strings.Replace(name, "/", ":", 1))
			}
		}
	}
	slices.Sort(events)
	return slices.Compact(events)
}

// RemoveEvents removes the uprobe events whose definition contains text.
func RemoveEvents(t T, text string) {
	t.Helper()
	for _, event := range Events(t, text) {
		// An event stays busy for a moment after its last user is killed.
		Eventually(t, event+" to be removable", func() bool {
			err := appendTo(filepath.Join(tracefsDir, "uprobe_events"), "-:"+strings.Replace(event, ":", "/", 1))
			return err == nil || errors.Is(err, fs.ErrNotExist)
		})
	}
}

// Record enables events in a private trace instance while run runs, and returns
// the instance's lines, without the header. An event is GROUP:EVENT or GROUP:*.
func Record(t T, events []string, run func()) string {
	t.Helper()
	instance := filepath.Join(Tracefs(t), "instances", Name())
	check(t, os.Mkdir(instance, 0o755))
	// An instance is busy while any process has one of its files open.
	defer Eventually(t, instance+" to be removable", func() bool { return os.Remove(instance) == nil })

	for _, event := range events {
		if err := appendTo(filepath.Join(instance, "set_event"), event); err != nil {
			t.Fatalf("enabling %s: %v", event, err)
		}
	}
	run()
	trace, err := os.ReadFile(filepath.Join(instance, "trace"))
	check(t, err)

	var hits strings.Builder
	for line := range strings.Lines(string(trace)) {
		if !strings.HasPrefix(line, "#") {
			hits.WriteString(line)
		}
	}
	return hits.String()
}

// appendTo never truncates: that would remove everyone's probes.
func appendTo(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}
