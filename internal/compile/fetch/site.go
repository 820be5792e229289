// Package fetch turns the values of a spec into fetch trees, one list for each
// site of a probe. It knows the kernel's fetch syntax, data symbols, variables
// and their types. What depends on the language, it asks of package lang.
package fetch

import (
	"github.com/goprobe/goprobe/internal/binary"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/probespec"
)

// Binary is the file that values are read from.
type Binary struct {
	*binary.File
	Extent Extent
	// MoreTypes is other DWARF, whose types casts may name.
	MoreTypes []*debuginfo.Data
	// types is the table of those that deep values lead to.
	types map[lang.TypeKey]*typeNode
}

// Site is a place where values are read.
type Site = lang.Site

// Kind says where in a call a site is.
type Kind = lang.Kind

// The kinds of site.
const (
	Inside    = lang.Inside
	Entry     = lang.Entry
	Body      = lang.Body
	Return    = lang.Return
	Uretprobe = lang.Uretprobe
)

// Goroutine returns, for a site in Go code, the running goroutine and the top
// of its stack.
func (b *Binary) Goroutine(site Site) (g, stackTop *ir.Expr) {
	return golang.Goroutine(b.newRequest(&probespec.Spec{}).newFrame(&site).Frame)
}
