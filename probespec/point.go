package probespec

import (
	"fmt"
	"strings"
)

// PointKind says how a Point names its instructions.
type PointKind int

// The kinds of point. All but AtAddress and AtUSDT may have a File.
const (
	// AtEntry is the start of the function Name, or its return.
	AtEntry PointKind = iota
	// AtOffset is Name+Offset. An offset of 0 is the literal first instruction.
	AtOffset
	// AtLine is Name:Line, a line counted from the declaration of the function
	// Name or, if there is no such function, a line of the source file Name.
	AtLine
	// AtPattern is Name;Pattern, the lines of the function or source file Name
	// whose text matches a glob, spaces aside.
	AtPattern
	// AtAddress is the virtual address Address, or the return of the function
	// that starts there.
	AtAddress
	// AtUSDT is %Provider:Name, or %Name with any provider.
	AtUSDT
)

// Point is where a probe fires.
type Point struct {
	Span
	Kind PointKind
	// Name keeps all that a language puts in a name: a C++ signature, a Go
	// receiver, a default symbol version ("f@@V2").
	Name Name
	// File follows a single @. It is a symbol version or a source file.
	File     Name
	Provider Name
	Offset   uint64
	Address  uint64
	Line     int
	Pattern  string
	// Return is set by %return.
	Return bool
	// Suffix covers the +OFFSET, :LINE, ;PATTERN or %return, if there is one.
	Suffix Span
}

// MayBeGlob reports whether Name can be read as a glob. An exact match still
// comes first, as it must for main.(*T).M.
func (p *Point) MayBeGlob() bool {
	return !p.Name.Quoted && strings.ContainsAny(p.Name.Text, "*?[")
}

// String returns the point as a spec writes it.
func (p *Point) String() string {
	s := p.Name.String()
	if p.File.Text != "" {
		s += "@" + p.File.String()
	}
	switch p.Kind {
	case AtEntry:
	case AtOffset:
		s += fmt.Sprintf("+%#x", p.Offset)
	case AtLine:
		s += fmt.Sprintf(":%d", p.Line)
	case AtPattern:
		s += ";" + quotePattern(p.Pattern)
	case AtAddress:
		s = fmt.Sprintf("%#x", p.Address)
	case AtUSDT:
		if p.Provider.Text != "" {
			s = p.Provider.String() + ":" + s
		}
		s = "%" + s
	}
	if p.Return {
		s += "%return"
	}
	return s
}
