package probespec

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// sameTree compares trees but for where they were in their text.
var sameTree = cmp.Options{
	cmpopts.IgnoreTypes(Span{}),
	cmpopts.IgnoreFields(Spec{}, "Text"),
	cmpopts.IgnoreFields(Filter{}, "Text"),
}

func bare(text string) Name   { return Name{Text: text} }
func quoted(text string) Name { return Name{Text: text, Quoted: true} }

var points = map[string]Point{
	"main":                    {Name: bare("main")},
	"pre*":                    {Name: bare("pre*")},
	"f@a-1.c":                 {Name: bare("f"), File: bare("a-1.c")},
	"f@@V2":                   {Name: bare("f@@V2")},
	"f+0":                     {Kind: AtOffset, Name: bare("f")},
	"f+0x10":                  {Kind: AtOffset, Name: bare("f"), Offset: 16},
	"0x401000":                {Kind: AtAddress, Address: 0x401000},
	"0x401000%return":         {Kind: AtAddress, Address: 0x401000, Return: true},
	"f%return":                {Name: bare("f"), Return: true},
	"f%return@a.c":            {Name: bare("f"), File: bare("a.c"), Return: true},
	"f@a.c:3":                 {Kind: AtLine, Name: bare("f"), File: bare("a.c"), Line: 3},
	"f:3@a.c":                 {Kind: AtLine, Name: bare("f"), File: bare("a.c"), Line: 3},
	"c++/01.c:010":            {Kind: AtLine, Name: bare("c++/01.c"), Line: 10},
	"f;n=g(a, b)*":            {Kind: AtPattern, Name: bare("f"), Pattern: "n=g(a, b)*"},
	"f;if(x*":                 {Kind: AtPattern, Name: bare("f"), Pattern: "if(x*"},
	`a.c;"return n;"`:         {Kind: AtPattern, Name: bare("a.c"), Pattern: "return n;"},
	"%python:function__entry": {Kind: AtUSDT, Provider: bare("python"), Name: bare("function__entry")},
	"%gc__*":                  {Kind: AtUSDT, Name: bare("gc__*")},
	`"operator=="`:            {Name: quoted("operator==")},
	`"a\nb"%return`:           {Name: quoted("a\nb"), Return: true},
	`f\@V1`:                   {Name: quoted("f@V1")},
	"T::operator%%return":     {Name: bare("T::operator%"), Return: true},
	"T::get() const%return":   {Name: bare("T::get() const"), Return: true},
}

// sourceNames must each read as one name with no quotes.
var sourceNames = []string{
	"ns::f(int, char const*)", "std::vector<int, std::allocator<int> >::push_back", "(anonymous namespace)::f",
	"T::operator<<(int)", "T::operator<", "T::operator->", "T::operator()", "T::operator[]", "T::operator+", "operator==",
	"operator=(T&&)", "operator new(unsigned long)", "T::f() const &&", "T::~T", "f[abi:cxx11]()", "f()::{lambda(int)#1}::operator()",
	"main.(*T).M", "net/http.(*conn).serve", "main.F[go.shape.struct { X int }]", "gopkg.in/yaml%2ev3.Unmarshal",
	"main.(*T).M-fm", "type:.eq.main.T", "main.größe", "f.isra.0",
	"<app::T as core::fmt::Debug>::fmt", "app::main::{{closure}}", "<fn(u8) -> u8 as app::T<'a>>::call",
}

func TestPoints(t *testing.T) {
	check := func(text string, want Point) {
		spec, err := Parse("g-1:e=" + text + "\tx")
		if err != nil {
			t.Errorf("%s: %v", text, err)
			return
		}
		if diff := cmp.Diff(want, spec.Point, sameTree); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
		if got := spec.Text[spec.Point.Start:spec.Point.End]; got != text || spec.Group.Text != "g-1" || spec.Event.Text != "e" || len(spec.Args) != 1 {
			t.Errorf("%s: read as %q, with the point at %q", text, spec, got)
		}
	}
	for text, want := range points {
		check(text, want)
	}
	for _, name := range sourceNames {
		check(name, Point{Name: bare(name)})
		if got := Quote(name); got != name {
			t.Errorf("Quote(%s) = %s", name, got)
		}
	}
}

func variable(name string) *Variable { return &Variable{Name: bare(name)} }

