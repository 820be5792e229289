package bpfgen

import (
	"fmt"
	"maps"

	"github.com/cilium/ebpf/asm"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
)

// maxBound is the last slot for a shared number. Past it, each use reads again.
const maxBound = 160

// scope is what the expressions of a site, a loop, an element or a type share.
// An expression that occurs twice in one is computed once, so the members
// behind a chain of pointers do not each walk the chain.
type scope struct {
	vars []operand
	ids  map[*ir.Expr]int
	keys map[nodeKey]int
	uses map[int]int
	// bound holds those that every path to here has computed.
	bound map[int]binding
}

// nodeKey is equal for equal expressions.
type nodeKey struct {
	op       ir.Op
	n        int64
	text     string
	operands [3]int
}

// binding is a computed expression. status is hit.Read, or why it is unreadable.
type binding struct {
	value, status slot
	// blamed is set if the status can be more than a fault.
	blamed bool
}

func newScope(vars ...operand) scope {
	return scope{vars: vars, ids: map[*ir.Expr]int{}, keys: map[nodeKey]int{}, uses: map[int]int{}, bound: map[int]binding{}}
}

func (s *scope) id(x *ir.Expr) int {
	if id, known := s.ids[x]; known {
		return id
	}
	key := nodeKey{op: x.Op, n: x.N, text: x.Reg + x.Text}
	switch {
	case x.Loop != nil:
		key.text = x.String()
	case x.Path != nil:
		key.text += fmt.Sprint(x.Path)
		fallthrough
	default:
		for i, operand := range x.Operands() {
			key.operands[i] = s.id(operand)
		}
	}
	if s.keys[key] == 0 {
		s.keys[key] = len(s.keys) + 1
	}
	s.ids[x] = s.keys[key]
	return s.ids[x]
}

// worthSharing reports whether x takes more than a step to compute again.
func worthSharing(x *ir.Expr) bool {
	base, _ := x.Split()
	return base == x && (x.X != nil || x.Loop != nil || x.Op == ir.OpThreadPointer) && x.Op != ir.OpEntry
}

// count notes a use of each expression.
func (s *scope) count(exprs ...*ir.Expr) {
	for _, x := range exprs {
		x.Walk(func(x *ir.Expr) bool {
			if !worthSharing(x) {
				return x.Op != ir.OpEntry
			}
			s.uses[s.id(x)]++
			return s.uses[s.id(x)] == 1
		})
	}
}

func (s *scope) countCell(c *hit.Cell) {
	s.count(c.Value.Exprs()...)
	for i := range c.Fields {
		s.countCell(&c.Fields[i])
	}
}

func (s *scope) isBound(x *ir.Expr) bool {
	_, ok := s.bound[s.id(x)]
	return ok
}

// bind computes the shared parts of expressions that are about to be read. A
// failure waits in the binding for whichever use meets it.
func (l *lowerer) bind(exprs ...*ir.Expr) {
	for _, x := range exprs {
		switch {
		case x.Op == ir.OpEntry || l.isBound(x):
			continue
		case x.Op == ir.OpIf:
			l.bind(x.X)
		default:
			l.bind(x.Operands()...)
		}
		if l.uses[l.id(x)] > 1 && l.free < maxBound {
			l.bound[l.id(x)] = l.attempt(l.take(), func(dst slot, f failure) { l.compute(dst, x, f) })
		}
	}
}

// attempt runs try, and goes on whether or not that fails.
func (l *lowerer) attempt(dst slot, try func(slot, failure)) binding {
	b, done := binding{value: dst, status: l.take()}, l.newLabel()
	l.move(b.status, constant(hit.Unread))
	try(dst, failure{done, func(status operand) {
		b.blamed = true
		l.move(b.status, status)
	}})
	l.move(b.status, constant(hit.Read))
	l.place(done)
	l.free = int(b.status) + 1
	return b
}

// recall returns x if it is bound.
func (l *lowerer) recall(x *ir.Expr, f failure) (operand, bool) {
	b, ok := l.bound[l.id(x)]
	if ok {
		l.check(b, f)
	}
	return operand{slot: b.value}, ok
}

func (l *lowerer) check(b binding, f failure) {
	if b.blamed {
		l.unlessRead(b.status, f)
	} else {
		l.goIf(b.status, asm.JNE, constant(hit.Read), f.target)
	}
}

// region lowers what only some paths run, whose bindings end with it.
func (l *lowerer) region(lower func()) {
	bound, free := l.bound, l.free
	l.bound = maps.Clone(bound)
	lower()
	l.bound, l.free = bound, free
}

// within lowers a closed scope that has these variables.
func (l *lowerer) within(vars []operand, lower func()) {
	outer, free := l.scope, l.free
	l.scope = newScope(vars...)
	lower()
	l.scope, l.free = outer, free
}
