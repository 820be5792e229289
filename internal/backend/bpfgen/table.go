package bpfgen

import (
	"encoding/binary"
	"slices"
)

// A step in the machine's table.
const (
	stepFormAt   = 0  // u8, an index into table.forms
	stepDstAt    = 1  // u8
	stepAAt      = 2  // u8
	stepBAt      = 3  // u8
	stepTargetAt = 4  // s32, in bytes from this step
	stepAtAt     = 8  // u16, counted from the start of the scratch slot's prefix
	stepStatusAt = 10 // u16, the same
	stepRoomAt   = 12 // u16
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
		jump := e.table.encode(nil, &step{form: form{op: opJump}}, e.table.add(l.steps)-i*stepSize)
		copy(e.table.code[i*stepSize:], jump)
	}
	return e.table
}

// add returns where a routine starts.
func (t *table) add(steps []step) int {
	places := map[label]int{}
	for i := range steps {
		for _, mark := range steps[i].marks {
			places[mark] = i
		}
	}
	var code []byte
	for i := range steps {
		to, jumps := places[steps[i].target]
		// Going straight to where a jump leads spares the machine a step.
		for hops := 0; jumps && steps[to].op == opJump && hops < 8; hops++ {
			to = places[steps[to].target]
		}
		if !jumps {
			to = i
		}
		code = t.encode(code, &steps[i], (to-i)*stepSize)
	}
	start, known := t.starts[string(code)]
	if !known {
		start = len(t.code)
		t.starts[string(code)], t.code = start, append(t.code, code...)
	}
	return start
}

func (t *table) encode(code []byte, s *step, target int) []byte {
	if !slices.Contains(t.forms, s.form) {
		t.forms = append(t.forms, s.form)
	}
	var b [stepSize]byte
	b[stepFormAt], b[stepDstAt], b[stepAAt], b[stepBAt] = byte(slices.Index(t.forms, s.form)), byte(s.dst), byte(s.a), byte(s.b.slot)
	binary.NativeEndian.PutUint32(b[stepTargetAt:], uint32(target))
	binary.NativeEndian.PutUint16(b[stepAtAt:], uint16(s.at+scratchPrefix))
	binary.NativeEndian.PutUint16(b[stepStatusAt:], uint16(s.status+scratchPrefix))
	binary.NativeEndian.PutUint16(b[stepRoomAt:], uint16(s.room))
	binary.NativeEndian.PutUint64(b[stepNAt:], uint64(s.b.n))
	return append(code, b[:]...)
}