var args = map[string]Arg{
	"var=@counter":         {Name: bare("var"), Value: &Symbol{Name: bare("counter")}},
	"@sym+0:string":        {Value: &Symbol{Name: bare("sym"), HasOffset: true}, Type: &Type{Kind: TypeString}},
	"@sym@part-2.c-8":      {Value: &Symbol{Name: bare("sym"), File: bare("part-2.c"), Offset: -8, HasOffset: true}},
	"@a.io/b-c.n":          {Value: &Symbol{Name: bare("a.io/b-c.n")}},
	"@T<int, 2>::n:u":      {Value: &Symbol{Name: bare("T<int, 2>::n")}, Type: &Type{Kind: TypeUnsigned}},
	"@entry":               {Value: &Symbol{Name: bare("entry")}},
	"@s@part-2+8":          {Value: &Symbol{Name: bare("s"), File: bare("part-2"), Offset: 8, HasOffset: true}},
	"@entry(*p)":           {Value: &Entry{X: &Deref{X: variable("p")}}},
	"-u8(+0(%di)):x16[4]":  {Value: &Memory{Offset: -8, X: &Memory{X: &Register{Name: "di"}}}, Type: &Type{Kind: TypeHex, Bits: 16, Count: 4}},
	"@+-16:b4@8/32":        {Value: &FileOffset{Offset: -16}, Type: &Type{Kind: TypeBitfield, Width: 4, Offset: 8, Bits: 32}},
	"@0x1000:f64":          {Value: &Absolute{Address: 0x1000}, Type: &Type{Kind: TypeFloat, Bits: 64}},
	`\-42`:                 {Value: &Immediate{N: -42}},
	`\"a b"`:               {Value: &ImmediateString{Text: "a b"}},
	"$stack0":              {Value: &Builtin{Name: BuiltinStack, Numbered: true}},
	"$retval2->len":        {Value: &Member{X: &Builtin{Name: BuiltinRetval, N: 2, Numbered: true}, Name: bare("len"), Arrow: true}},
	"$delta(cycles:u)":     {Value: &Delta{Counter: "cycles:u"}},
	"$params":              {Value: &Builtin{Name: BuiltinParams}},
	"&s.a[3].b":            {Value: &AddressOf{X: &Member{X: &Index{X: variable("s.a"), N: 3}, Name: bare("b")}}},
	"(*p).x":               {Value: &Member{X: &Deref{X: variable("p")}, Name: bare("x")}},
	"n@a.c":                {Value: &Variable{Name: bare("n"), File: bare("a.c")}},
	`"a b"."c d"`:          {Value: &Member{X: &Variable{Name: quoted("a b")}, Name: quoted("c d")}},
	"~r0":                  {Value: variable("~r0")},
	anonymous + "n":        {Value: variable(anonymous + "n")},
	"+0( @sym ):string[2]": {Value: &Memory{X: &Symbol{Name: bare("sym")}}, Type: &Type{Kind: TypeString, Count: 2}},
}

