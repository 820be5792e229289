package render

import (
	"math"
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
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
	// decoded holds text that is not in the record as it is shown.
	decoded []byte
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
func (e *encoder) word(s string) { e.wordOf(bytesOf(s)) }

func (e *encoder) wordOf(s []byte) {
	if e.json {
		e.out = appendJSON(e.out, s)
	} else {
		e.out = appendBare(e.out, s)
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
func (e *encoder) members(parts hit.Parts) {
	for i := 0; parts.More(); i++ {
		e.member(i, parts.Next())
	}
}

func (e *encoder) member(i int, v hit.Value) {
	e.key(i, v.Name())
	e.keyed(v)
}

// keyed writes the value of a member whose key is out.
func (e *encoder) keyed(v hit.Value) {
	// An integer that was read is the common case, and needs no path.
	if v.IsInteger() {
		e.scalar(v)
		return
	}
	parent := len(e.path)
	if parent > 0 {
		e.path = append(e.path, '.')
	}
	e.path = append(e.path, v.Name()...)
	e.value(v)
	e.path = e.path[:parent]
}

func (e *encoder) value(v hit.Value) {
	if cause := v.Cause(); cause != "" {
		e.unreadable(cause)
		return
	}
	switch v.Kind() {
	case ir.CString, ir.String, ir.Comm, ir.Char:
		e.text(v.Bytes(&e.decoded))
	case ir.Struct:
		e.raw("{")
		e.members(v.Parts())
		e.raw("}")
	case ir.List:
		if v.IsMap() {
			e.cutIf(!e.entries(v.Parts()) || v.Cut())
			return
		}
		e.list(v.Parts())
	case ir.Label:
		e.wordOf(v.Bytes(&e.decoded))
	case ir.Null:
		e.raw("null")
	case ir.Delta:
		e.count(v.Delta(slices.Index(e.counters, v.Cell().Text)))
	default:
		e.scalar(v)
	}
	e.cutIf(v.Cut())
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

func (e *encoder) list(parts hit.Parts) {
	parent := len(e.path)
	e.raw("[")
	for i := 0; parts.More(); i++ {
		if i > 0 {
			e.raw(",")
		}
		e.path = append(strconv.AppendInt(append(e.path, '['), int64(i), 10), ']')
		e.value(parts.Next())
		e.path = e.path[:parent]
	}
	e.raw("]")
}

// entries writes a map as an object, and reports whether each key had a name. An
// entry whose key is cut is marked as cut itself.
func (e *encoder) entries(parts hit.Parts) (whole bool) {
	parent, shown := len(e.path), 0
	e.raw("{")
	for whole = true; parts.More(); {
		entry := parts.Next().Parts()
		key, value := entry.Next(), entry.Next()
		if !key.IsKey() {
			whole = false
			continue
		}
		if shown++; shown > 1 {
			e.pick(",", " ")
		}
		name := key.Key(&e.decoded)
		e.path = append(append(e.path, '.'), name...)
		if e.json || !key.IsInteger() {
			e.text(name)
		} else {
			e.out = appendBare(e.out, name)
		}
		e.cutIf(key.Cut())
		e.pick(":", "=")
		e.value(value)
		e.path = e.path[:parent]
	}
	e.raw("}")
	return whole
}

func (e *encoder) scalar(v hit.Value) {
	if name := v.Enum(); name != "" {
		e.word(name)
		return
	}
	switch v.Kind() {
	case ir.Signed:
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case ir.Hex:
		e.hex(v.Uint())
	case ir.Bool:
		e.out = strconv.AppendBool(e.out, v.Uint() != 0)
	case ir.Float:
		e.float(v.Float(), v.Cell().Size)
	default:
		e.uint(v.Uint())
	}
}

func (e *encoder) float(f float64, size int) {
	quote := ""
	if math.IsNaN(f) || math.IsInf(f, 0) {
		quote = `"`
	}
	format := byte('g')
	if magnitude := math.Abs(f); magnitude >= 1e-6 && magnitude < 1e21 {
		format = 'f'
	}
	e.pick(quote, "")
	e.out = strconv.AppendFloat(e.out, f, format, -1, size*8)
	e.pick(quote, "")
}
