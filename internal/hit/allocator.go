package hit

import (
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// maxWholePool bounds the elements and objects of a value that is kept from
// entry or counted by, since those are cleared and copied at their full size.
const maxWholePool = 12 << 10

// spill is how far past an arena's limit text may be written, and not kept.
const spill = 8

// allocator hands out the space of a record, or of a block, from front to back.
type allocator struct {
	plan *Plan
	end  int
	// appended is the most text that can follow the fixed part, and pool the
	// most that blocks and their own text would take.
	appended, pool int
	// status is the next free status byte; they are taken eight at a time.
	status  int
	atEntry bool
	// overlay lets the cases of a choice share their cells too. No filter reads
	// an object, and a choice of dynamic type may have thousands.
	overlay bool
	zero    []Extent
}

func align(n int) int { return (n + 7) &^ 7 }

func (a *allocator) take(size int) int {
	at := a.end
	a.end += align(size)
	return at
}

func (a *allocator) takeZeroed() int {
	if word := (Extent{a.end, 8}); !a.overlay || !slices.Contains(a.zero, word) {
		a.zero = append(a.zero, word)
	}
	return a.take(8)
}

func (a *allocator) takeStatus() int {
	if a.status%8 == 0 {
		a.status = a.takeZeroed()
	}
	a.status++
	return a.status - 1
}

func (a *allocator) counters(n int) int {
	if n == 0 {
		return 0
	}
	at := a.takeZeroed()
	a.take(n * CounterSize)
	return at
}

// arena takes the room that follows the cells, with at most pool bytes of it
// for blocks. Text that is in no block always fits, before them or after.
func (a *allocator) arena(pool int) Arena {
	arena := Arena{Start: a.end, Limit: a.end}
	if a.pool > 0 {
		arena.Limit += max(min(a.pool+a.appended, pool), 0)
		a.take(arena.Limit - arena.Start + spill)
	}
	a.take(a.appended)
	return arena
}

func (a *allocator) arg(arg *ir.Arg) Cell {
	cell := a.cell(arg.Name, &arg.Value)
	cell.AtEntry, cell.Hidden = arg.AtEntry || arg.Carried, arg.Hidden
	return cell
}

// whole lays out an argument in an extent of its own, strings and all, so
// that it can be copied and compared as bytes.
func (a *allocator) whole(arg *ir.Arg) Cell {
	inner := allocator{plan: a.plan, end: a.end, atEntry: arg.AtEntry || arg.Carried}
	cell := inner.arg(arg)
	if arena := inner.arena(maxWholePool); inner.end > arena.Start {
		cell.Arena = arena
	}
	cell.extent = Extent{a.end, inner.end - a.end}
	a.zero = append(a.zero, cell.extent)
	a.end = inner.end
	return cell
}

func (a *allocator) cell(name string, v *ir.Value) Cell {
	unit := max(v.Unit, 1)
	if unit > 1 {
		v = v.Narrow(a.plan.MaxString/unit + 1)
	}
	c := Cell{
		Name: name, Kind: v.Kind, Text: v.Text, Size: v.Size, Enum: v.Enum, Cut: v.Cut, Unit: v.Unit, Format: v.Format,
		Value: v, NeedsEntry: a.atEntry || needsEntry(v) || v.IsDerived(),
	}
	if len(v.Exprs()) > 0 || v.Kind == ir.Comm || v.Kind == ir.Latency || v.Kind == ir.Delta {
		c.Status = a.takeStatus()
		c.Slot = a.take(8)
	}
	switch {
	case v.IsString():
		c.Room = a.room(v) / unit * unit
		a.appended += c.Room + StringSlack
		if v.Kind == ir.Join {
			c.Type, a.appended = a.plan.textIndex(v.Type), a.appended+spill
		}
	case v.Elem != nil:
		c.Elem, c.Array = a.plan.block(v.Elem, a.overlay), v.Len == nil && v.Loop == nil
		a.pool = min(a.pool+min(v.Bound, MaxSize)*c.Elem.most, MaxSize)
	case v.Kind == ir.Ref:
		c.Type, a.pool = a.plan.typeIndex(v.Type), MaxSize
	}
	// Only one case of a choice is read, so the cases share what they append.
	before, most := *a, *a
	for i := range v.Fields {
		if v.Kind == ir.Choice {
			if a.appended = before.appended; a.overlay {
				a.end, a.status = before.end, before.status
			}
		}
		field := a.cell(v.Fields[i].Name, &v.Fields[i].Value)
		field.Match = v.Fields[i].Match
		c.Fields = append(c.Fields, field)
		most.appended, most.end = max(most.appended, a.appended), max(most.end, a.end)
	}
	if a.appended, a.end = most.appended, most.end; v.Kind == ir.Choice && a.overlay {
		a.status = 0
	}
	return c
}

func (a *allocator) room(v *ir.Value) int {
	switch {
	case v.Kind == ir.Comm:
		return CommSize
	case v.Bound > 0:
		return min(v.Bound, a.plan.MaxString)
	default:
		return a.plan.MaxString
	}
}

// block lays out an element or an object. Its first status bytes share a word
// with the link.
func (p *Plan) block(v *ir.Value, overlay bool) *Block {
	a := allocator{plan: p, end: 8, status: LinkSize, overlay: overlay}
	b := &Block{Cell: a.cell("", v)}
	b.Size, b.Zero, b.most = a.end, a.zero, min(a.end+a.appended+a.pool, MaxSize)
	p.BlockSize = max(p.BlockSize, b.Size)
	return b
}

// number returns a type's place in the table, which it gets before it is laid
// out, since it may lead to itself.
func (p *Plan) number(t *ir.Type, lay func() *Block) int {
	index, known := p.types[t]
	if !known {
		index = len(p.Tables.Types)
		p.types[t], p.Tables.Types = index, append(p.Tables.Types, nil)
		block := lay()
		p.Tables.Types[index] = block
	}
	return index
}

func (p *Plan) typeIndex(t *ir.Type) int {
	return p.number(t, func() *Block { return p.block(&t.Value, true) })
}

// textIndex is typeIndex for the parts of a Join, which have no cells.
func (p *Plan) textIndex(t *ir.Type) int {
	var visit func(*ir.Value)
	visit = func(v *ir.Value) {
		if v.Type != nil {
			p.textIndex(v.Type)
		} else if v.Elem != nil {
			v.Elem.Walk(visit)
		}
	}
	return p.number(t, func() *Block {
		t.Value.Walk(visit)
		return &Block{Parts: &t.Value}
	})
}

// TypeIndex returns the place in Tables.Types of a type that a site leads to.
func (p *Plan) TypeIndex(t *ir.Type) int { return p.types[t] }

// opensCause ends a cause that the text of a Join completes.
const opensCause = ": "

// CauseOf returns the cause of an Unavailable part of a Join.
func CauseOf(v *ir.Value) string {
	if len(v.Fields) > 0 {
		return v.Text + opensCause
	}
	return v.Text
}

// Status returns the status byte that stands for a cause, which it adds to the
// table if need be. With no room for it there, the value is merely unread.
func (t *Tables) Status(cause string) byte {
	i := slices.Index(t.Causes, cause)
	if i < 0 && cause != "" && FirstCause+len(t.Causes) <= 255 {
		i, t.Causes = len(t.Causes), append(t.Causes, cause)
	}
	if i < 0 {
		return Unread
	}
	return byte(FirstCause + i)
}
