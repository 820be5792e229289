// Package matrix writes random programs in C, C++, Go and Rust that print their
// own values. Its test traces them, as built by many compilers, and compares.
// docs/reference/compilers.md has the results, and says how to add a type.
package matrix

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Calls is how often a program calls each function, with other values each time.
const Calls = 2

// A Program prints lines of "LABEL JSON": the truth about one value in one call,
// in the form that goprobe is documented to give it.
type Program struct {
	File, Source string
	Probes       []Probe
}

// A Probe is hit once in each call of its function.
type Probe struct {
	Place Place
	Point string
	Reads []Read
	// Early asks for the function's first instruction, before its frame is built.
	Early bool
}

// A Place is a part of a function.
type Place int

// The places, in the order that a call passes them.
const (
	Entry Place = iota
	Line
	Return
)

// A Read is a value of a spec, and the label under which the program prints it.
type Read struct {
	Value string
	Label int
}

// A Language is what the generator must know to write one.
type Language struct {
	// file is the program's name, and prelude its start.
	file, prelude string
	kinds         []kind
	// forms are chosen evenly, so a common one is listed more than once.
	forms []form
	// The formats of a plain function (name, parameter, result, body), a parameter
	// or variable (name, type), a declaration (that, value), a conversion (type,
	// value), a statement that only mentions a variable, and main (its body).
	function, variable, declare, convert, mention, main string
	// none is the result type of a function that has no result.
	none string
	// borrowed is the format of an owning type as a parameter, and lend what goes before its argument.
	borrowed, lend string
	// blank is the name of a parameter that has none, if that is allowed.
	blank *string
	// results is the most that a function can have.
	results int
	// omitsLocals means that the debug information may have no word of a local that
	// was optimised away, so that nothing shows it to hide a parameter.
	omitsLocals bool
	// qualifier goes before a plain function's name in a spec.
	qualifier string
	// nestedValue, set in a nested language, is the value that each function is given.
	nestedValue string
}

// Each prelude defines next, a random word that no optimiser can foresee; say,
// which starts a line; put, put_i, put_u, put_f and put_s, which print text and
// JSON's scalars; and fence and mark, which are calls that do nothing.
var (
	//go:embed prelude/c.txt
	cPrelude string
	//go:embed prelude/go.txt
	goPrelude string
	//go:embed prelude/rust.txt
	rustPrelude string
)

type generator struct {
	*Language
	Options
	*rand.Rand
	source strings.Builder
	types  []*valueType
	labels int
	probes []Probe
}

// Options choose a program.
type Options struct {
	Seed      uint64
	Functions int
	// Optimised leaves out what makes an optimiser's debug information wrong in a
	// way that cannot be seen in the file. docs/reference/compilers.md lists that.
	Optimised bool
}

// Generate writes a program. The same options give the same one.
func (l *Language) Generate(o Options) Program {
	g := &generator{Language: l, Options: o, Rand: rand.New(rand.NewPCG(o.Seed, 0))}
	g.source.WriteString(l.prelude)
	var calls strings.Builder
	for id := range o.Functions {
		if l.nestedValue != "" {
			g.writeNested(id)
		} else {
			g.writeFunction(id)
		}
		calls.WriteString(strings.Repeat(fmt.Sprintf("\trun%d();\n", id), Calls))
	}
	fmt.Fprintf(&g.source, l.main, &calls)
	return Program{File: l.file, Source: g.source.String(), Probes: g.probes}
}

// chance is true that many times in a hundred.
func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }
