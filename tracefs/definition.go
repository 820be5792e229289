// Package tracefs defines, lists and removes the kernel's uprobe events.
//
// It only ever appends to uprobe_events, one checked line at a time, so it
// leaves other tools' events alone and no name or path can add a line.
package tracefs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/text"
)

// The kernel's limits on a definition.
const (
	// MaxName is the most bytes in the name of a group or an event.
	MaxName = 63
	// MaxArgs is the most arguments.
	MaxArgs = 128
	// MaxArgName is the most bytes in an argument's name.
	MaxArgName = 32
	// MaxArgText is the most bytes in an argument's FETCH:TYPE.
	MaxArgText = 63

	maxLine = 4093
)

// Definition is one line of uprobe_events: one site of an event. The sites of
// an event agree in Return, and in the names and types of their arguments.
type Definition struct {
	Group, Event string
	// Return makes it a uretprobe.
	Return bool
	Path   string
	// Offset is the file offset of the instruction. The kernel does not check
	// that one starts there, and a probe inside one corrupts the program.
	Offset uint64
	// Semaphore is the file offset of a USDT reference counter, or 0.
	Semaphore uint64
	Args      []Arg
}

// Arg is NAME=FETCH[:TYPE] in the kernel's syntax.
type Arg struct {
	Name, Fetch, Type string
}

// Name returns GROUP:EVENT.
func (d Definition) Name() string { return d.Group + ":" + d.Event }

// String returns the line, which ParseDefinition reads back if the definition
// is valid and its path is plain.
func (d Definition) String() string {
	var b strings.Builder
	kind := 'p'
	if d.Return {
		kind = 'r'
	}
	fmt.Fprintf(&b, "%c:%s/%s %s:%#x", kind, d.Group, d.Event, d.Path, d.Offset)
	if d.Semaphore != 0 {
		fmt.Fprintf(&b, "(%#x)", d.Semaphore)
	}
	for _, arg := range d.Args {
		b.WriteString(" " + arg.Name + "=" + arg.body())
	}
	return b.String()
}

func (a Arg) body() string {
	if a.Type == "" {
		return a.Fetch
	}
	return a.Fetch + ":" + a.Type
}

// ParseDefinition parses a line in the form that the kernel lists.
func ParseDefinition(line string) (Definition, error) {
	d, ok := parseDefinition(strings.Split(strings.TrimSuffix(line, "\n"), " "))
	if !ok {
		return Definition{}, fmt.Errorf("not a uprobe definition: %q", line)
	}
	return d, nil
}

func parseDefinition(words []string) (d Definition, ok bool) {
	kind, name, _ := strings.Cut(words[0], ":")
	d.Return = kind == "r"
	d.Group, d.Event, _ = strings.Cut(name, "/")
	if len(words) < 2 || kind != "p" && !d.Return || !isGroup(d.Group) || !isIdentifier(d.Event) || !d.parsePlace(words[1]) {
		return d, false
	}
	for _, word := range words[2:] {
		var arg Arg
		if arg.Name, arg.Fetch, ok = strings.Cut(word, "="); !ok {
			return d, false
		}
		if fetch, typ, _ := strings.Cut(arg.Fetch, ":"); typ != "" {
			arg.Fetch, arg.Type = fetch, typ
		}
		d.Args = append(d.Args, arg)
	}
	return d, true
}

// parsePlace parses PATH:OFFSET[(SEMAPHORE)]. The path may hold colons too.
func (d *Definition) parsePlace(word string) bool {
	colon := strings.LastIndexByte(word, ':')
	if colon <= 0 {
		return false
	}
	d.Path = word[:colon]
	offset, semaphore, counted := strings.Cut(word[colon+1:], "(")
	var err error
	if d.Offset, err = strconv.ParseUint(offset, 0, 64); err != nil || !counted {
		return err == nil
	}
	semaphore, closed := strings.CutSuffix(semaphore, ")")
	d.Semaphore, err = strconv.ParseUint(semaphore, 0, 64)
	return closed && err == nil
}

// Validate reports the first of the kernel's limits that d breaks. Some
// kernels would cut such a definition short and accept the rest.
func (d Definition) Validate() error {
	if err := validateName(d.Group, d.Event); err != nil {
		return err
	}
	if len(d.Args) > MaxArgs {
		return fmt.Errorf("the event has %d fields, and the kernel's limit is %d", len(d.Args), MaxArgs)
	}
	for _, arg := range d.Args {
		if err := arg.Validate(); err != nil {
			return err
		}
	}
	if !PlainPath(d.Path) {
		d.Path = "/proc/self/fd/2147483647"
	}
	if n := len(d.String()); n > maxLine {
		return fmt.Errorf("the definition is %d bytes long, and the kernel's limit is %d", n, maxLine)
	}
	return nil
}

func validateName(group, event string) error {
	switch {
	case !isGroup(group) || !isIdentifier(event):
		return fmt.Errorf("%q is not a valid GROUP:EVENT", group+":"+event)
	case len(group) > MaxName:
		return fmt.Errorf("the group's name is %d bytes long, and the kernel's limit is %d", len(group), MaxName)
	case len(event) > MaxName:
		return fmt.Errorf("the event's name is %d bytes long, and the kernel's limit is %d", len(event), MaxName)
	}
	return nil
}

// reserved are the fields that the kernel gives to every event.
var reserved = []string{
	"common_type", "common_flags", "common_preempt_count", "common_pid", "common_tgid",
	"__probe_ip", "__probe_ret_ip", "__probe_func",
}

// Validate reports the first of the kernel's limits that a breaks.
func (a Arg) Validate() error {
	switch {
	case !isIdentifier(a.Name):
		return fmt.Errorf("%q is not a valid name for a field", a.Name)
	case len(a.Name) > MaxArgName:
		return fmt.Errorf("the name %s is %d bytes long, and the kernel's limit is %d", a.Name, len(a.Name), MaxArgName)
	case slices.Contains(reserved, a.Name):
		return fmt.Errorf("the kernel reserves the name %s", a.Name)
	case len(a.body()) > MaxArgText:
		return fmt.Errorf("%s is %d bytes long, and the kernel's limit is %d", a.body(), len(a.body()), MaxArgText)
	case a.Fetch == "" || !isOneWord(a.body()):
		return errors.New(strconv.Quote(a.body()) + " is not one printable word without a #")
	}
	return nil
}

// PlainPath reports whether a definition can spell path. FS.Add reaches any
// other through a descriptor, and the kernel then lists /proc/self/fd/N.
func PlainPath(path string) bool {
	const longest = 1024 // Leave most of the line to the arguments.
	return strings.Contains(path, "/") && len(path) <= longest && isOneWord(path)
}

// isOneWord reports whether the kernel reads s as one word. It starts a comment
// at #, and counts the byte 0xa0 as a space even inside a UTF-8 character.
func isOneWord(s string) bool {
	return !strings.ContainsAny(s, " #") && strings.IndexByte(s, 0xa0) < 0 && text.Escape(s) == s
}

func isGroup(s string) bool { return isIdentifier(strings.ReplaceAll(s, "-", "_")) }

// isIdentifier follows the kernel, to which the letters of Latin-1 are letters.
func isIdentifier(s string) bool {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0xc0
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return s != ""
}
