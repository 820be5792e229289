package fetch

import (
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

func (sh *shaper) text(o lang.Object, seq *lang.Sequence) ir.Value {
	sh.budget -= lang.StringCost
	if seq.Cause != "" {
		return lang.Unavailable(seq.Cause)
	}
	sh.needsEntry = sh.needsEntry || seq.Owned && o.AtEntry
	text := ir.Value{Kind: ir.String, X: seq.Data, Len: seq.Length}
	if seq.Elem != nil && isWide(seq.Elem) {
		text.Unit = int(seq.Elem.Size())
	}
	return text
}

func (sh *shaper) slice(o lang.Object, seq *lang.Sequence) ir.Value {
	if seq.Cause != "" {
		return lang.Unavailable(seq.Cause)
	}
	sh.needsEntry = sh.needsEntry || seq.Owned && o.AtEntry
	// A slice is laid out at its longest, so inside another value it would
	// crowd out all that follows.
	reserved := 0
	if sh.level > 1 && sh.extent == (Extent{}) {
		reserved = max(sh.budget*3/4-1, 0)
	}
	sh.budget -= reserved
	list := sh.list(lang.Pointee(seq.Data, ""), seq.Elem, int64(sh.MaxItems()))
	sh.budget += reserved
	if list.Kind == ir.List {
		list.X, list.Len, list.Cut = seq.Data, seq.Length, false
	}
	return list
}
