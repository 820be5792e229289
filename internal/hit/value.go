package hit

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/goprobe/goprobe/internal/ir"
)

// Causes of an unreadable value, beside those that the compiler gives.
const (
	CauseFault   = "fault"
	CauseNoEntry = "entry not seen"
	CauseNoCase  = "unknown variant"
	CauseCounter = "counter not read"
	CauseDelta   = "counter not read on one thread"
	CauseAbsent  = "no such value"
)

// Value is a view of one value in a hit's record, and lives as long as that.
// It stands for what is shown: a variant is its case, and a pointer that was
// followed is its target. The zero Value is one that the hit does not have.
// Only Cause, Kind and Name mean anything unless Cause is empty.
type Value struct {
	// A fifth word would keep a Value out of registers, and double the time to print one.
	hit *Hit
	// cell is what is shown, and named the argument or member that led to it.
	cell, named *Cell
	// base is where the cell's block starts, and 0 outside any.
	base int
}

// Value returns the argument of that name.
func (h *Hit) Value(name string) Value { return h.Args().find(name) }

// Args returns the hit's arguments.
func (h *Hit) Args() Parts { return Parts{hit: h, cells: h.Layout.Args} }

func (h *Hit) view(c *Cell, base int) Value {
	v := Value{h, c, c, base}
	for {
		switch {
		case v.cell.Kind == ir.Ref && v.status() == Followed:
			v.cell, v.base = &h.Layout.Tables.Types[v.cell.Type].Cell, int(v.Uint())
		case v.cell.Kind == ir.Choice && v.status() == Read:
			i := v.cell.Case(v.Uint())
			if i < 0 {
				return v
			}
			v.cell = &v.cell.Fields[i]
		default:
			return v
		}
	}
}

// Case returns which field of a Choice a selector means, or -1.
func (c *Cell) Case(selector uint64) int {
	for i := range c.Fields {
		if match := c.Fields[i].Match; len(match) == 0 || slices.Contains(match, selector) {
			return i
		}
	}
	return -1
}

func (v Value) status() byte { return v.hit.Record[v.base+v.cell.Status] }

// Name returns the name of an argument or a member.
func (v Value) Name() string {
	if v.named == nil {
		return ""
	}
	return v.named.Name
}

// Cell returns the value's description.
func (v Value) Cell() *Cell { return v.cell }

// Kind returns how the value is shown, which is never as a Ref. It is Choice
// only for an unreadable variant.
func (v Value) Kind() ir.Kind {
	switch {
	case v.cell == nil:
		return ir.Unavailable
	case v.cell.Kind == ir.Join || v.cell.Format == ir.FormatTime:
		return ir.String
	case v.cell.Format.NamesAddress():
		return ir.Label
	case v.cell.Kind != ir.Ref:
		return v.cell.Kind
	case v.Uint() == 0:
		return ir.Null
	default:
		return ir.Hex
	}
}

// IsInteger reports whether the value is a number or an address that was read.
func (v Value) IsInteger() bool {
	c := v.cell
	return c != nil && (c.Kind == ir.Signed || c.Kind == ir.Hex || c.Kind == ir.Unsigned) && v.status() == Read
}

// Cause says why the value has nothing to show, or is empty.
func (v Value) Cause() string {
	switch c := v.cell; {
	case c == nil:
		return CauseAbsent
	case c.Kind == ir.Unavailable:
		return c.Text
	case c.Format == ir.FormatTime:
		return cmp.Or(v.Index(0).Cause(), v.Index(1).Cause())
	case c.Format.NamesAddress():
		return v.Index(0).Cause()
	case c.Status == 0:
		return v.causeOfAll()
	}
	switch c, status := v.cell, v.status(); {
	case status >= FirstCause:
		cause := v.hit.Layout.Tables.Causes[status-FirstCause]
		if c.Kind == ir.Join && strings.HasSuffix(cause, opensCause) {
			return cause + string(v.hit.Record.Span(v.base+c.Slot))
		}
		return cause
	case status == Unread && c.NeedsEntry && v.hit.Record.Uint64(EntryTimeAt) == 0:
		return CauseNoEntry
	case status == Unread && c.Kind == ir.Delta:
		return CauseDelta
	case status == Unread:
		return CauseFault
	case c.Kind == ir.Choice:
		return CauseNoCase
	case c.Array:
		return v.causeOfAll()
	default:
		return ""
	}
}

// causeOfAll makes a struct or array of which no part could be read, as behind
// a bad pointer, unreadable as a whole.
func (v Value) causeOfAll() string {
	cause := ""
	for parts := v.Parts(); parts.More(); {
		part := parts.Next()
		own := part.Cause()
		if own == "" {
			return ""
		}
		if cause == "" || part.cell.Kind != ir.Unavailable {
			cause = own
		}
	}
	return cause
}

// Cut reports whether there is more of the value than the hit holds.
func (v Value) Cut() bool {
	c := v.cell
	return c.Cut || c.Status != 0 && v.status() == Truncated || c.isCountedFields() && v.Uint() > uint64(len(c.Fields))
}

// isCountedFields reports whether the slot says how many of Fields were read.
func (c *Cell) isCountedFields() bool { return c.Kind == ir.List && c.Elem == nil && c.Slot != 0 }

// Uint returns a scalar, extended to 64 bits as its kind says.
func (v Value) Uint() uint64 { return v.hit.Record.Uint64(v.base + v.cell.Slot) }

