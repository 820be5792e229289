package lang

import (
	"fmt"

	"github.com/goprobe/goprobe/internal/binary"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// Frame is a binary as it is seen from one site.
type Frame struct {
	*binary.File
	*Site
	// Entered is the frame at the entry of the same call, for a return.
	Entered *Frame
	// Of returns a language. A site's variables and types need not be of its own.
	Of func(debuginfo.Language) Language
	// Note tells the user something, once.
	Note func(format string, args ...any)

	lookedUp   bool
	visible    *debuginfo.Scope
	layout     *Call
	convention *Convention
}

// Lang returns the language of the site's code.
func (f *Frame) Lang() Language { return f.Of(f.Language) }

// Scope returns what DWARF says is visible here, or nil if it says nothing.
// At a return, that is what was visible at the entry.
func (f *Frame) Scope() *debuginfo.Scope {
	if f.Entered != nil {
		return f.Entered.Scope()
	}
	if !f.lookedUp {
		f.lookedUp = true
		if fn := f.findFunction(); fn != nil {
			f.visible = fn.ScopeAt(f.Addr, f.Line)
		}
	}
	return f.visible
}

func (f *Frame) findFunction() *debuginfo.Function {
	fn := f.Func
	if fn == nil {
		data, err := f.DWARF()
		if err != nil {
			return nil
		}
		if fn, err = data.FunctionAt(f.Addr); err != nil {
			f.Note("%v", err)
		}
		if fn != nil && f.Kind != Inside {
			fn = fn.Outermost()
		}
	}
	if fn != nil && (fn.Language == debuginfo.Assembly || !fn.Typed()) {
		return nil // an assembler, or -g1, declares no parameters even where there are some
	}
	return fn
}

// Where names the site in a message.
func (f *Frame) Where() string {
	name := f.Symbol
	if scope := f.Scope(); scope != nil {
		name = scope.Func.Name
	}
	switch {
	case name == "":
		return fmt.Sprintf("%#x", f.Addr)
	case f.Line != 0:
		return fmt.Sprintf("line %d in %s", f.Line, name)
	default:
		return name
	}
}

// IsPrivate reports whether only this file can call the function, which leaves
// a compiler free to change its convention.
func (f *Frame) IsPrivate() bool {
	s, ok := f.ELF.SymbolAt(f.Addr)
	return ok && s.Local
}

// IsUnoptimised reports whether the function stores its parameters in a prologue.
func (f *Frame) IsUnoptimised() bool {
	scope := f.Scope()
	return scope != nil && scope.Func.BodyStart() != scope.Func.Entry
}
