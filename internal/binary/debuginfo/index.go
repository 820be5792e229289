package debuginfo

import (
	"debug/dwarf"
	"iter"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// node places an entry in its unit's tree, which DWARF can only walk downwards.
// There is one for each entry that has a qualified name, or code.
type node struct {
	abbrev *abbrev
	offset uint64
	// parent is the index of the nearest node around this one, or -1, and end
	// that of the first node after its descendants.
	parent, end int32
}

func (a *abbrev) needsNode() bool {
	switch a.tag {
	case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine, dwarf.TagVariable, dwarf.TagNamespace, dwarf.TagBaseType,
		dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType, dwarf.TagTypedef:
		return true
	case dwarf.TagMember:
		return a.has(dwarf.AttrDeclaration)
	case dwarf.TagPointerType, dwarf.TagArrayType, dwarf.TagSubroutineType:
		return a.has(dwarf.AttrName) // in Go and Rust
	default:
		return false
	}
}

// index returns the unit's nodes, in order of offset.
func (u *unit) index() []node {
	if u.nodes != nil || !u.root().ok() {
		return u.nodes
	}
	size := len(u.body())
	if !u.obj.mayDecode(size) {
		return nil
	}
	nodes := make([]node, 0, size/96)
	parent := int32(-1)
	var open []int32 // the parent outside each entry whose children are being read
	b := dwarfbuf.At(u.data, u.first)
	for b.Len() > 0 {
		e := u.next(&b)
		if !e.ok() {
			if n := len(open) - 1; n >= 0 {
				if parent != open[n] {
					nodes[parent].end = int32(len(nodes))
				}
				parent, open = open[n], open[:n]
			}
			continue
		}
		inner := parent
		if e.abbrev.indexed {
			if read := int(b.Pos() - u.first); len(nodes) == cap(nodes) {
				nodes = slices.Grow(nodes, len(nodes)*(size-read)/read) // as many as the rest seems to hold
			}
			inner = int32(len(nodes))
			nodes = append(nodes, node{e.abbrev, e.offset, parent, inner + 1})
		}
		if e.abbrev.skip(&b, u); e.abbrev.children {
			if open, parent = append(open, parent), inner; len(open) > maxNesting {
				b.Fail()
			}
		}
	}
	if b.Bad() {
		u.damaged()
		nodes = nodes[:0]
	}
	u.nodes = nodes
	return nodes
}

// entries yields the unit's indexed entries whose abbreviation passes a test.
func (u *unit) entries(test func(*abbrev) bool) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, n := range u.index() {
			if test(n.abbrev) && !yield(u.entryAt(n.offset)) {
				return
			}
		}
	}
}

// node returns the index of e's node, or -1.
func (e entry) node() int {
	if !e.ok() {
		return -1
	}
	nodes := e.unit.index()
	i := sort.Search(len(nodes), func(i int) bool { return nodes[i].offset >= e.offset })
	if i == len(nodes) || nodes[i].offset != e.offset {
		return -1
	}
	return i
}

// parent returns the function, type or namespace around e, if any.
func (e entry) parent() entry {
	i := e.node()
	if i < 0 || e.unit.nodes[i].parent < 0 {
		return entry{}
	}
	return e.unit.entryAt(e.unit.nodes[e.unit.nodes[i].parent].offset)
}

// nested yields the indexed entries whose parent is e and that pass a test.
func (e entry) nested(test func(*abbrev) bool) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		i := e.node()
		if i < 0 {
			return
		}
		nodes := e.unit.nodes
		for j := int32(i) + 1; j < nodes[i].end; j = nodes[j].end {
			if test(nodes[j].abbrev) && !yield(e.unit.entryAt(nodes[j].offset)) {
				return
			}
		}
	}
}
