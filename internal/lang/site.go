package lang

import (
	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// Kind says where in a call a site is.
type Kind int

// The kinds of site.
const (
	// Inside is a line, an offset, a USDT or the start of an inlined copy.
	Inside Kind = iota
	// Entry has the registers and the stack pointer as the caller left them:
	// the first instruction or, in Go, the first after the stack check.
	Entry
	// Body is a function's entry, probed after its prologue.
	Body
	// Return is a return instruction, about to run.
	Return
	// Uretprobe has returned: the return address is off the stack.
	Uretprobe
)

// Site is a place where values are read.
type Site struct {
	Kind Kind
	// Place is the probed instruction, before any move for speed.
	ir.Place
	// Func is the function or inlined copy, or nil to have it looked up if a
	// value needs it.
	Func *debuginfo.Function
	// Line is the source line that the spec asked for, or 0.
	Line int
	// Symbol names the ELF symbol that holds the site, if any. It gives away a
	// clone (f.isra.0), whose calling convention is the compiler's secret.
	Symbol string
	// Language chooses the calling convention. Any but Go and Rust is C's.
	Language debuginfo.Language
	// StackABI marks Go code that takes its arguments on the stack (ABI0).
	StackABI bool
	// ResultDropped marks a return at which the result may not have been set.
	ResultDropped bool
	// USDT is the note of a statically defined tracepoint, or nil.
	USDT *elfsym.USDT
	// Start is the Entry or Body site of the same call, for a Return or
	// Uretprobe. It is at the place of ir.Call.Entry.
	Start *Site
	// Globbed marks a function that a glob matched. A value that it has but
	// that cannot be read is then marked, so that the other matches still work.
	Globbed bool
}

// IsReturn reports whether the site is at the end of a call.
func (s *Site) IsReturn() bool { return s.Kind == Return || s.Kind == Uretprobe }
