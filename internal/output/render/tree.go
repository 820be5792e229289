package render

import (
	"fmt"
	"strings"

	"github.com/goprobe/goprobe/internal/output/calltree"
)

// maxIndent keeps the text of a deep recursion from growing with the square of its depth.
const maxIndent = 40

// PrintTree buffers a call tree.
func (p *Printer) PrintTree(t *calltree.Tree) error {
	if p.reset(t.Entry); p.json {
		p.jsonTree(t)
	} else {
		p.textTree(t)
	}
	return p.flushIfFull()
}

func (p *Printer) flushIfFull() error {
	if len(p.out) < flushAt {
		return nil
	}
	return p.Flush()
}

func (p *Printer) number(key string, n uint64) {
	p.raw(`,"` + key + `":`)
	p.uint(n)
}

func (p *Printer) jsonTree(t *calltree.Tree) {
	p.raw(`{"func":`)
	p.word(t.Func.Name)
	p.number("pid", uint64(t.PID))
	p.number("tid", uint64(t.TID))
	p.jsonTimes(t.Call)
	p.treeMarks(t)
	p.jsonCalls(t.Call)
	p.raw("\n")
}

// treeMarks writes the JSON keys that qualify a whole tree.
func (p *Printer) treeMarks(t *calltree.Tree) {
	p.number("probes_ns", t.Probes)
	if t.Lost > 0 {
		p.number("lost", t.Lost)
	}
	p.jsonPause(t.Paused)
	var names []byte
	for i, name := range t.Dropped {
		if i > 0 {
			names = append(names, ',')
		}
		names = appendJSON(names, bytesOf(name))
	}
	p.mark(`,"dropped":[`, names, "]")
}

func (p *Printer) jsonTimes(c *calltree.Call) {
	p.number("ns", c.Start)
	p.number("duration_ns", c.Duration())
	p.callDetails(c)
}

func (p *Printer) callDetails(c *calltree.Call) {
	p.number("self_ns", c.Self())
	if c.Unfinished != "" {
		p.raw(`,"unfinished":`)
		p.word(c.Unfinished)
	}
	if c.Entry != nil {
		p.reset(c.Entry)
		p.jsonArgs()
	}
}

func (p *Printer) jsonArgs() {
	p.raw(`,"args":{`)
	p.members(p.hit.Args())
	p.raw("}")
	p.marks()
}

func (p *Printer) jsonCalls(c *calltree.Call) {
	p.raw(`,"calls":[`)
	for i, callee := range c.Calls {
		if i > 0 {
			p.raw(",")
		}
		p.raw(`{"func":`)
		p.word(callee.Func.Name)
		p.jsonTimes(callee)
		p.jsonCalls(callee)
	}
	p.raw("]}")
}

func (p *Printer) textTree(t *calltree.Tree) {
	p.clock()
	p.raw(" ")
	p.out = appendBare(p.out, comm(t.Entry.Record))
	p.out = fmt.Appendf(p.out, " %d/%d probes=%s", t.PID, t.TID, duration(t.Probes))
	if t.Lost > 0 {
		p.out = fmt.Appendf(p.out, " lost=%d", t.Lost)
	}
	p.textPause(t.Paused)
	if len(t.Dropped) > 0 {
		p.raw(" dropped=")
		p.word(strings.Join(t.Dropped, ","))
	}
	p.raw("\n")
	p.textCall(t.Call, 0)
}

func (p *Printer) textCall(c *calltree.Call, depth int) {
	took := duration(c.Duration())
	if c.Unfinished != "" {
		took = ">" + took
	}
	p.out = fmt.Appendf(p.out, "%10s  %*s", took, 2*min(depth, maxIndent), "")
	if depth > maxIndent {
		p.out = fmt.Appendf(p.out, "[%d] ", depth)
	}
	p.word(c.Func.Name)
	if c.Entry != nil {
		p.reset(c.Entry)
		if args := c.Entry.Args(); args.More() {
			p.raw(" ")
			p.members(args)
		}
	}
	if c.Unfinished != "" {
		p.raw(" <" + c.Unfinished + ">")
	}
	if len(c.Calls) > 0 {
		p.raw(" (self " + duration(c.Self()) + ")")
	}
	p.raw("\n")
	for _, callee := range c.Calls {
		p.textCall(callee, depth+1)
	}
}
