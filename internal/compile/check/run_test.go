package check

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/ir/eval"
	"github.com/goprobe/goprobe/probespec"
)

// memory is what the test's probes read: "/ab" at 0, and the numbers 5 and 7 at 8.
const memory = "/ab\x00\x00\x00\x00\x00\x05\x00\x00\x00\x07\x00\x00\x00"

func testProbes() []ir.Probe {
	integer := func(n int64) ir.Value { return ir.Value{Kind: ir.Signed, Size: 4, X: ir.Const(n)} }
	text := ir.Value{Kind: ir.CString, X: ir.Const(0)}
	color := ir.Value{Kind: ir.Signed, Size: 4, X: ir.Const(-1), Enum: []ir.Enumerator{{Name: "Red", Value: -1}, {Name: "Blue", Value: 2}}}
	list := ir.Array(ir.Const(8), nil, 4, 2, ir.Value{Kind: ir.Signed, Size: 4, X: ir.Load(ir.Var(0), 4)})
	ratio := ir.Value{Kind: ir.Float, Size: 8, X: ir.FloatBits(2.5, 8)}
	none := ir.Field{Name: "None", Match: []uint64{0}, Value: ir.Value{Kind: ir.Label, Text: "None"}}
	first := []ir.Arg{
		{Name: "n", Value: integer(6)},
		{Name: "path", Source: "req->path", Value: text},
		{Name: "latency", Source: "$latency", Value: ir.Value{Kind: ir.Unsigned, Size: 8, X: ir.Const(11e6)}},
		{Name: "color", Value: color},
		{Name: "s", Value: ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: "ratio", Value: ratio}, {Name: "a", Value: list}}}},
		{Name: "opt", Value: ir.Value{Kind: ir.Choice, Size: 8, X: ir.Const(1), Fields: []ir.Field{none, {Name: "Some", Value: integer(4)}}}},
		{Name: "ptr", Value: ir.Value{Kind: ir.Hex, Size: 8, X: ir.Const(-1)}},
		{Name: "c", Value: ir.Value{Kind: ir.Char, Size: 1, X: ir.Const('a')}},
		{Name: "label", Value: ir.Value{Kind: ir.Label, Text: "abc"}},
	}
	second := []ir.Arg{{Name: "other", Value: integer(1)}, {Name: "n", Value: text}}
	return []ir.Probe{{Sites: []ir.Site{{Args: first}}}, {Sites: []ir.Site{{Args: second}}}}
}

