package stream

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/ir/eval"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/perfarray"
)

// causeRaced marks a value that another thread may have overwritten before it was read.
const causeRaced = "raced with another thread"

// hindsight is the longest that a trap is taken to follow its write. It takes
// microseconds, unless a hypervisor takes the CPU away.
const hindsight = uint64(100 * time.Millisecond)

// writeRegisters are read at each write, and are the last arguments of its site.
var writeRegisters = []string{ir.RegSeen, ir.RegSince, ir.RegRaced, ir.RegRaces, "ip", "di"}

// WriteRegister returns one of writeRegisters from a watchpoint's record.
func WriteRegister(layout *hit.Layout, record hit.Record, name string) uint64 {
	return record.Uint64(layout.Args[len(layout.Args)-len(writeRegisters)+slices.Index(writeRegisters, name)].Slot)
}

// prepareWatch adds what the reader needs to judge a write. A witness of a race
// must reach it whatever the filter says.
func (r *Request) prepareWatch() {
	r.config.WatchSize, r.config.Targets, r.config.WatchEscapes = r.WatchSize, []bpfgen.Target{{Mode: bpfgen.Watch}}, false
	r.probes[0].Sites = slices.Clone(r.probes[0].Sites)
	site := &r.probes[0].Sites[0]
	for _, name := range writeRegisters {
		site.Args = append(slices.Clip(site.Args), ir.Arg{Name: "%" + name, Hidden: true, Value: ir.Value{Kind: ir.Unsigned, Size: 8, X: ir.Reg(name)}})
	}
	if r.config.Filters != nil {
		r.config.Filters[0] = ir.Or(ir.Reg(ir.RegRaced), r.config.Filters[0])
	}
}

// writes holds a watchpoint's hits until no later one can show that they raced.
// bpfgen's observe says why that is enough.
type writes struct {
	stream *Stream
	held   []write
	// witnessed is when the last witness read. lost and races are the last record's.
	witnessed, lost, races uint64
	marked                 uint64
}

type write struct {
	record hit.Record
	// sent is when the record was written, which orders them.
	sent, seen, since uint64
	// reach is not 0 once the write is marked, as are all that were seen after that time.
	reach uint64
}

// drainWrites is the rings' Drain, for a watchpoint.
func (r *Reader) drainWrites(visit func(*hit.Hit) bool) {
	w, now := r.writes, monotonic.Now()
	stopped := r.stream.control.Active.Load() == 0
	release := func(until uint64) bool {
		for ; !r.cut && len(w.held) > 0 && w.held[0].sent+hindsight < until; w.held = w.held[1:] {
			next := w.held[0]
			w.held[0].record = nil
			if r.noteLost(next.record.Uint64(hit.LostAt)); next.reach == 0 || w.mark(next.record) {
				r.deliver(next.record, visit)
			}
		}
		return !r.cut
	}
	r.rings.Drain(func(sample *perfarray.Sample) bool {
		w.add(bytes.Clone(sample.Data), sample.Time)
		return release(sample.Time)
	})
	w.noteGap(r.row.Lost.Load(), r.stream.watchpoint.state.Races.Load())
	if stopped {
		now = math.MaxUint64
	}
	release(now)
}

func (w *writes) add(record hit.Record, sent uint64) {
	register := func(name string) uint64 { return WriteRegister(&w.stream.Layouts[0], record, name) }
	w.noteGap(record.Uint64(hit.LostAt), register(ir.RegRaces))
	w.lost, w.races = record.Uint64(hit.LostAt), register(ir.RegRaces)
	next := write{record: record, sent: sent, seen: register(ir.RegSeen), since: register(ir.RegSince)}
	// A record may be overtaken by its own witness.
	if register(ir.RegRaced) != 0 || next.seen <= w.witnessed {
		w.witnessed, next.reach = max(w.witnessed, next.seen), max(next.since, 1)
		w.suspect(next.reach)
	}
	w.held = append(w.held, next)
}

// noteGap allows for a witness among the records that were lost.
func (w *writes) noteGap(lost, races uint64) {
	if lost > w.lost && races > w.races {
		w.suspect(1)
	}
}

// suspect marks the hits that read after a time. Their own writes may then be
// older than they seem, so those that read since are marked too.
func (w *writes) suspect(after uint64) {
	for i := len(w.held) - 1; i >= 0 && w.held[i].sent > after; i-- {
		h := &w.held[i]
		if h.reach != 0 && h.reach <= after {
			return
		}
		if h.seen > after {
			after = max(min(after, h.since), 1)
			h.reach = after
		}
	}
}

// mark makes a record's values unreadable, and reports whether it passes the filter so.
func (w *writes) mark(record hit.Record) bool {
	layout := &w.stream.Layouts[0]
	status := layout.Tables.Status(causeRaced)
	var unread func([]hit.Cell)
	unread = func(cells []hit.Cell) {
		for i := range cells {
			if cells[i].Status != 0 {
				record[cells[i].Status] = status
			}
			unread(cells[i].Fields)
		}
	}
	unread(layout.Args[:ir.NewArg+1])
	w.marked++
	filters := w.stream.request.Filters
	if filters == nil {
		return true
	}
	passes, doubt := eval.Of(&hit.Hit{Layout: layout, Record: record}).Test(filters[0][0])
	if doubt {
		w.stream.control.Unreadable.Add(1)
	}
	return passes
}

// Raced returns how many writes had their values marked.
func (r *Reader) Raced() uint64 {
	if r.writes == nil {
		return 0
	}
	return r.writes.marked
}
