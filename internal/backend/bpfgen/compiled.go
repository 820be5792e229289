package bpfgen

import (
	"maps"
	"slices"

	"github.com/cilium/ebpf/asm"
)

// Running a step from the table costs several times what its own code does. So
// the first routines are also compiled into the machine, for as long as they
// stay few enough for the verifier. The table leads into that code wherever the
// machine may arrive, and the code goes back to the table to loop or to call.
const (
	compiledTypeSteps = 700
	compiledSteps     = 1200
)

// routine is the steps from start in the table, and the index of each one's target.
type routine struct {
	start   int
	steps   []step
	targets []int
}

// entries returns the steps at which the machine may arrive.
func (r *routine) entries() map[int]bool {
	entries := map[int]bool{0: true}
	for i, s := range r.steps {
		if s.op == opCall {
			entries[i+1], entries[r.targets[i]] = true, true
		} else if r.targets[i] < i {
			entries[r.targets[i]] = true
		}
	}
	maps.DeleteFunc(entries, func(i int, _ bool) bool { return r.steps[i].op == opCall })
	return entries
}

// compiled emits a routine, given the label of each step that is an entry.
func (m machine) compiled(r *routine, labels map[int]string) {
	back := map[int]string{}
	name := func(names map[int]string, i int) string {
		if names[i] == "" {
			names[i] = m.label("step")
		}
		return names[i]
	}
	goOn := func(i int) {
		m.emit(asm.Mov.Imm(asm.R1, int32(r.start+i*stepSize)), store(rRecord, nextStepAt, asm.R1), asm.Mov.Imm(asm.R0, 0), asm.Return())
	}
	for i := range r.steps {
		if labels[i] != "" {
			m.mark(labels[i])
		}
		s := straight{fetcher: &fetcher{emitter: m.emitter}, step: &r.steps[i], frame: rFrame, name: func(label) string {
			if r.targets[i] < i {
				return name(back, r.targets[i])
			}
			return name(labels, r.targets[i])
		}}
		if s.op == opCall {
			goOn(i)
		} else {
			m.step(s.form, s)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(back)) {
		m.mark(back[i])
		goOn(i)
	}
}
