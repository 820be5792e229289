package tracefs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"
)

// Error is the kernel's refusal of a command.
type Error struct {
	// Command is the line for uprobe_events.
	Command string
	Errno   syscall.Errno
	// Reason is the command's entry in error_log. Not every refusal has one.
	Reason string
	// column is the byte of Command that the entry points at, or 0.
	column int
}

// Unwrap returns the errno.
func (e *Error) Unwrap() error { return e.Errno }

// Error returns the cause, and on further lines the command and any remedy.
func (e *Error) Error() string {
	head, _, _ := strings.Cut(e.Command, " ")
	kind, name, _ := strings.Cut(head, ":")
	name = strings.Replace(name, "/", ":", 1)
	cause := e.Errno.Error()
	if e.Reason != "" {
		cause = fmt.Sprintf("%s (%s)", e.Reason, cause)
	}
	if kind == "-" {
		return fmt.Sprintf("cannot remove %s: %s", name, cause) + e.remedy()
	}
	msg := fmt.Sprintf("the kernel refused %s: %s\n%s", name, cause, e.Command)
	if e.column > 0 {
		msg += "\n" + strings.Repeat(" ", e.column) + "^"
	}
	return msg + e.remedy()
}

func (e *Error) remedy() string {
	switch e.Errno {
	case syscall.EBUSY:
		return "\nthe event is in use: stop the perf or other tracer that has it, or write 0 to its enable file, and try again"
	case syscall.EEXIST:
		return "\nanother event has that name: choose a different GROUP:EVENT=, or remove the other one first"
	case syscall.EACCES, syscall.EPERM:
		return "\n" + needPrivilege
	default:
		return ""
	}
}

// logEntry matches the reason, the command and the caret of an error_log entry.
var logEntry = regexp.MustCompile(`(?m)^\[.*?\] \S+: error: (.*)\n  Command: (.*)\n {11}( *)\^`)

// newError finds the command's own entry in error_log, which also keeps older
// entries and those of other tools.
func newError(command string, errno syscall.Errno, logBefore, logAfter string) *Error {
	e := &Error{Command: command, Errno: errno}
	for _, m := range logEntry.FindAllStringSubmatch(logAfter, -1) {
		// Older kernels log only the start of a long command.
		if strings.HasPrefix(command, strings.TrimSpace(m[2])) && !strings.Contains(logBefore, m[0]) {
			e.Reason, e.column = m[1], len(m[3])
		}
	}
	return e
}

const needPrivilege = "run this with sudo, or with CAP_DAC_OVERRIDE"

// withRemedy adds a way forward to an error from one of tracefs's files.
func withRemedy(err error) error {
	switch {
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w\n%s", err, needPrivilege)
	case errors.Is(err, syscall.EPERM):
		return fmt.Errorf("%w\n%s; a kernel locked down for confidentiality refuses even then", err, needPrivilege)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w\nremount tracefs read-write", err)
	default:
		return err
	}
}
