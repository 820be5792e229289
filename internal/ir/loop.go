package ir

import (
	"cmp"
	"fmt"
	"slices"
)

// TooManyTurns is the cause of a search that reached its bound.
const TooManyTurns = "the search reached its bound"

// Loop is a bounded walk, as over an array, a list, a tree or a hash table.
//
// All but Init is closed: it sees the loop's variables, constants, addresses
// and memory, but no register, thread, entry or outer variable. Whatever else
// it needs comes in through Init.
type Loop struct {
	// Init gives the variables their first values.
	Init []*Expr `json:"init"`
	// While is tested before each turn.
	While *Expr `json:"while"`
	// Yield says whether a turn has an element. Nil is every turn.
	Yield *Expr `json:"yield,omitempty"`
	// Items describe the element, usually by its address, or its key's and value's.
	Items []*Expr `json:"items"`
	// Valid, if set, is tested once a List has read an element, and has the Items
	// as its variables. Unless it holds, another thread has changed the element
	// meanwhile, and the list is cut before it.
	Valid *Expr `json:"valid,omitempty"`
	// Whole makes a List that fails midway unreadable, where another is cut.
	Whole bool `json:"whole,omitempty"`
	// Next gives the leading variables their next values, all at once.
	Next []*Expr `json:"next"`
	// Turns is the most turns. A list that needs more is cut, and a search fails.
	Turns int `json:"turns"`
}

// Stride returns a loop whose item is the address of each of count elements.
func Stride(first, count *Expr, stride int64, turns int) *Loop {
	addr, left := Var(0), Var(1)
	return &Loop{
		Init: []*Expr{first, count}, While: left, Items: []*Expr{addr},
		Next: []*Expr{Offset(addr, stride), Offset(left, -1)}, Turns: turns,
	}
}

// With returns l with one more variable, which stays x, and that variable.
func (l *Loop) With(x *Expr) (*Loop, *Expr) {
	out := *l
	out.Init = append(slices.Clip(l.Init), x)
	return &out, Var(len(l.Init))
}

// Counting is With for a variable that changes by step after each element.
func (l *Loop) Counting(first *Expr, step int64) (*Loop, *Expr) {
	out, count := l.With(first)
	out.Next = slices.Clone(l.Next)
	for len(out.Next) < len(l.Init) {
		out.Next = append(out.Next, Var(len(out.Next)))
	}
	out.Next = append(out.Next, If(cmp.Or(l.Yield, Const(1)), Offset(count, step), count))
	return out, count
}

// Find returns an item of the first element for which match holds, or is
// unreadable with the cause missing. match is closed, as Yield is.
func (l *Loop) Find(match *Expr, item int, missing string) *Expr {
	search := *l
	if search.Yield = match; l.Yield != nil {
		search.Yield = And(l.Yield, match)
	}
	return &Expr{Op: OpFind, Loop: &search, N: int64(item), Text: missing}
}

// Inner returns the expressions of the loop's own scope.
func (l *Loop) Inner() []*Expr {
	inner := slices.Concat([]*Expr{l.While, l.Yield}, l.Items, l.Next)
	return slices.DeleteFunc(inner, func(x *Expr) bool { return x == nil })
}

func (l *Loop) mapInit(f func(*Expr) *Expr) *Loop {
	out := *l
	out.Init = nil
	for _, x := range l.Init {
		out.Init = append(out.Init, f(x))
	}
	return &out
}

// String prints l for people.
func (l *Loop) String() string {
	return fmt.Sprintf("for v = %v; %s; v = %v, up to %d: if %s yield %v", l.Init, l.While, l.Next, l.Turns, l.Yield, l.Items)
}