// Int is Uint for a Signed value.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Float returns a Float.
func (v Value) Float() float64 {
	if v.cell.Size == 4 {
		return float64(math.Float32frombits(uint32(v.Uint())))
	}
	return math.Float64frombits(v.Uint())
}

// Enum returns the name of an enum's value, or "".
func (v Value) Enum() string {
	for _, e := range v.cell.Enum {
		if e.Value == v.Int() {
			return e.Name
		}
	}
	return ""
}

// Bytes returns the text of a string, a Label or a Char, which must not be
// changed. Text that has to be decoded goes into *buffer.
func (v Value) Bytes(buffer *[]byte) []byte {
	out := (*buffer)[:0]
	switch c := v.cell; {
	case c.Kind == ir.Label:
		return unsafe.Slice(unsafe.StringData(c.Text), len(c.Text))
	case c.Kind == ir.Char && c.Size == 1:
		out = append(out, byte(v.Uint()))
	case c.Kind == ir.Char:
		out = utf8.AppendRune(out, rune(v.Uint()))
	case c.Format == ir.FormatTime:
		out = time.Unix(v.Index(0).Int(), v.Index(1).Int()).UTC().AppendFormat(out, time.RFC3339Nano)
	case c.Format.NamesAddress():
		out = v.appendName(out)
	case c.Format == ir.FormatHex:
		out = hex.AppendEncode(out, v.hit.Record.Span(v.base+c.Slot))
	case c.Unit > 1:
		out = appendWide(out, v.hit.Record.Span(v.base+c.Slot), c.Unit)
	default:
		return v.hit.Record.Span(v.base + c.Slot)
	}
	*buffer = out
	return out
}

// appendWide decodes UTF-16 or UTF-32. What is not a character becomes U+FFFD.
func appendWide(out, wide []byte, unit int) []byte {
	for ; len(wide) >= unit; wide = wide[unit:] {
		r := rune(binary.LittleEndian.Uint16(wide))
		if unit == 4 {
			r = rune(binary.LittleEndian.Uint32(wide))
		} else if len(wide) >= 4 {
			if pair := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(wide[2:]))); pair != utf8.RuneError {
				r, wide = pair, wide[2:]
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out
}

// Len returns how many parts of a Struct or List the hit holds.
func (v Value) Len() int {
	n := 0
	for parts := v.Parts(); parts.More(); parts.Next() {
		n++
	}
	return n
}

// Index returns a part of a Struct or List by its position.
func (v Value) Index(i int) Value {
	for parts := v.Parts(); parts.More() && i >= 0; i-- {
		if part := parts.Next(); i == 0 {
			return part
		}
	}
	return Value{}
}

// IsMap reports whether the value is a List that is shown as an object.
func (v Value) IsMap() bool { return v.cell != nil && v.cell.Format == ir.FormatMap }

// Key returns, as Bytes does, the name by which a value shows as a map's key.
func (v Value) Key(buffer *[]byte) []byte {
	switch name, kind := v.Enum(), v.Kind(); {
	case name != "":
		*buffer = append((*buffer)[:0], name...)
	case kind == ir.Signed:
		*buffer = strconv.AppendInt((*buffer)[:0], v.Int(), 10)
	case kind == ir.Unsigned:
		*buffer = strconv.AppendUint((*buffer)[:0], v.Uint(), 10)
	default:
		return v.Bytes(buffer)
	}
	return *buffer
}

// Field returns a member of a Struct, or the value of a key in a map.
func (v Value) Field(name string) Value {
	if !v.IsMap() {
		return v.Parts().find(name)
	}
	var buffer []byte
	for entries := v.Parts(); entries.More(); {
		entry := entries.Next()
		if key := entry.Index(0); key.IsKey() && !key.Cut() && string(key.Key(&buffer)) == name {
			return entry.Index(1)
		}
	}
	return Value{}
}

// IsKey reports whether a map's key has a name to show.
func (v Value) IsKey() bool { return v.Cause() == "" && v.Kind() != ir.Null }

// Parts steps through the members of a Struct or the elements of a List.
type Parts struct {
	hit *Hit
	// The parts that are left are cells, or a chain of elem from base on.
	cells []Cell
	elem  *Block
	base  int
}

// Parts returns the parts of a Struct or List. Other values have none.
func (v Value) Parts() Parts {
	switch c := v.cell; {
	case c == nil || c.Kind == ir.Choice || c.Status != 0 && v.status() != Read && v.status() != Truncated:
		return Parts{}
	case c.Elem != nil:
		return Parts{hit: v.hit, elem: c.Elem, base: int(v.hit.Record.Uint32(v.base + c.Slot))}
	case c.isCountedFields():
		return Parts{hit: v.hit, cells: c.Fields[:min(v.Uint(), uint64(len(c.Fields)))], base: v.base}
	default:
		return Parts{hit: v.hit, cells: c.Fields, base: v.base}
	}
}

// More reports whether a part is left.
func (p *Parts) More() bool {
	for len(p.cells) > 0 && p.cells[0].Hidden {
		p.cells = p.cells[1:]
	}
	return len(p.cells) > 0 || p.elem != nil && p.base != 0
}

// Next returns the part that More found.
func (p *Parts) Next() Value {
	if p.elem == nil {
		c := &p.cells[0]
		p.cells = p.cells[1:]
		return p.hit.view(c, p.base)
	}
	base := p.base
	p.base = int(p.hit.Record.Uint32(base))
	return p.hit.view(&p.elem.Cell, base)
}

func (p Parts) find(name string) Value {
	for p.More() {
		if part := p.Next(); part.Name() == name {
			return part
		}
	}
	return Value{}
}
