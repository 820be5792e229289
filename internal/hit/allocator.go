package hit

import "github.com/goprobe/goprobe/internal/ir"

// allocator hands out the space of a record from front to back.
type allocator struct {
	end       int
	maxString int
	// appended is the most that can follow the fixed part.
	appended int
	// status is the next free status byte; they are taken eight at a time.
	status  int
	atEntry bool
	zero    []Extent
}

func align(n int) int { return (n + 7) &^ 7 }

func (a *allocator) take(size int) int {
	at := a.end
	a.end += align(size)
	return at
}

func (a *allocator) takeZeroed() int {
	a.zero = append(a.zero, Extent{a.end, 8})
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

// whole lays out an argument in an extent of its own, strings and all, so
// that it can be copied and compared as bytes.
func (a *allocator) whole(arg *ir.Arg) Cell {
	inner := allocator{end: a.end, maxString: a.maxString, atEntry: arg.AtEntry}
	cell := inner.cell(arg.Name, &arg.Value, true)
	cell.AtEntry = arg.AtEntry
	cell.extent = Extent{a.end, inner.end - a.end}
	a.zero = append(a.zero, cell.extent)
	a.end = inner.end
	return cell
}

func (a *allocator) cell(name string, v *ir.Value, buffered bool) Cell {
	c := Cell{
		Name: name, Kind: v.Kind, Text: v.Text, Size: v.Size, Enum: v.Enum, Cut: v.Cut,
		Value: v, NeedsEntry: a.atEntry || needsEntry(v),
	}
	if v.IsString() || v.IsScalar() || v.Len != nil || v.Kind == ir.Choice || v.Kind == ir.Latency || v.Kind == ir.Delta {
		c.Status = a.takeStatus()
		c.Slot = a.take(8)
	}
	if v.IsString() {
		c.Room = a.room(v)
		if buffered {
			c.Buffer = a.take(c.Room + StringSlack)
		} else {
			a.appended += c.Room + StringSlack
		}
	}
	// Only one case of a choice is read, so the cases share what they append.
	before, most := a.appended, a.appended
	for i := range v.Fields {
		if v.Kind == ir.Choice {
			a.appended = before
		}
		field := a.cell(v.Fields[i].Name, &v.Fields[i].Value, buffered)
		field.Match = v.Fields[i].Match
		c.Fields = append(c.Fields, field)
		most = max(most, a.appended)
	}
	a.appended = most
	return c
}

func (a *allocator) room(v *ir.Value) int {
	switch {
	case v.Kind == ir.Comm:
		return CommSize
	case v.Bound > 0:
		return min(v.Bound, a.maxString)
	default:
		return a.maxString
	}
}
