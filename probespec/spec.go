// Package probespec turns the text of probe specs and filters into syntax
// trees with positions, and back.
//
// A spec is
//
//	[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...
//
// The package knows nothing of binaries. Where text has two readings, such as
// main.run:3 (a function or a source file), the tree keeps enough for whoever
// holds the binary to decide.
package probespec

import (
	"fmt"
	"strconv"
	"strings"
)

// Limits on the text of a spec or filter, well above real use.
const (
	// MaxLength is the most bytes in one spec or filter.
	MaxLength = 16 << 10
	// MaxDepth is the most operations that may be nested in one value or filter.
	MaxDepth = 64
)

// Span is the bytes [Start, End) of the text that a node was parsed from.
type Span struct{ Start, End int }

// Pos returns s. Nodes embed a Span, which gives each of them this method.
func (s Span) Pos() Span { return s }

// Name is an identifier, a symbol or a file name. An absent one has no Text.
type Name struct {
	Span
	// Text has no quotes or escapes.
	Text string
	// Quoted makes Text literal: it is no glob, and its dots select no members.
	Quoted bool
}

// String returns the name as it was written.
func (n Name) String() string {
	if n.Quoted {
		return strconv.Quote(n.Text)
	}
	return n.Text
}

// Spec is one probe: where it fires and what it reads.
type Spec struct {
	// Text is what the spans count in.
	Text string
	// Group and Event are absent unless the spec gives them.
	Group, Event Name
	Point        Point
	Args         []Arg
}

// String returns text that parses to the same tree, spans aside.
func (s *Spec) String() string {
	var b strings.Builder
	if s.Group.Text != "" {
		b.WriteString(s.Group.Text + ":")
	}
	if s.Event.Text != "" {
		b.WriteString(s.Event.Text + "=")
	}
	b.WriteString(s.Point.String())
	for _, arg := range s.Args {
		b.WriteString(" " + arg.String())
	}
	return b.String()
}

// Errorf returns an error that points at a part of the spec.
func (s *Spec) Errorf(at Span, format string, args ...any) *Error {
	return &Error{Text: s.Text, Span: at, Msg: fmt.Sprintf(format, args...)}
}

// Arg is [NAME=]VALUE[:TYPE].
type Arg struct {
	Span
	// Name is absent unless the spec gives one.
	Name  Name
	Value Value
	// Type is nil unless the spec gives one.
	Type *Type
}

// String returns the argument as a spec writes it.
func (a Arg) String() string {
	s := a.Value.String()
	if a.Name.Text != "" {
		s = a.Name.Text + "=" + s
	}
	if a.Type != nil {
		s += ":" + a.Type.String()
	}
	return s
}
