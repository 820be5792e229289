package matrix

import (
	"fmt"
	"slices"
	"strings"
)

// A valueType is a type in the program, with the code that makes and prints its
// values. It knows the types inside it only by calls of theirs, so types nest freely.
type valueType struct {
	id   int
	name string // as the source spells it
	decl string // its declaration, if it needs one
	// make is a function's body that returns a random value. show is one that prints v as JSON.
	make, show string
	// parts are what a spec can select from a value.
	parts []part
	// integer is goprobe's name for an integer type of a fixed size, such as s16.
	integer string
	height  int // how many types deep it nests
	traits
}

type traits uint8

const (
	owning traits = 1 << iota // it, or a type inside it, cannot be copied bit by bit
	alone                     // it cannot be inside another type, nor be assigned to
	opaque                    // only its parts are compared
	record                    // it can have methods
)

func (t *valueType) is(some traits) bool { return t.traits&some != 0 }

// A part has two formats, which select it from a value in a spec and in the source.
type part struct {
	spec, source string
	typ          *valueType
}

// A kind is a family of types, such as structs or vectors.
type kind struct {
	weight int
	// build makes a type. Only a kind that nests may call inner, which picks the types inside.
	build func(g *generator, inner picker) *valueType
	nests bool
}

// A picker returns a random type that has none of the given traits.
type picker func(without traits) *valueType

const maxHeight = 2

// pick returns a type that nests at most height deep. Half of those that nest
// are used again, which keeps programs quick to compile.
func (g *generator) pick(height int, without traits) *valueType {
	total := 0
	for _, k := range g.kinds {
		total += k.weight
	}
	for {
		i := 0
		for n := g.IntN(total); n >= g.kinds[i].weight; i++ {
			n -= g.kinds[i].weight
		}
		var t *valueType
		switch k := g.kinds[i]; {
		case k.nests && height == 0:
			continue
		case k.nests && len(g.types) > 30 && g.chance(50):
			t = oneOf(g, g.types...)
		default:
			t = g.build(k, height, without)
		}
		if t.height <= height && !t.is(without) {
			return t
		}
	}
}

func (g *generator) pickInteger() *valueType {
	for {
		if t := g.pick(0, 0); t.integer != "" {
			return t
		}
	}
}

func (g *generator) build(k kind, height int, without traits) *valueType {
	var inside []*valueType
	t := k.build(g, func(more traits) *valueType {
		inside = append(inside, g.pick(height-1, without&owning|more|alone))
		return inside[len(inside)-1]
	})
	for _, in := range inside {
		t.height = max(t.height, in.height+1)
	}
	return g.define(t)
}

// define writes a type and its two functions, unless the program has them.
func (g *generator) define(t *valueType) *valueType {
	if i := slices.IndexFunc(g.types, func(old *valueType) bool { return old.name == t.name }); i >= 0 {
		return g.types[i]
	}
	t.id = len(g.types)
	g.types = append(g.types, t)
	shown := t.name
	if t.is(owning) {
		shown = fmt.Sprintf(g.borrowed, shown)
	}
	fmt.Fprintln(&g.source, t.decl)
	fmt.Fprintf(&g.source, g.function, fmt.Sprint("make", t.id), "", t.name, t.make)
	fmt.Fprintf(&g.source, g.function, fmt.Sprint("show", t.id), fmt.Sprintf(g.variable, "v", shown), g.none, t.show)
	return t
}

// newName names a type that is about to be defined, after those inside it.
func (g *generator) newName() string { return fmt.Sprint("T", len(g.types)) }

// made is an expression for a random value.
func (t *valueType) made() string { return fmt.Sprintf("make%d()", t.id) }

// shown is a statement that prints a value.
func (g *generator) shown(t *valueType, value string) string {
	if t.is(owning) {
		value = g.lend + value
	}
	return fmt.Sprintf("show%d(%s);", t.id, value)
}

// fixed is the kind of some types with none inside them.
func fixed(weight int, types ...valueType) kind {
	return kind{weight: weight, build: func(g *generator, _ picker) *valueType { return new(oneOf(g, types...)) }}
}

// A field is a key in JSON, and the statements that print its value.
type field struct{ key, show string }

func put(text string) string { return fmt.Sprintf("put(%q);", text) }

// object returns the statements that print a JSON object.
func object(fields ...field) string {
	var members []string
	for _, f := range fields {
		members = append(members, put(`"`+f.key+`":`)+f.show)
	}
	return put("{") + strings.Join(members, put(",")) + put("}")
}

// list returns the statements that print a JSON array, given the head of a loop
// that counts in i, and the statements for one element.
func list(loop, element string) string {
	return fmt.Sprintf(`put("["); %s { if (i > 0) { put(","); }; %s }; put("]");`, loop, element)
}

func selector(path string, t *valueType) part { return part{"%s" + path, "%s" + path, t} }

func target(t *valueType) part { return part{"(*%s)", "(*%s)", t} }
