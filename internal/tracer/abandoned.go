package tracer

import (
	"time"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/calltree"
)

// Looks for abandoned calls are inspectEvery apart, or more if they would
// otherwise take over one part in inspectShare of the reader's time.
const (
	inspectEvery = 100 * time.Millisecond
	inspectShare = 20
)

// inspector returns what ends the abandoned calls of quiet trees. Call it after each drain.
func (r *Reader) inspector(b *calltree.Builder) func() {
	s, inspector, next := r.session, b.NewInspector(), uint64(0)
	return func() {
		now := monotonic.Now()
		// A return gives no hit once the run has ended, or during a pause.
		if now < next || s.Cause() != nil || s.pausedSinceLastHit() {
			return
		}
		_, lost := r.rings.Totals()
		inspector.Look(now, lost, s.processOf(b.Tree))
		next = now + max(uint64(inspectEvery), inspectShare*(monotonic.Now()-now))
	}
}

func (s *Session) pausedSinceLastHit() bool { return s.budget != nil && s.budget.sinceLastHit() }

// treeProcess is a calltree.Process that judges calls as those of a summary are.
type treeProcess struct {
	// mark is any of the tree's. All have one kind of owner and of stack.
	mark   *ir.Mark
	isGone func(bpfgen.Waiting) bool
}

func (s *Session) processOf(tree *ir.Tree) treeProcess {
	return treeProcess{tree.Probe.Sites[0].Mark, s.Stream.Judge()}
}

func (p treeProcess) HasEnded(t *calltree.Tree) bool {
	return p.isGone(bpfgen.Waiting{PID: t.PID, TID: t.TID, Threaded: t.Stack == 0})
}

func (p treeProcess) HasLeft(t *calltree.Tree, frame int64, resume uint64) bool {
	if p.mark.IsApart() { // a coroutine may outlive its thread, and its stack may be copied away
		return false
	}
	if p.mark.Owner != nil {
		frame = -frame
	}
	return p.isGone(bpfgen.Waiting{
		Call: &ir.Call{Owner: p.mark.Owner, Stacks: p.mark.Stacks}, PID: t.PID, TID: t.TID,
		Goroutine: t.Stack, Frame: uint64(frame), ReturnAddress: resume,
	})
}
