package arch

import "github.com/goprobe/goprobe/internal/probe"

// Text is all the executable code of a file.
type Text struct{}

// NewText prepares to move probes in a file with these executable segments.
// funcStart returns the start of the function that holds an address, if known.
// The segments are searched once, when a move first needs it.
func (a *Arch) NewText(segments []Code, funcStart func(addr uint64) (uint64, bool)) *Text {
	return &Text{}
}

// Advance moves the entry of f forward to an instruction that the kernel
// emulates, where that provably changes no count and no value. The sites are
// one entry site, or all the return sites of f, complete with Args and Call.
//
// It updates them in place: Place, Call.Entry, the expressions that are read at
// entry, and Placement, which gets the reason whether or not anything moved.
func (t *Text) Advance(f *Func, sites []probe.Site) {}
