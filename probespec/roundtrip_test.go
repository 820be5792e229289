package probespec

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func drawName(t *rapid.T, bareNames *rapid.Generator[string]) Name {
	if rapid.Bool().Draw(t, "quoted") {
		return quoted(string(rapid.SliceOfN(rapid.Byte(), 1, 8).Draw(t, "bytes")))
	}
	return bare(bareNames.Draw(t, "name"))
}

var (
	identifiers = rapid.StringMatching(`[a-h_][a-z0-9_]{0,5}`)
	fileNames   = rapid.StringMatching(`([a-z]{1,3}/)?[a-z]{1,3}(-[0-9])?\.c`)
)

func drawFile(t *rapid.T) Name {
	if rapid.Bool().Draw(t, "has file") {
		return drawName(t, fileNames)
	}
	return Name{}
}

func drawPoint(t *rapid.T) Point {
	p := Point{Kind: PointKind(rapid.IntRange(int(AtEntry), int(AtUSDT)).Draw(t, "kind"))}
	switch p.Kind {
	case AtAddress:
		return Point{Kind: AtAddress, Address: rapid.Uint64().Draw(t, "address"), Return: rapid.Bool().Draw(t, "return")}
	case AtUSDT:
		return Point{Kind: AtUSDT, Provider: drawName(t, identifiers), Name: drawName(t, identifiers)}
	case AtEntry:
		p.Return = rapid.Bool().Draw(t, "return")
	case AtOffset:
		p.Offset = rapid.Uint64().Draw(t, "offset")
	case AtLine:
		p.Line = rapid.IntRange(0, 1<<30).Draw(t, "line")
	case AtPattern:
		p.Pattern = rapid.StringN(1, 10, -1).Draw(t, "pattern")
	}
	p.Name, p.File = drawName(t, identifiers), drawFile(t)
	return p
}

func drawLeaf(t *rapid.T) Value {
	n := rapid.Int64().Draw(t, "n")
	name, file := drawName(t, identifiers), drawFile(t)
	return rapid.SampledFrom([]Value{
		&Variable{Name: name, File: file}, &Symbol{Name: name, File: file}, &Symbol{Name: name, File: file, Offset: n, HasOffset: true},
		&Register{Name: "r8"}, &Builtin{Name: BuiltinRetval}, &Builtin{Name: BuiltinArg, N: 3, Numbered: true}, &Delta{Counter: "page-faults"},
		&Absolute{Address: uint64(n)}, &FileOffset{Offset: n}, &Immediate{N: n}, &ImmediateString{Text: name.Text},
	}).Draw(t, "leaf")
}

// drawOperand draws what may stand beside an operator.
func drawOperand(t *rapid.T, depth int) Value {
	if rapid.Bool().Draw(t, "constant") {
		return drawValue(t, depth)
	}
	n := rapid.Int64().Draw(t, "n")
	return rapid.SampledFrom([]Operand{
		{Kind: OperandInt, Int: uint64(n), Negative: n < 0}, {Kind: OperandDuration, Int: 1500}, {Kind: OperandFloat, Float: 2.5},
		{Kind: OperandString, Text: rapid.StringN(0, 4, -1).Draw(t, "text")},
	}).Draw(t, "literal").Expr()
}

// drawExpression draws an operation on x that may have operands of its own.
func drawExpression(t *rapid.T, x Value, depth int) Value {
	y, name := drawOperand(t, depth), identifiers.Draw(t, "type")
	compared := &Cond{Op: rapid.SampledFrom(comparisons).Draw(t, "comparison"), Left: operandOf(x), Right: operandOf(y)}
	goPointer := TypeName{Name: "a/b." + name, Pointers: 1, StarsFirst: true}
	op := rapid.SampledFrom(arithmetic).Draw(t, "op")
	return rapid.SampledFrom([]Value{
		&Binary{Op: op, X: x, Y: y}, &Binary{Op: op, X: y, Y: x}, &Unary{Op: OpSub, X: y}, &Unary{Op: OpXor, X: x},
		&Condition{compared}, &Condition{&Cond{Op: OpOr, A: &Cond{Op: OpNot, A: compared}, B: compared}},
		&Element{X: x, Key: drawValue(t, depth)}, &Slice{X: x, High: y}, &Slice{X: x, Low: y}, &Slice{X: x, Low: y, High: y},
		&Call{Func: FuncLen, X: x}, &Call{Func: FuncContains, X: x, Text: y},
		&Cast{Type: TypeName{Name: name}, X: x}, &Cast{Type: TypeName{Name: "struct " + name, Pointers: 2}, X: y},
		&Cast{Type: goPointer, X: x}, &Assertion{X: x, Type: goPointer},
	}).Draw(t, "expression")
}

