// Package calltree builds call trees from the hits of marked sites.
package calltree

import (
	"slices"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// Why a call was not seen to return, beside ir.LeftByTailCall.
const (
	Abandoned = "abandoned"
	Running   = "running"
	Lost      = "lost"
	Paused    = "paused"
)

// Call is one call, with those beneath it. Times are in nanoseconds.
type Call struct {
	Func *ir.TreeFunc
	// End is, for an unfinished call, the last time that it was known to be running.
	Start, End uint64
	Unfinished string
	Calls      []*Call
	// Entry is the hit with the values, for a call of a root function.
	Entry *hit.Hit
	// Probes estimates how much of the call's time went to probes.
	Probes uint64
}

// Duration returns the call's time.
func (c *Call) Duration() uint64 { return c.End - c.Start }

// Self returns the duration less that of the calls beneath.
func (c *Call) Self() uint64 {
	self := c.Duration()
	for _, callee := range c.Calls {
		self -= callee.Duration()
	}
	return self
}

// entryWeight is how many bytes of a root's values count as one call.
const entryWeight = 128

// weight is the memory that a call takes by itself, in plain calls.
func (c *Call) weight() int {
	if c.Entry == nil {
		return 1
	}
	return 1 + len(c.Entry.Record)/entryWeight
}

func totalWeight(calls ...*Call) (n int) {
	for _, c := range calls {
		n += c.weight() + totalWeight(c.Calls...)
	}
	return n
}

// without returns the calls with those of one function replaced by their callees.
func without(calls []*Call, fn *ir.TreeFunc) []*Call {
	var kept []*Call
	for _, c := range calls {
		if c.Calls = without(c.Calls, fn); c.Func == fn {
			kept = append(kept, c.Calls...)
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// Tree is a root call.
type Tree struct {
	*Call
	PID, TID int
	// Stack is the goroutine or coroutine, or 0 if the tree has its thread to itself.
	Stack uint64
	// Lost is the most hits and calls that the tree can lack.
	Lost uint64
	// Paused is the nanoseconds that the probes were out since the last tree.
	Paused uint64
	// Dropped names the functions that are left out for being called too often.
	Dropped []string
}

// open is a call that has not ended.
type open struct {
	*Call
	frame int64
	// resume is its return address, and bias where its file is loaded.
	resume, bias uint64
	// left is set once it may have made a tail call. jumping and looping are set
	// while it is in the middle of one, or of a jump to its own start.
	left, jumping, looping bool
	// sure is how many of Calls are beneath it even if it turns out to have been
	// abandoned. The rest came through code with no probes, after End.
	sure int
	// direct is set if it was called by the call above it.
	direct bool
	// probesBefore is the growing tree's estimate when the call began.
	probesBefore uint64
}

// growing is a tree whose root has not ended.
type growing struct {
	Tree
	owner owner
	// calls has the root first, and is empty once that has ended.
	calls []open
	// root is ir.FieldRoot, and lost the stream's total, at the latest hit.
	root, lost uint64
	// now, ip and cost are those of the latest hit.
	now, ip, cost uint64
	probes        uint64
	weight        int
}

func (g *growing) top() *open { return &g.calls[len(g.calls)-1] }

// find returns the innermost call of fn that is above a frame, or -1.
func (g *growing) find(fn *ir.TreeFunc, frame int64) int {
	for i, c := range slices.Backward(g.calls) {
		if c.Func == fn && c.frame > frame {
			return i
		}
	}
	return -1
}

// confirm notes that the innermost call is still running, and so owns all its callees.
func (g *growing) confirm() {
	c := g.top()
	c.End, c.Probes, c.sure = g.now, g.probes-c.probesBefore, len(c.Calls)
}

// advance moves the tree's clock to a hit. What the probes cost since the last
// one is the cost of that one's trap, and no more than the time that has passed.
func (g *growing) advance(now, ip, cost uint64) {
	now = max(now, g.now)
	g.probes += min(now-g.now, g.cost)
	if ip == g.ip && now-g.now < g.cost { // one trap for both
		cost = g.cost - (now - g.now)
	}
	g.now, g.ip, g.cost = now, ip, cost
}
