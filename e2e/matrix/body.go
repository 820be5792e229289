package matrix

import (
	"fmt"
	"slices"
)

// writeBody writes a function up to its results, and returns what to read at its
// call of mark. By then parameters have been changed, hidden or finished with.
func (g *generator) writeBody(f *function, driver, body *code) []Read {
	var atLine []Read
	var visible []*variable
	for _, v := range f.params {
		if v.blank {
			continue
		}
		visible = append(visible, v)
		if v.typ.integer != "" && v.declared == v.typ.name && g.chance(30) {
			atLine = append(atLine, g.writeFormula(v, driver, body)...)
		}
	}
	for _, v := range visible {
		// An optimiser may assign to a struct's members in registers, and still name its old place.
		assignable := v.typ.integer != "" || !g.Optimised && !v.typ.is(alone)
		if v.use != unused && assignable && !v.captured && g.chance(20) {
			g.print(body, g.values(v.name, v.name, v.typ))
			body.line("%s = %s;", v.name, v.typ.made())
		}
	}

	body.line("{")
	inner := map[string]bool{}
	for i := range g.IntN(4) {
		local := &variable{name: fmt.Sprint("l", i), typ: g.pick(maxHeight, 0), use: oneOf(g, beforeLine, afterLine, afterLine)}
		if i == 0 && len(visible) > 0 && g.chance(30) {
			hidden := visible[0]
			if hidden.use != unused {
				g.print(body, g.values(hidden.name, hidden.name, hidden.typ))
			}
			local.name, visible = hidden.name, visible[1:]
			if g.omitsLocals && g.Optimised {
				local.typ, local.use = g.pickInteger(), afterLine
			}
		}
		g.declareAs(body, local.name, local.typ, local.typ.made())
		visible, inner[local.name] = append(visible, local), true
	}
	printAll := func(when use) {
		for _, v := range visible {
			if v.use == when {
				atLine = append(atLine, g.print(body, g.values(v.name, v.name, v.typ))...)
			}
		}
	}
	printAll(beforeLine)
	// Without this call, the line's first instruction could come before the last of those above.
	body.line("fence();")
	body.line("mark(%d);", f.id)
	printAll(afterLine)
	// A variable that is declared further down does not hide one of that name yet.
	if i := slices.IndexFunc(visible, func(v *variable) bool { return !inner[v.name] }); i >= 0 && g.chance(15) {
		t := g.pick(0, 0)
		g.declareAs(body, visible[i].name, t, t.made())
		g.print(body, g.values(visible[i].name, visible[i].name, t))
	}
	body.line("}")

	for _, v := range visible {
		if v.use == unused {
			atLine = append(atLine, reads(v.values)...)
		}
	}
	return atLine
}

// writeFormula declares a local that nothing uses, which an optimiser describes
// by a formula. The driver prints what it would have held.
func (g *generator) writeFormula(from *variable, driver, body *code) []Read {
	name, t := "from_"+from.name, g.pickInteger()
	formula := fmt.Sprintf(g.convert, t.name, from.name+oneOf(g, "", " ^ 85", " >> 3", " / 7", " % 5", " & 60", " / 2 + 9"))
	g.declareAs(body, name, t, formula)
	body.line(g.mention, name)
	return g.print(driver, g.values(name, formula, t))
}
