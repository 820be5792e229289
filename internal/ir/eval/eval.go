// Package eval runs the IR in Go. It writes the same records as the BPF back
// end, from memory that it is given, and so serves as that back end's oracle.
package eval

import (
	"io"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Thread is what values are read from.
type Thread struct {
	// Memory is read at run-time addresses.
	Memory io.ReaderAt
	// Bias is the probed file's run-time address less its link-time address.
	Bias uint64
	// Leaves has the registers by name, and ir.OpThreadPointer, OpPID, OpTID and
	// OpCPU by their Op. One that is missing is unreadable.
	Leaves map[string]uint64
	Comm   string
}

// Reader fills the record of one hit.
type Reader struct {
	thread *Thread
	layout *hit.Layout
	record hit.Record
	// The record is used up to cursor, and blocks may reach limit.
	cursor, limit int
	// trail is the objects that are being read, and level how many of them count.
	trail []object
	level int
	// doubt is set when a test met an unreadable value.
	doubt bool
}

type object struct {
	addr uint64
	typ  *ir.Type
}

// Read reads a site's arguments from a thread. entry is the same thread as it
// was when the call began, or nil if that was not seen. Values that only the
// kernel measures stay unread.
func Read(layout *hit.Layout, thread, entry *Thread) *Reader {
	r := &Reader{layout: layout, record: make(hit.Record, hit.MaxSize), cursor: layout.Arena.Start, limit: layout.Arena.Limit}
	if r.thread = entry; entry != nil && layout.Entry != nil {
		r.put(hit.EntryTimeAt, 1)
		for i := range layout.Entry.Cells {
			r.arg(&layout.Entry.Cells[i])
		}
	}
	r.thread = thread
	for i := range layout.Args {
		if c := &layout.Args[i]; !c.AtEntry {
			r.arg(c)
		}
	}
	return r
}

// Hit returns what was read.
func (r *Reader) Hit() *hit.Hit { return &hit.Hit{Layout: r.layout, Record: r.record[:r.cursor]} }

// Test reports whether the hit passes a filter, and whether the filter met an
// unreadable value.
func (r *Reader) Test(filter *ir.Expr) (passes, doubt bool) {
	r.doubt = false
	n, failed := r.number(filter, nil)
	return failed == nil && n != 0, r.doubt
}
