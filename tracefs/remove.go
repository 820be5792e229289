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
// last. So where there are several, Remove looks for users first. One that it
// cannot see, or that starts in between, leaves the event with a single site.
func (t *FS) Remove(group, event string) error {
	if err := validateName(group, event); err != nil {
		return err
	}
	defs, err := t.List()
	if err != nil {
		return err
	}
	command := "-:" + group + "/" + event
	if sites := slices.DeleteFunc(defs, func(d Definition) bool { return d.Group != group || d.Event != event }); len(sites) > 1 {
		if use := t.use(group, event); use != "" {
			return &Error{Command: command, Errno: unix.EBUSY, Reason: use}
		}
	}
	return t.write(command)
}

// use says how an event is in use, if it is.
func (t *FS) use(group, event string) string {
	enable := filepath.Join("events", group, event, "enable")
	trial := filepath.Join(t.dir, "instances", "goprobe."+group+"."+event)
	_ = unix.Rmdir(trial) // It is there only if an earlier Remove was killed.
	if instance := t.enabledIn(enable); instance != "" {
		return "it is enabled in " + instance
	}
	if anyPerfEvent() && heldByPerf(trial, enable) {
		return "a perf event has it open"
	}
	return ""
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

// heldByPerf enables an event for a moment, in an instance of its own. No file
// shows perf's use of a uprobe event, but enabling it then fails with EINTR.
func heldByPerf(instance, enable string) bool {
	if os.Mkdir(instance, 0o700) != nil {
		return false
	}
	defer os.Remove(instance) // This disables the event again.
	// An os.File would retry on EINTR for ever.
	fd, err := unix.Open(filepath.Join(instance, enable), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte("1"))
	return errors.Is(err, unix.EINTR)
}
