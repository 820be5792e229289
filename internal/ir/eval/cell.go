package eval

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// pageSize is the smallest page of any supported machine.
const pageSize = 4096

func (r *Reader) put(at int, n uint64) { binary.NativeEndian.PutUint64(r.record[at:], n) }

func (r *Reader) arg(c *hit.Cell) {
	if c.Arena.Start != 0 {
		defer func(cursor, limit int) { r.cursor, r.limit = cursor, limit }(r.cursor, r.limit)
		r.cursor, r.limit = c.Arena.Start, c.Arena.Limit
	}
	r.cell(c, 0, nil)
}

// cell reads a value whose block is at base.
func (r *Reader) cell(c *hit.Cell, base int, vars []uint64) {
	parts := c.Fields
	if c.Status != 0 {
		status := r.content(c, base, vars)
		r.record[base+c.Status] = status
		switch n := r.record.Uint64(base + c.Slot); {
		case status != hit.Read || c.Kind == ir.Choice && c.Case(n) < 0:
			return
		case c.Kind == ir.Choice:
			parts = parts[c.Case(n):][:1]
		default:
			parts = parts[:min(n, uint64(len(parts)))]
		}
	}
	for i := range parts {
		r.cell(&parts[i], base, vars)
	}
}

// content fills a cell's slot, and returns its status.
func (r *Reader) content(c *hit.Cell, base int, vars []uint64) byte {
	v := c.Value
	if v.Kind == ir.Join {
		return r.join(c, base, vars)
	}
	if v.Elem != nil {
		return r.list(c, base, vars)
	}
	exprs := v.Exprs() // the length, if there is one, and then X
	if v.Kind == ir.List {
		exprs = exprs[:1]
	}
	n, failed := r.numbers(exprs, vars)
	switch {
	case failed != nil:
		return failed.status
	case v.Kind == ir.Latency || v.Kind == ir.Delta:
		return hit.Unread
	case v.IsString():
		text, status := r.bytes(v, n, r.room(c, base))
		r.append(c, base, text)
		return status
	case v.Kind == ir.Ref:
		slices.Reverse(n)
		return r.ref(c, base, append(n, 0))
	case v.Kind != ir.List:
		n[0] = extend(v, n[0])
	}
	r.put(base+c.Slot, n[0])
	return hit.Read
}

// extend makes 64 bits of a scalar's own bytes.
func extend(v *ir.Value, n uint64) uint64 {
	return uint64(ir.Bits(ir.Const(int64(n)), 0, 8*v.Size, v.Kind == ir.Signed).N)
}

// room is how much of a string can be kept.
func (r *Reader) room(c *hit.Cell, base int) int {
	if base == 0 {
		return c.Room
	}
	return min(c.Room, max(r.limit-r.cursor, 0))
}

func (r *Reader) append(c *hit.Cell, base int, text []byte) {
	r.put(base+c.Slot, uint64(r.cursor)|uint64(len(text))<<32)
	r.cursor += copy(r.record[r.cursor:], text)
}

// bytes reads up to room bytes of a string, given its Exprs.
func (r *Reader) bytes(v *ir.Value, n []uint64, room int) (text []byte, status byte) {
	cut, ok := false, true
	switch v.Kind {
	case ir.Comm:
		text = []byte(r.thread.Comm)
	case ir.String:
		text, cut = make([]byte, min(n[0], uint64(room))), n[0] > uint64(room)
		ok = r.read(text, n[1])
	case ir.CString:
		// As in the kernel, a byte more is read than the NUL leaves room for.
		most, exact := room+hit.StringSlack, v.Bound > 0 && v.Bound == room
		if exact {
			most--
		}
		text, ok = r.terminated(n[0], most)
		cut = len(text) > room && !exact
	}
	switch text = text[:min(len(text), room)]; {
	case !ok:
		return nil, hit.Unread
	case cut:
		return text, hit.Truncated
	default:
		return text, hit.Read
	}
}

// terminated reads up to a NUL or most bytes, and no page beyond those.
func (r *Reader) terminated(addr uint64, most int) ([]byte, bool) {
	var text []byte
	for len(text) < most {
		at := addr + uint64(len(text))
		page := make([]byte, min(most-len(text), int(pageSize-at%pageSize)))
		if !r.read(page, at) {
			return nil, false
		}
		before, _, ended := bytes.Cut(page, []byte{0})
		if text = append(text, before...); ended {
			break
		}
	}
	return text, true
}

// block appends and reads an element or an object. It returns 0 if it has no room.
func (r *Reader) block(b *hit.Block, vars []uint64) int {
	base := r.cursor
	if base+b.Size > r.limit {
		return 0
	}
	r.cursor += b.Size
	r.cell(&b.Cell, base, vars)
	return base
}

func (r *Reader) list(c *hit.Cell, base int, outer []uint64) byte {
	loop, link, count := c.Value.Iterator(), base+c.Slot, 0
	var broken *failure
	ended, failed := r.turns(loop, outer, func(vars []uint64) bool {
		if count == c.Value.Bound {
			return false
		}
		var items []uint64
		if items, broken = r.numbers(loop.Items, vars); broken != nil {
			return false
		}
		block := r.block(c.Elem, items)
		if block != 0 && loop.Valid != nil {
			var valid uint64
			if valid, broken = r.number(loop.Valid, items); valid == 0 || broken != nil {
				return false
			}
		}
		if block != 0 {
			binary.NativeEndian.PutUint32(r.record[link:], uint32(block))
			link, count = block, count+1
		}
		return block != 0
	})
	switch failed = cmp.Or(failed, broken); {
	case ended:
		return hit.Read
	case failed != nil && (count == 0 || loop.Whole):
		return failed.status
	default:
		return hit.Truncated
	}
}

// enter runs read within the object that v refers to, and returns hit.Followed.
// Otherwise it returns the status of the bare address.
func (r *Reader) enter(v *ir.Value, addr uint64, read func()) byte {
	target, level, counted := object{addr, v.Type}, r.level, v.Kind == ir.Ref && !v.Free
	switch {
	case addr == 0 || counted && (level >= v.Bound || slices.Contains(r.trail, target)):
		return hit.Read
	case len(r.trail) == ir.MaxNesting:
		return hit.Truncated
	case counted:
		r.level++
	}
	r.trail = append(r.trail, target)
	read()
	r.trail, r.level = r.trail[:len(r.trail)-1], level
	return hit.Followed
}

// ref reads the object at vars[0].
func (r *Reader) ref(c *hit.Cell, base int, vars []uint64) byte {
	block := 0
	status := r.enter(c.Value, vars[0], func() { block = r.block(r.layout.Tables.Types[c.Type], vars) })
	r.put(base+c.Slot, cmp.Or(uint64(block), vars[0]))
	if status == hit.Followed && block == 0 {
		return hit.Truncated
	}
	return status
}