func drawValue(t *rapid.T, depth int) Value {
	x := drawLeaf(t)
	for range rapid.IntRange(0, depth).Draw(t, "depth") {
		if rapid.Bool().Draw(t, "computed") {
			x = drawExpression(t, x, depth/2)
			continue
		}
		n, member := rapid.Int64().Draw(t, "n"), drawName(t, identifiers)
		// After a bare name, a dot is part of that name.
		arrow := dottedName(x) != nil && !member.Quoted || rapid.Bool().Draw(t, "arrow")
		x = rapid.SampledFrom([]Value{
			&Member{X: x, Name: member, Arrow: arrow}, &Index{X: x, N: n}, &Deref{X: x}, &AddressOf{X: x}, &Entry{X: x}, &Memory{X: x, Offset: n},
		}).Draw(t, "operation")
	}
	return x
}

func drawSpec(t *rapid.T) *Spec {
	spec := &Spec{Point: drawPoint(t)}
	if names := rapid.IntRange(0, 2).Draw(t, "names"); names > 0 {
		spec.Event = bare(identifiers.Draw(t, "event"))
		if names > 1 {
			spec.Group = bare(identifiers.Draw(t, "group"))
		}
	}
	types := rapid.SampledFrom([]*Type{
		nil, {Kind: TypeHex}, {Kind: TypeSigned, Bits: 16, Count: 64}, {Kind: TypeString}, {Kind: TypeHexText}, {Kind: TypeSymbol}, {Kind: TypeBitfield, Width: 3, Offset: 5, Bits: 8},
	})
	for i := range rapid.IntRange(0, 3).Draw(t, "args") {
		arg := Arg{Value: drawValue(t, 4), Type: types.Draw(t, "type")}
		if rapid.Bool().Draw(t, "named") {
			arg.Name = bare(fmt.Sprint("v", i))
		}
		spec.Args = append(spec.Args, arg)
	}
	return spec
}

// checkReadsBack fails unless tree prints as text that parses to the same tree.
func checkReadsBack[T fmt.Stringer](t rapid.TB, tree T, parse func(string) (T, error)) {
	t.Helper()
	again, err := parse(tree.String())
	if err != nil {
		// Printing may add quotes and parentheses.
		if !strings.Contains(err.Error(), "limit") {
			t.Fatalf("%q: %v", tree, err)
		}
		return
	}
	if diff := cmp.Diff(tree, again, sameTree); diff != "" {
		t.Fatalf("%q:\n%s", tree, diff)
	}
}

func TestPrintedSpecParsesToTheSameTree(t *testing.T) {
	specs := rapid.Custom(drawSpec)
	for seed := range 1000 {
		checkReadsBack(t, specs.Example(seed), Parse)
	}
}

func fuzz[T fmt.Stringer](f *testing.F, parse func(string) (T, error)) {
	f.Helper()
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := parse(text)
		if err == nil {
			checkReadsBack(t, tree, parse)
			return
		}
		e, ok := errors.AsType[*Error](err)
		if !ok || e.Span.Start > e.Span.End || e.Span.End > len(text) || strings.ContainsAny(e.Detail(), "\x1b\r\x00") {
			t.Fatalf("bad error %#v", err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range points {
		f.Add(text)
	}
	for _, name := range sourceNames {
		f.Add("e=" + name + " x")
	}
	for text := range args {
		f.Add("f " + text)
	}
	for text := range expressions {
		f.Add("f " + text)
	}
	fuzz(f, Parse)
}

func FuzzParseFilter(f *testing.F) {
	for text := range filters {
		f.Add(text)
	}
	for text := range expressions {
		f.Add(text + " > 1")
	}
	fuzz(f, ParseFilter)
}

func FuzzQuote(f *testing.F) {
	for _, name := range append(sourceNames, "a b", "a;b", "x\n-:g/e", "0x10", "%a", "e=f", "f:3", `"`, "\xff", "f@a.c", "$x", "9", "operator=") {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || len(name) > 1000 {
			return
		}
		spec, err := Parse(Quote(name) + "%return " + QuoteValue(name) + ":u8")
		if err != nil || spec.Point.Name.Text != name || len(spec.Args) != 1 {
			t.Fatalf("%q reads back as %v, %v", name, spec, err)
		}
		if v, ok := spec.Args[0].Value.(*Variable); !ok || v.Name.Text != name {
			t.Fatalf("%q reads back as the value %v", name, spec.Args[0])
		}
	})
}
