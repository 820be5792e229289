package matrix

import (
	"fmt"
	"slices"
	"strings"
)

// A function is probed at its entry, at its call of mark, and at its return.
// Its driver makes the arguments, prints them and calls it.
type function struct {
	id      int
	name    string
	params  []*variable
	results []*valueType

	// The rest is for its form to set.

	// define returns the source, given the body. It goes inside the driver if the function has captures.
	define func(body string) string
	// call is a format for the call, given the arguments.
	call string
	// point is the function's name in a spec. With none, only its line is probed.
	point string
	// inlined functions have no return; in numbered ones, $argN is the nth parameter.
	inlined, numbered bool
}

// A form is a way to declare a function: a method, a closure, another calling convention.
type form func(g *generator, f *function)

// A variable is a parameter or a local.
type variable struct {
	name string
	typ  *valueType
	// declared is the type in the signature, which differs for a type parameter.
	declared string
	use      use
	// A blank one is passed but has no name. A captured one is not passed. The form
	// itself declares and passes a special one, such as a receiver.
	blank, captured, special bool
	values                   []value
}

// use says where a function last needs a variable, and so what an optimiser keeps.
type use int

const (
	unused use = iota
	beforeLine
	afterLine
)

// A value is a variable or a part of one.
type value struct {
	Read
	source string
	typ    *valueType
}

// values labels a variable, and one random path into it.
func (g *generator) values(spec, source string, t *valueType) []value {
	var values []value
	if !t.is(opaque) {
		g.labels++
		values = []value{{Read{spec, g.labels}, source, t}}
	}
	if len(t.parts) > 0 {
		p := oneOf(g, t.parts...)
		values = append(values, g.values(fmt.Sprintf(p.spec, spec), fmt.Sprintf(p.source, source), p.typ)...)
	}
	return values
}

// code is a function's body, a statement a line.
type code struct{ strings.Builder }

func (c *code) line(format string, args ...any) { fmt.Fprintf(c, "\t"+format+"\n", args...) }

// print writes the statements that print the values, and returns how to read them.
func (g *generator) print(c *code, values []value) []Read {
	for _, v := range values {
		c.line("say(%d); %s", v.Label, g.shown(v.typ, v.source))
	}
	return reads(values)
}

func reads(values []value) []Read {
	var all []Read
	for _, v := range values {
		all = append(all, v.Read)
	}
	return all
}

func (g *generator) declareAs(c *code, name string, t *valueType, value string) {
	c.line(g.declare, fmt.Sprintf(g.variable, name, t.name), value)
}

func (g *generator) newFunction(id int) *function {
	f := &function{id: id, name: fmt.Sprint("f", id)}
	f.point, f.call = f.name, f.name+"(%s)"
	integers := g.chance(15)
	for i := range 1 + g.IntN(oneOf(g, 4, 8, 12)) {
		t := g.pick(maxHeight, 0)
		if integers {
			t = g.pickInteger()
		}
		v := &variable{name: fmt.Sprint("p", i), typ: t, declared: t.name, use: oneOf(g, unused, beforeLine, afterLine, afterLine)}
		v.blank = g.blank != nil && g.chance(10)
		f.params = append(f.params, v)
	}
	if g.chance(90) {
		for range 1 + g.IntN(g.results) {
			f.results = append(f.results, g.pick(maxHeight, 0))
		}
	}
	oneOf(g, g.forms...)(g, f)
	return f
}

// signature lists the parameters that are passed in the usual way.
func (g *generator) signature(f *function) string {
	return joined(f.passed(), func(v *variable) string {
		if v.blank {
			return strings.TrimPrefix(fmt.Sprintf(g.variable, *g.blank, v.declared), "mut ")
		}
		return fmt.Sprintf(g.variable, v.name, v.declared)
	})
}

func (f *function) passed() []*variable {
	return slices.DeleteFunc(slices.Clone(f.params), func(v *variable) bool { return v.captured || v.special })
}