func TestArgs(t *testing.T) {
	for text, want := range args {
		spec, err := Parse("f " + text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if diff := cmp.Diff([]Arg{want}, spec.Args, sameTree); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

// badSpecs marks each fault as ⟦fault⟧, and gives a part of what is said of it.
var badSpecs = map[string]string{
	"⟦⟧":                     "expected a function",
	"⟦@⟧counter":             "name a function first",
	"⟦my-event⟧=main":        "not a valid event name",
	"main⟦%retrun⟧":          "did you mean %return?",
	"main ⟦%return⟧":         "join it to the function",
	"main+4⟦%return⟧":        "only one of",
	"%a:b⟦%return⟧":          "a USDT probe takes no",
	"0x10⟦+4⟧":               "an address takes no",
	"f+⟦0xzz⟧":               "not a number",
	"⟦0x10000000000000000⟧":  "does not fit",
	"f:⟦99999999999⟧":        "not a line number",
	"f:0@⟦:⟧":                "expected a source file",
	"f:⟦⟧ x":                 "not a line number",
	" const &⟦⟧":             "expected a value",
	"f⟦(⟧int":                "never closed",
	`⟦"f⟧`:                   "never closed",
	"⟦‘⟧main’":               "typographic quote",
	"main x=⟦“⟧a”":           "typographic quote",
	"⟦'⟧main'":               "for the shell alone",
	"main⟦\u00a0⟧x":          "plain space",
	"f%return ret=⟦⟧":        "the shell swallowed it",
	"f%return ⟦:⟧s32":        "the shell swallowed it",
	"f%return +0(⟦)⟧:string": "the shell swallowed it",
	"f ⟦$retvl⟧":             "did you mean $retval?",
	"f ⟦$arg0⟧":              "counts from 1",
	"f ⟦$comm2⟧":             "unknown value",
	"f ⟦a=$params⟧":          "takes no name or type",
	"f *⟦$vars⟧":             "cannot be part of another",
	"f x:⟦strng⟧":            "did you mean string?",
	"f x:u8[⟦65⟧]":           "1 to 64 elements",
	"f x:⟦b9@0/8⟧":           "not a field of 8 bits",
	"f a[i⟦⟧":                `expected "]"`,
	"f ⟦a+b⟧":                "write (a + b)",
	"f ⟦q->cap-q->len⟧ c":    "write (q->cap - q->len)",
	"f c ⟦n=a - b:u8⟧ d":     "write n=(a - b):u8",
	"f ⟦i * 2⟧":              "write (i * 2)",
	"f ⟦i -1⟧":               "write (i - 1)",
	"f ⟦x=i<<2⟧":             "write x=(i << 2)",
	"f ⟦i == 2⟧":             "write (i == 2)",
	"f (a +⟦)⟧":              "expected a value",
	"f contains(a⟦)⟧":        `expected ","`,
	"f a=x ⟦a⟧=y":            "two values are named",
	"f ⟦a.b⟧=x":              "not a valid name",
	"f a⟦,⟧ b":               "spaces alone",
	"f ⟦42⟧":                 `\42 for a constant`,
}

func checkFaults(t *testing.T, cases map[string]string, parse func(string) error) {
	t.Helper()
	for marked, want := range cases {
		err, ok := errors.AsType[*Error](parse(strings.NewReplacer("⟦", "", "⟧", "").Replace(marked)))
		if !ok {
			t.Errorf("%s: no *Error", marked)
			continue
		}
		got := fmt.Sprintf("%s⟦%s⟧%s", err.Text[:err.Span.Start], err.Text[err.Span.Start:err.Span.End], err.Text[err.Span.End:])
		if said := err.Msg + "\n" + err.Detail(); got != marked || !strings.Contains(said, want) {
			t.Errorf("got %s: %s\nwant %s: %s", got, said, marked, want)
		}
	}
}

func TestBadSpecs(t *testing.T) {
	checkFaults(t, badSpecs, func(text string) error { _, err := Parse(text); return err })
}

func TestLimits(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("f", MaxLength+1),
		"f " + strings.Repeat("*", MaxDepth) + "p",
		"f " + strings.Repeat("+0(", 5000),
		"f p" + strings.Repeat("->next", MaxDepth),
	} {
		_, err := Parse(text)
		if specErr, ok := errors.AsType[*Error](err); !ok || !strings.Contains(specErr.Msg, "limit") || len(specErr.Detail()) > 1000 {
			t.Errorf("%.20s...: got %v, want a short error that names the limit", text, err)
		}
	}
	if _, err := ParseFilter(strings.Repeat("(", 5000)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("deep filter: %v", err)
	}
}

func TestDetailIsSafeAndAligned(t *testing.T) {
	err := &Error{Text: "é\x1b[0m\tbad", Span: Span{7, 10}, Hints: []string{"a\nb"}}
	if got, want := err.Detail(), "  é\\x1b[0m bad\n           ^^^\n  a\\nb\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(s string) (le, be string) {
		for _, r := range "\ufeff" + s {
			le, be = le+string([]byte{byte(r), byte(r >> 8)}), be+string([]byte{byte(r >> 8), byte(r)})
		}
		return le, be
	}
	le, be := utf16("# é\r\nmain a\r\n\r\nf%return\r\n")
	for _, file := range []string{
		"# c\nmain a\n\nf%return\n", "\ufeff# c\r\nmain a\r\n\r\nf%return", "  # c\r\tmain\ta \r \rf%return\r", le, be,
	} {
		lines, err := ParseFile("specs", strings.NewReader(file))
		if got := fmt.Sprint(lines); err != nil || got != "[{2 main a} {4 f%return}]" {
			t.Errorf("%q: got %s, %v", file, got, err)
		}
	}
	_, err := ParseFile("specs", strings.NewReader("main\r\n\r\nf x:u7\r\n"))
	if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), "specs:3: ") {
		t.Errorf("got %v, want an *Error at specs:3", err)
	}
}
