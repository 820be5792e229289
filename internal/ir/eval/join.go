package eval

import (
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// joiner gathers the parts of one string, until its status is other than Read.
type joiner struct {
	*Reader
	text   []byte
	room   int
	status byte
}

func (r *Reader) join(c *hit.Cell, base int, vars []uint64) byte {
	j := joiner{Reader: r, room: r.room(c, base), status: hit.Read}
	if _, failed := r.numbers(c.Value.Exprs(), vars); failed != nil {
		return failed.status
	}
	j.part(c.Value, vars)
	r.append(c, base, j.text)
	return j.status
}

// add appends text in pieces of that size, as far as they fit.
func (j *joiner) add(text []byte, piece int) {
	for p := range slices.Chunk(text, piece) {
		if len(j.text)+len(p) > j.room {
			j.status = hit.Truncated
			return
		}
		j.text = append(j.text, p...)
	}
}

func (j *joiner) part(v *ir.Value, vars []uint64) {
	if j.status != hit.Read {
		return
	}
	if v.Elem != nil {
		j.elements(v, vars)
		return
	}
	n, failed := j.numbers(v.Exprs(), vars)
	switch {
	case failed != nil:
		j.status = failed.status
	case v.Kind == ir.Label:
		j.add([]byte(v.Text), 8)
	case v.Kind == ir.Signed:
		j.add(strconv.AppendInt(nil, int64(extend(v, n[0])), 10), 1)
	case v.Kind == ir.Unsigned:
		j.add(strconv.AppendUint(nil, extend(v, n[0]), 10), 1)
	case v.Kind == ir.String || v.Kind == ir.CString:
		var text []byte
		text, j.status = j.bytes(v, n, j.room-len(j.text))
		j.text = append(j.text, text...)
	case v.Kind == ir.Choice:
		i := slices.IndexFunc(v.Fields, func(f ir.Field) bool { return len(f.Match) == 0 || slices.Contains(f.Match, extend(v, n[0])) })
		if i < 0 {
			j.status = hit.Unread
			return
		}
		j.part(&v.Fields[i].Value, vars)
	case v.Type != nil:
		slices.Reverse(n)
		if j.enter(v, n[0], func() { j.part(&v.Type.Value, append(n, 0)) }) != hit.Followed && n[0] != 0 {
			j.status = hit.Truncated
		}
	default:
		if v.Kind == ir.Unavailable {
			j.text = j.text[:0]
			defer func() { j.status = j.layout.Tables.Status(hit.CauseOf(v)) }()
		}
		for i := range v.Fields {
			j.part(&v.Fields[i].Value, vars)
		}
	}
}

func (j *joiner) elements(v *ir.Value, outer []uint64) {
	loop := v.Iterator()
	ended, failed := j.turns(loop, outer, func(vars []uint64) bool {
		if items, failed := j.numbers(loop.Items, vars); failed != nil {
			j.status = failed.status
		} else {
			j.part(v.Elem, items)
		}
		return j.status == hit.Read
	})
	switch {
	case j.status != hit.Read || ended:
	case failed != nil:
		j.status = failed.status
	default:
		j.status = hit.Truncated
	}
}
