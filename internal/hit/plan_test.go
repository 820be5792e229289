package hit

import (
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
)

var (
	number = ir.Value{Kind: ir.Signed, Size: 4, X: ir.Reg("di")}
	text   = ir.Value{Kind: ir.CString, X: ir.Reg("si")}
)

func record(values ...ir.Value) ir.Value { return ir.Concat(values...) }

func layOut(o Options, args ...ir.Arg) (*Plan, error) {
	return NewPlan([]ir.Probe{{Sites: []ir.Site{{Args: args, Call: &ir.Call{}}}}}, o)
}

// checkCells fails if two cells share a byte, or a status starts uncleared.
func checkCells(t *testing.T, cells []Cell, start, end int, cleared func(at int) bool, taken map[int]bool) {
	t.Helper()
	for _, c := range cells {
		checkCells(t, c.Fields, start, end, cleared, taken)
		if c.Status == 0 {
			continue
		}
		if !cleared(c.Status) {
			t.Errorf("the status of a %s, at %d, is not cleared", c.Kind, c.Status)
		}
		for _, at := range []int{c.Status, c.Slot, c.Slot + 1, c.Slot + 7} {
			if taken[at] || at < start || at >= end {
				t.Errorf("byte %d of a %s is taken, or outside %d to %d", at, c.Kind, start, end)
			}
			taken[at] = true
		}
		if b := c.Elem; b != nil {
			checkCells(t, []Cell{b.Cell}, LinkSize, b.Size, func(at int) bool { return at < 8 || within(b.Zero, at) }, map[int]bool{})
		}
	}
}

func within(extents []Extent, at int) bool {
	for _, e := range extents {
		if e.At <= at && at < e.At+e.Size {
			return true
		}
	}
	return false
}

func TestCellsHaveTheirOwnBytes(t *testing.T) {
	wide := record(number, text, number, number, text, number, number, number, number, number)
	list := ir.Array(ir.Reg("dx"), ir.Reg("cx"), 8, 64, wide)
	plan, err := layOut(Options{MaxString: 100, By: []string{"key"}},
		ir.Arg{Name: "then", AtEntry: true, Value: record(text, list)}, ir.Arg{Name: "key", Value: wide},
		ir.Arg{Name: "rest", Value: record(wide, list, ir.When(ir.Reg("ax"), text, number))})
	if err != nil {
		t.Fatal(err)
	}
	l := &plan.Sites[0].Layout
	checkCells(t, l.Args, HeaderSize, l.Arena.Start, func(at int) bool { return within(l.Zero, at) || within(l.Entry.Zero, at) }, map[int]bool{})
	// The three strings that are in no block must fit after a full arena.
	if plan.Size > MaxSize || plan.Size < l.Arena.Limit+3*(100+StringSlack) {
		t.Errorf("a record of %d bytes has an arena of %+v", plan.Size, l.Arena)
	}
	if then, key := l.Args[0].Arena, l.Args[1].Arena; then.Limit > HeaderSize+l.Entry.Size || !within(l.Key, key.Start+2*(100+StringSlack)-1) {
		t.Errorf("the entry's arena is %+v of %d bytes, and the key's %+v of %+v", then, l.Entry.Size, key, l.Key)
	}
}

func TestARecursiveTypeIsLaidOutOnce(t *testing.T) {
	node := &ir.Type{}
	next := ir.Value{Kind: ir.Ref, X: ir.Var(0), Type: node, Bound: 9}
	node.Value = record(next, next)
	plan, err := layOut(Options{MaxString: 100}, ir.Arg{Name: "a", Value: next}, ir.Arg{Name: "b", Value: next})
	if err != nil || len(plan.Tables.Types) != 1 || plan.Size > MaxSize {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestTextThatCannotFitIsRefused(t *testing.T) {
	if _, err := layOut(Options{MaxString: MaxString}, ir.Arg{Value: text}); err != nil {
		t.Error(err)
	}
	if _, err := layOut(Options{MaxString: MaxString}, ir.Arg{Value: record(text, text)}); err == nil || !strings.Contains(err.Error(), "--max-string") {
		t.Errorf("got %v", err)
	}
}