// resultType is for the languages with one result at most.
func (g *generator) resultType(f *function) string {
	if len(f.results) == 0 {
		return g.none
	}
	return f.results[0].name
}

// capture turns some parameters, the first among them, into a closure's captures.
func (g *generator) capture(f *function) {
	for i, v := range f.params {
		if i == 0 || g.chance(40) {
			v.captured, v.blank, v.use = true, false, max(v.use, beforeLine)
		}
	}
}

func joined[T any](items []T, text func(T) string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}

func (g *generator) writeFunction(id int) {
	f := g.newFunction(id)
	var driver, body code
	var passed []Read
	for _, v := range f.params {
		initial := v.typ.made()
		if v.typ.integer != "" && g.chance(15) {
			initial = fmt.Sprint(g.IntN(128)) // An optimiser may move it into the function.
		}
		g.declareAs(&driver, v.name, v.typ, initial)
		if !v.blank {
			v.values = g.values(v.name, v.name, v.typ)
			passed = append(passed, g.print(&driver, v.values)...)
		}
	}
	atLine := g.writeBody(f, &driver, &body)
	results := g.writeReturn(f, &body)

	if definition := f.define(body.String()); f.params[0].captured {
		driver.WriteString(definition)
	} else {
		g.source.WriteString(definition)
	}
	g.writeCall(f, &driver)
	fmt.Fprintf(&g.source, g.function, fmt.Sprint("run", id), "", g.none, "\n"+driver.String())

	above, _, _ := strings.Cut(g.source.String(), fmt.Sprintf("\tmark(%d);", id))
	g.probes = append(g.probes, Probe{Place: Line, Point: fmt.Sprintf("%s:%d", g.file, strings.Count(above, "\n")+1), Reads: atLine})
	if f.point == "" {
		return
	}
	if numbered := f.numberedArguments(); len(numbered) > 0 {
		g.probes = append(g.probes, Probe{Place: Entry, Point: f.point, Reads: numbered})
	}
	g.probes = append(g.probes, Probe{Place: Entry, Point: f.point, Reads: passed, Early: g.chance(30)})
	if !f.inlined {
		g.probes = append(g.probes, Probe{Place: Return, Point: f.point + "%return", Reads: slices.Concat(passed, results)})
	}
}

// numberedArguments reads by number the first parameters, while each takes one word on any machine.
func (f *function) numberedArguments() []Read {
	// The address for a result in memory would come first.
	if !f.numbered || len(f.results) > 0 && f.results[0].integer == "" {
		return nil
	}
	var all []Read
	for i, v := range f.params {
		if v.typ.integer == "" || strings.HasSuffix(v.typ.integer, "64") {
			break
		}
		if !v.blank {
			all = append(all, Read{fmt.Sprintf("$arg%d:%s", i+1, v.typ.integer), v.values[0].Label})
		}
	}
	return all
}

// writeReturn ends the body, and returns how to read the results.
func (g *generator) writeReturn(f *function, body *code) []Read {
	var all []Read
	var names []string
	for i, t := range f.results {
		name, spec := fmt.Sprint("r", i), "$retval"
		if len(f.results) > 1 {
			spec += fmt.Sprint(i + 1)
		}
		g.declareAs(body, name, t, t.made())
		all, names = append(all, g.print(body, g.values(spec, name, t))...), append(names, name)
	}
	body.line("no_tail_call();")
	body.line("return %s;", strings.Join(names, ", "))
	return all
}

// writeCall sometimes ignores the result, which an optimiser may then drop.
func (g *generator) writeCall(f *function, driver *code) {
	call := fmt.Sprintf(f.call, joined(f.passed(), func(v *variable) string { return v.name }))
	if len(f.results) == 1 && g.chance(85) {
		g.declareAs(driver, "result", f.results[0], call)
		driver.line("say(0); %s", g.shown(f.results[0], "result"))
	} else {
		driver.line("%s;", call)
	}
}
