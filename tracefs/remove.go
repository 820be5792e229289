package tracefs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Remove removes an event with all its sites. A refusal is an *Error, which
// wraps syscall.EBUSY if the event is in use.
//
// The kernel takes the sites away one by one, and checks for users only at the
// last. So Remove looks for users first. One that it cannot see, or that starts
// in between, leaves the event with a single site.
func (t *FS) Remove(group, event string) error {
	if err := validateName(group, event); err != nil {
		return err
	}
	command := "-:" + group + "/" + event
	enable := filepath.Join("events", group, event, "enable")
	if instance := t.enabledIn(enable); instance != "" {
		return &Error{Command: command, Errno: unix.EBUSY, Reason: "it is enabled in " + instance}
	}
	defs, err := t.List()
	if err != nil {
		return err
	}
	sites := slices.DeleteFunc(defs, func(d Definition) bool { return d.Group != group || d.Event != event })
	if len(sites) > 1 && anyPerfEvent() && heldByPerf(filepath.Join(t.dir, enable)) {
		return &Error{Command: command, Errno: unix.EBUSY, Reason: "a perf event has it open"}
	}
	return t.write(command)
}

// enabledIn returns the folder of a trace instance that uses an event, if any.
func (t *FS) enabledIn(enable string) string {
	dirs := []string{t.dir}
	instances, _ := os.ReadDir(filepath.Join(t.dir, "instances")) // A kernel may have none.
	for _, instance := range instances {
		dirs = append(dirs, filepath.Join(t.dir, "instances", instance.Name()))
	}
	for _, dir := range dirs {
		// "0*" is an event that only a trigger holds.
		if state, err := os.ReadFile(filepath.Join(dir, enable)); err == nil && string(state) != "0\n" {
			return dir
		}
	}
	return ""
}

// anyPerfEvent reports whether some process has a perf event of any kind open.
func anyPerfEvent() bool {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is valid.
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return target == "anon_inode:[perf_event]"
	})
}

// heldByPerf enables an event and disables it again. No file shows perf's use
// of a uprobe event, but the kernel refuses to enable it then, with EINTR.
func heldByPerf(enable string) bool {
	// An os.File would retry on EINTR for ever.
	fd, err := unix.Open(enable, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, []byte("1")); err != nil {
		return errors.Is(err, unix.EINTR)
	}
	_, err = unix.Write(fd, []byte("0"))
	return err != nil
}
