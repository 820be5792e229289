package render

import (
	"math"
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Causes of an unreadable value, beside those that the compiler gives.
const (
	causeFault   = "fault"
	causeNoEntry = "entry not seen"
	causeNoCase  = "unknown variant"
	causeCounter = "counter not read"
	causeDelta   = "counter not read on one thread"
)

// encoder appends the values of one hit. Its buffers are reused, so a hit
// allocates nothing.
type encoder struct {
	json     bool
	counters []string
	hit      *hit.Hit
	out      []byte
	// path names the value being written, as in "req.headers[2]".
	path []byte
	// These gather the members of the JSON keys of the same names.
	errors, truncated, scaled []byte
}

func (e *encoder) reset(hit *hit.Hit) {
	e.hit = hit
	e.errors, e.truncated, e.scaled = e.errors[:0], e.truncated[:0], e.scaled[:0]
}

func (e *encoder) raw(s string)  { e.out = append(e.out, s...) }
func (e *encoder) uint(n uint64) { e.out = strconv.AppendUint(e.out, n, 10) }

// pick writes the spelling that suits the format.
func (e *encoder) pick(json, text string) {
	if e.json {
		text = json
	}
	e.raw(text)
}

// word writes a name: quoted in JSON, bare in text.
func (e *encoder) word(s string) {
	if e.json {
		e.out = appendJSON(e.out, bytesOf(s))
	} else {
		e.out = appendBare(e.out, bytesOf(s))
	}
}

func (e *encoder) hex(n uint64) {
	e.pick(`"0x`, "0x")
	e.out = strconv.AppendUint(e.out, n, 16)
	e.pick(`"`, "")
}

// key starts the i-th member of an object.
func (e *encoder) key(i int, name string) {
	separator, assign := byte(' '), byte('=')
	if e.json {
		separator, assign = ',', ':'
	}
	if i > 0 {
		e.out = append(e.out, separator)
	}
	e.word(name)
	e.out = append(e.out, assign)
}

// members writes named values, without the braces.
func (e *encoder) members(cells []hit.Cell) {
	parent := len(e.path)
	for i := range cells {
		c := &cells[i]
		e.key(i, c.Name)
		// An integer that was read is the common case, and needs no path.
		if (c.Kind == ir.Signed || c.Kind == ir.Hex || c.Kind == ir.Unsigned) && e.hit.Record[c.Status] == hit.Read {
			e.scalar(c, e.hit.Record.Uint64(c.Slot))
			continue
		}
		if parent > 0 {
			e.path = append(e.path, '.')
		}
		e.path = append(e.path, c.Name...)
		e.value(c)
		e.path = e.path[:parent]
	}
}

func (e *encoder) value(c *hit.Cell) {
	if cause := e.cause(c); cause != "" {
		e.unreadable(cause)
		return
	}
	r := e.hit.Record
	switch c.Kind {
	case ir.CString, ir.String, ir.Comm:
		e.text(r.Span(c.Slot))
		e.cutIf(r[c.Status] == hit.Truncated)
	case ir.Struct:
		e.raw("{")
		e.members(c.Fields)
		e.raw("}")
		e.cutIf(c.Cut)
	case ir.List:
		e.list(c)
	case ir.Choice:
		e.choice(c)
	case ir.Label:
		e.word(c.Text)
	case ir.Null:
		e.raw("null")
	case ir.Delta:
		e.delta(c)
	default:
		e.scalar(c, r.Uint64(c.Slot))
	}
}

// cause says why a value has nothing to show. A struct or array of which no
// part could be read, as behind a bad pointer, is unreadable as a whole.
func (e *encoder) cause(c *hit.Cell) string {
	r := e.hit.Record
	switch {
	case c.Kind == ir.Unavailable:
		return c.Text
	case c.Status == 0:
		cause := ""
		for i := range c.Fields {
			part := e.cause(&c.Fields[i])
			if part == "" {
				return ""
			}
			if i == 0 || c.Fields[i].Kind != ir.Unavailable {
				cause = part
			}
		}
		return cause
	case r[c.Status] != hit.Unread:
		return ""
	case c.NeedsEntry && r.Uint64(hit.EntryTimeAt) == 0:
		return causeNoEntry
	case c.Kind == ir.Delta:
		return causeDelta
	default:
		return causeFault
	}
}

func (e *encoder) unreadable(cause string) {
	if !e.json {
		e.raw("<")
		e.word(cause)
		e.raw(">")
		return
	}
	e.raw("null")
	e.errors = appendJSON(append(e.note(e.errors), ':'), bytesOf(cause))
}

// note adds the current path to a comma-separated list.
func (e *encoder) note(list []byte) []byte {
	if len(list) > 0 {
		list = append(list, ',')
	}
	return appendJSON(list, e.path)
}

func (e *encoder) cutIf(cut bool) {
	if cut {
		e.pick("", "...")
		e.truncated = e.note(e.truncated)
	}
}

func (e *encoder) text(s []byte) {
	if e.json {
		e.out = appendJSON(e.out, s)
	} else {
		e.out = appendText(e.out, s)
	}
}

func (e *encoder) list(c *hit.Cell) {
	shown, cut := c.Fields, c.Cut
	if c.Slot != 0 {
		length := e.hit.Record.Uint64(c.Slot)
		shown, cut = shown[:min(length, uint64(len(shown)))], length > uint64(len(shown))
	}
	parent := len(e.path)
	e.raw("[")
	for i := range shown {
		if i > 0 {
			e.raw(",")
		}
		e.path = append(strconv.AppendInt(append(e.path, '['), int64(i), 10), ']')
		e.value(&shown[i])
		e.path = e.path[:parent]
	}
	e.raw("]")
	e.cutIf(cut)
}

func (e *encoder) choice(c *hit.Cell) {
	selector := e.hit.Record.Uint64(c.Slot)
	for i := range c.Fields {
		if option := &c.Fields[i]; len(option.Match) == 0 || slices.Contains(option.Match, selector) {
			e.value(option)
			return
		}
	}
	e.unreadable(causeNoCase)
}

func (e *encoder) scalar(c *hit.Cell, n uint64) {
	for i := range c.Enum {
		if uint64(c.Enum[i].Value) == n {
			e.word(c.Enum[i].Name)
			return
		}
	}
	switch c.Kind {
	case ir.Signed:
		e.out = strconv.AppendInt(e.out, int64(n), 10)
	case ir.Hex:
		e.hex(n)
	case ir.Bool:
		e.out = strconv.AppendBool(e.out, n != 0)
	case ir.Char:
		e.char(c, n)
	case ir.Float:
		e.float(c, n)
	default:
		e.uint(n)
	}
}

func (e *encoder) char(c *hit.Cell, n uint64) {
	// The path's spare room serves as a buffer that does not escape.
	parent := len(e.path)
	if c.Size == 1 {
		e.path = append(e.path, byte(n))
	} else {
		e.path = append(e.path, string(rune(n))...)
	}
	e.text(e.path[parent:])
	e.path = e.path[:parent]
}

func (e *encoder) float(c *hit.Cell, bits uint64) {
	f := math.Float64frombits(bits)
	if c.Size == 4 {
		f = float64(math.Float32frombits(uint32(bits)))
	}
	quote := ""
	if math.IsNaN(f) || math.IsInf(f, 0) {
		quote = `"`
	}
	format := byte('g')
	if size := math.Abs(f); size >= 1e-6 && size < 1e21 {
		format = 'f'
	}
	e.pick(quote, "")
	e.out = strconv.AppendFloat(e.out, f, format, -1, c.Size*8)
	e.pick(quote, "")
}
