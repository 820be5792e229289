package hit

import (
	"strconv"

	"github.com/goprobe/goprobe/internal/ir"
)

// Namer names an address of a process at a time, which is 0 in a summary. caller
// asks for the function that a return address is in. It returns "" if it cannot.
type Namer func(pid int, time, address uint64, caller bool) string

// NameAddresses looks up the names of the hit's :symbol and $caller values. They
// stay with a copy of the hit, when the files that gave them are closed.
func (h *Hit) NameAddresses(name Namer) {
	h.names = nil
	for i := range h.Layout.Args {
		c := &h.Layout.Args[i]
		if v := h.view(c, 0); c.Format.NamesAddress() && v.Cause() == "" {
			if h.names == nil {
				h.names = make([]string, len(h.Layout.Args))
			}
			h.names[i] = name(int(v.Index(1).Uint()), h.Time, v.Index(0).Uint(), c.Format == ir.FormatCaller)
		}
	}
}

// appendName appends the name of an address or, if it has none, its digits.
func (v Value) appendName(out []byte) []byte {
	for i, name := range v.hit.names {
		if name != "" && v.hit.Layout.Args[i].Name == v.Name() {
			return append(out, name...)
		}
	}
	return strconv.AppendUint(append(out, "0x"...), v.Index(0).Uint(), 16)
}
