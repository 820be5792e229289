package ir

import "slices"

// Mark makes a site report a moment in the life of a call, for a call tree. It
// gives a hit only while its thread or goroutine is beneath a root call.
type Mark struct {
	Kind MarkKind
	// Func is an index into Tree.Funcs.
	Func int
	// Frame, Owner and Stacks are as in a Call, and Taken as in a Step.
	Frame, Owner, Taken *Expr
	Stacks              Stacks
	// Resumes has, for a MarkCall, the address that it will return to.
	Resumes []uint64
	// Guarded is set on a function's uretprobe, and on the entry at the same place,
	// which then counts the calls that are nested too deep for it.
	Guarded bool
	// Stepped is set if the kernel single-steps the instruction, which costs most.
	Stepped bool
}

// IsApart reports whether frames may be on any of several stacks, so that their
// order says nothing of which call is beneath which.
func (m *Mark) IsApart() bool { return m.Owner == nil && m.Stacks == SwitchedStacks }

// MarkKind says what has happened. Marks at one instruction fire in this order.
type MarkKind int

// Those that are not described are named after a Stage or a StepKind.
const (
	MarkResumed MarkKind = iota
	MarkPasses
	MarkArrives
	// MarkEnter is a function's entry. At a root's, MarkRoot follows with the values.
	MarkEnter
	MarkRoot
	// MarkCall is a call instruction, for a function in another file.
	MarkCall
	MarkLoops
	MarkLeaves
	MarkTailCall
	// MarkReturn is the function's own return.
	MarkReturn
	MarkFollowed
)

// Begins reports whether a call begins at the mark.
func (k MarkKind) Begins() bool { return k == MarkEnter || k == MarkRoot || k == MarkCall }

// Ends reports whether nothing is left at the mark's frame afterwards.
func (k MarkKind) Ends() bool {
	return k == MarkResumed || k == MarkPasses || k == MarkReturn || k == MarkFollowed
}

// MarkField is one of the numbers that a mark reports.
type MarkField int

const (
	// FieldOwner is the thread or goroutine, or 0 where stacks are apart.
	FieldOwner MarkField = iota
	// FieldFrame is signed, and less for a deeper call.
	FieldFrame
	FieldIP
	// FieldReturn is the return address, at a MarkEnter, MarkRoot or MarkFollowed.
	FieldReturn
	// FieldRoot is when the outermost root call began, or 0 if that is gone.
	FieldRoot
	// MarkFields counts them. They are a marked site's last arguments.
	MarkFields
)

// Marked returns the site with a mark, and with room for its fields.
func (s Site) Marked(m Mark) Site {
	room := Arg{Hidden: true, Value: Value{Kind: Unsigned, Size: 8, X: Const(0)}}
	s.Mark, s.Args = &m, slices.Concat(s.Args, slices.Repeat([]Arg{room}, int(MarkFields)))
	return s
}

// Tree is the probes for the call trees of some root functions.
type Tree struct {
	// Probe has a Mark at every site, in the order in which they must fire.
	Probe Probe
	Funcs []TreeFunc
}

// TreeFunc is a function whose calls a tree shows.
type TreeFunc struct {
	Name string
	Root bool
	// Code holds its calls. It is empty for a function in another file.
	Code []AddrRange
	// Hijacked is set if it has a uretprobe, and so no mark at its tail calls.
	Hijacked bool
	// Reenters is set if its tail calls may lead back to it.
	Reenters bool
	// Resumes are the return addresses at which it has a MarkResumed.
	Resumes []uint64
}

// AddrRange is the link-time addresses from Start up to End.
type AddrRange struct{ Start, End uint64 }
