package bpfgen

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A step in the machine's table.
const (
	stepDstAt    = 1  // u8
	stepAAt      = 2  // u8
	stepBAt      = 3  // u8
	stepTargetAt = 4  // s32, in bytes from this step
	stepAtAt     = 8  // u16, counted from the start of the scratch slot's prefix
	stepStatusAt = 10 // u16, the same
	stepRoomAt   = 12 // u16
	stepFormAt   = 14 // u16, an index into table.forms
	stepNAt      = 16 // s64
	stepSize     = 24
)

// table is the steps that the machine runs, for all the programs of a stream.
// It starts with a jump to each type's routine.
type table struct {
	code []byte
	// forms are those in use, which are all that the machine needs code for.
	forms []form
	// starts finds a routine by its code, so that like sites share one body.
	starts map[string]int
	// compiled has so many steps in all.
	compiled []*routine
	steps    int
}

// routines returns the table, which the first call starts with the plan's types.
func (e *emitter) routines() *table {
	if e.table != nil {
		return e.table
	}
	types := e.Plan.Tables.Types
	e.table = &table{code: make([]byte, len(types)*stepSize), starts: map[string]int{}}
	for i, block := range types {
		l := &lowerer{emitter: e, free: int(firstFree), inMachine: true}
		l.object(block)
		jump := e.table.encode(nil, &step{form: form{op: opJump}}, e.table.add(l.steps, compiledTypeSteps)-i*stepSize)
		copy(e.table.code[i*stepSize:], jump)
	}
	return e.table
}

// add returns where a routine starts. It is compiled if that leaves at most so
// many steps compiled.
func (t *table) add(steps []step, most int) int {
	places := map[label]int{}
	for i := range steps {
		for _, mark := range steps[i].marks {
			places[mark] = i
		}
	}
	r := &routine{start: len(t.code), steps: steps}
	var key []byte
	for i := range steps {
		to, jumps := places[steps[i].target]
		// Going straight to where a jump leads spares the machine a step.
		for hops := 0; jumps && steps[to].op == opJump && hops < 8; hops++ {
			to = places[steps[to].target]
		}
		if !jumps {
			to = i
		}
		r.targets, key = append(r.targets, to), t.encode(key, &steps[i], (to-i)*stepSize)
	}
	if start, known := t.starts[string(key)]; known {
		return start
	}
	t.starts[string(key)], t.code = r.start, append(t.code, key...)
	if t.steps+len(steps) <= most {
		t.compiled, t.steps = append(t.compiled, r), t.steps+len(steps)
		for _, i := range slices.Sorted(maps.Keys(r.entries())) {
			copy(t.code[r.start+i*stepSize:], t.encode(nil, &step{form: form{op: opEnter, routine: r, entry: i}}, 0))
		}
	}
	return r.start
}

func (t *table) encode(code []byte, s *step, target int) []byte {
	if !slices.Contains(t.forms, s.form) {
		t.forms = append(t.forms, s.form)
	}
	var b [stepSize]byte
	binary.NativeEndian.PutUint16(b[stepFormAt:], uint16(slices.Index(t.forms, s.form)))
	b[stepDstAt], b[stepAAt], b[stepBAt] = byte(s.dst), byte(s.a), byte(s.b.slot)
	binary.NativeEndian.PutUint32(b[stepTargetAt:], uint32(target))
	binary.NativeEndian.PutUint16(b[stepAtAt:], uint16(s.at+scratchPrefix))
	binary.NativeEndian.PutUint16(b[stepStatusAt:], uint16(s.status+scratchPrefix))
	binary.NativeEndian.PutUint16(b[stepRoomAt:], uint16(s.room))
	binary.NativeEndian.PutUint64(b[stepNAt:], uint64(s.b.n))
	return append(code, b[:]...)
}
