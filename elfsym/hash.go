package elfsym

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
)

// nameHash finds the entries of a table by name. Each bucket is a chain of
// indexes into the table, which ends at 0.
type nameHash struct {
	table   *table
	seed    maphash.Seed
	buckets []uint32
	links   []nameLink // by index
}

type nameLink struct{ next, source uint32 }

func (t *table) hashNames() *nameHash {
	h := &nameHash{t, maphash.MakeSeed(), make([]uint32, t.len()+1), make([]nameLink, t.len())}
	for e := range t.all() {
		bucket := h.bucket(t.names[min(uint64(e.name), uint64(len(t.names))):])
		h.links[e.index], *bucket = nameLink{*bucket, e.source}, uint32(e.index)
	}
	return h
}

// bucket returns that of the name which text starts with, whatever its version.
func (h *nameHash) bucket(text []byte) *uint32 {
	const enough = 128
	text, _, _ = bytes.Cut(text[:min(len(text), enough)], []byte{0})
	text, _, _ = bytes.Cut(text, []byte("@"))
	return &h.buckets[maphash.Bytes(h.seed, text)%uint64(len(h.buckets))]
}

// mayBeCalled yields the entries that have a name, among a few others, in the table's order.
func (h *nameHash) mayBeCalled(name string) iter.Seq[entry] {
	var found []entry
	for i := *h.bucket([]byte(name)); i != 0; i = h.links[i].next {
		e := h.table.entry(int(i))
		e.source = h.links[i].source
		found = append(found, e)
	}
	slices.Reverse(found)
	return slices.Values(found)
}