func bindText(t *testing.T, text string) ([][]*ir.Expr, error) {
	t.Helper()
	f, err := probespec.ParseFilter(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return (&Run{Where: f}).Bind(testProbes())
}

func TestBind(t *testing.T) {
	plan, err := hit.NewPlan(testProbes(), hit.Options{MaxString: 6})
	if err != nil {
		t.Fatal(err)
	}
	// Each filter is listed under whether it holds at the first site, and at the second.
	for want, filters := range map[[2]bool][]string{
		{true, false}: {
			"n > -1", "5 < n", "n & 4", "n <= s.a[1]", `req->path ~ "/a*"`, `path ~ "/ab"`, "Color::Red == color", `color & Blue != "Red"`,
			"s.ratio >= 2", "opt == Some", "opt != None", "opt.Some > 3", "ptr != NULL && c == 'a'", "ptr > color", "!(other == 1)",
			"n*2 - s.a[1] == 5", "n - 7 < 0", "-n / 4 == -1", "n % -4 == 2", "1 << n == 64", "n << 64 == 0", "ptr / 2 > 0", "(s8)ptr == -1", "(n > 1) + 1 == 2",
			"color & (Red | Blue)", `contains(path, "ab")`, `ends_with(path, "b") && !ends_with(path, "a")`, "len(path) == 3", "opt.Some * 2 == 8",
			`label ~ "a*" || label != "abc"`,
		},
		{false, true}: {`n == "/ab"`, "!(n & 4)"},
		{true, true}:  {"$latency > 10ms || other == 1"},
		{false, false}: {
			"n == 6 && other == 1", "n & 1", "n <= s.a[0]", `path ~ "/a"`, "opt == None", "opt != Some", "opt.Some > 4", "s.ratio < -3", "ptr == -1",
			"n / (n - 6) == 0", "n / (n - 6) != 0", `contains(path, "ba")`,
		},
	} {
		for _, text := range filters {
			tests, err := bindText(t, text)
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			for i := range want {
				read := eval.Read(&plan.Sites[i].Layout, &eval.Thread{Memory: strings.NewReader(memory)}, nil)
				if got, _ := read.Test(tests[i][0]); got != want[i] {
					t.Errorf("%s is %v at site %d", text, got, i)
				}
			}
		}
	}
}

func TestTypeErrors(t *testing.T) {
	for _, c := range []struct{ text, at, says string }{
		{"n > 0 && latncy > 1", "latncy", "did you mean latency?"},
		{"path == 5", "5", "text in quotes"},
		{`path < "a"`, `path < "a"`, "no order"},
		{`path ~ "*.c"`, `"*.c"`, "matches a prefix"},
		{`ptr ~ "a*"`, "ptr", "needs a string"},
		{"path & 1", "path", "needs an integer"},
		{"ptr > 1.5", "1.5", "whole number"},
		{"color == Bleu", "Bleu", "did you mean Blue?"},
		{"opt == Nome", "Nome", "the cases are: None Some"},
		{"s == 1", "s", "the members are: ratio a"},
		{"s.rato > 1", "rato", "did you mean ratio?"},
		{"s.a[2] > 1", "s.a[2]", "reads 2 elements"},
		{"ptr->next == 0", "next", "pointers are not followed"},
		{"s.ratio < n", "s.ratio < n", "cannot compare a float with an integer"},
		{"1 + s.ratio > 1", "s.ratio", "+ needs an integer"},
		{`contains(ptr, "a")`, "ptr", "(char *)ptr"},
		{"contains(path, n)", "n", "text in quotes"},
		{"1 == 1", "1", "found a constant"},
	} {
		_, err := bindText(t, c.text)
		e, ok := errors.AsType[*probespec.Error](err)
		if !ok {
			t.Errorf("%s: got %v", c.text, err)
		} else if at, says := e.Text[e.Span.Start:e.Span.End], e.Msg+"\n"+e.Detail(); at != c.at || !strings.Contains(says, c.says) {
			t.Errorf("%s: want %q at %q, got %s", c.text, c.says, c.at, says)
		}
	}
}

func TestFlagsOfDefinedEvents(t *testing.T) {
	for text, want := range map[string]string{"n": "n=6", "s.a[1]": "s.a[1]=7", "half=n/2": "half=3", "n * s.a[0]": "n * s.a[0]=30"} {
		flags, err := ParseFlags(text)
		if err != nil {
			t.Fatal(err)
		}
		probes := testProbes()
		if _, err := (&Run{Flags: flags}).Bind(probes); err != nil {
			t.Fatal(err)
		}
		args := probes[0].Sites[0].Args
		arg := args[slices.IndexFunc(args, func(a ir.Arg) bool { return a.Name == flags[0].Name })]
		plan, err := hit.NewPlan(probes, hit.Options{MaxString: 6})
		if err != nil {
			t.Fatal(err)
		}
		read := eval.Read(&plan.Sites[0].Layout, &eval.Thread{Memory: strings.NewReader(memory)}, nil)
		name, number, _ := strings.Cut(want, "=")
		n, _ := strconv.ParseInt(number, 10, 64)
		if holds, _ := read.Test(ir.Apply(ir.OpEq, arg.Value.X, ir.Const(n))); !holds || arg.Name != name {
			t.Errorf("%s: got %s=%s, want %s", text, arg.Name, arg.Value.X, want)
		}
	}
}
