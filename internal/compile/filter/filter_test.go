package filter

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

func testProbes() []ir.Probe {
	integer := ir.Value{Kind: ir.Signed, Size: 4}
	text := ir.Value{Kind: ir.CString}
	color := ir.Value{Kind: ir.Signed, Size: 4, Enum: []ir.Enumerator{{Name: "Red", Value: -1}, {Name: "Blue", Value: 2}}}
	list := ir.Value{Kind: ir.List, Fields: []ir.Field{{Value: integer}, {Value: integer}}}
	first := []ir.Arg{
		{Name: "n", Value: integer},
		{Name: "path", Source: "req->path", Value: text},
		{Name: "latency", Source: "$latency", Value: ir.Value{Kind: ir.Latency}},
		{Name: "color", Value: color},
		{Name: "s", Value: ir.Value{Kind: ir.Struct, Fields: []ir.Field{{Name: "ratio", Value: ir.Value{Kind: ir.Float, Size: 8}}, {Name: "a", Value: list}}}},
		{Name: "opt", Value: ir.Value{Kind: ir.Choice, Size: 8, Fields: []ir.Field{{Name: "None", Match: []uint64{0}}, {Name: "Some", Value: integer}}}},
		{Name: "ptr", Value: ir.Value{Kind: ir.Hex, Size: 8}},
		{Name: "c", Value: ir.Value{Kind: ir.Char, Size: 1}},
		{Name: "label", Value: ir.Value{Kind: ir.Label, Text: "abc"}},
	}
	second := []ir.Arg{{Name: "other", Value: integer}, {Name: "n", Value: text}}
	return []ir.Probe{{Sites: []ir.Site{{Args: first}}}, {Sites: []ir.Site{{Args: second}}}}
}

func show(c *ir.Cond) string {
	operand := func(o ir.Operand) string {
		switch {
		case o.Mask != nil:
			return fmt.Sprint(o.Path, "&", *o.Mask)
		case o.Path != nil:
			return fmt.Sprint(o.Path)
		case o.Text != "":
			return o.Text
		case o.Float != 0:
			return fmt.Sprint(o.Float, "f")
		case o.Negative:
			return fmt.Sprint(int64(o.Int))
		}
		return fmt.Sprint(o.Int)
	}
	switch {
	case c == nil:
		return "never"
	case c.Test == ir.Not:
		return "!" + show(c.A)
	case c.A != nil:
		return "(" + show(c.A) + string(c.Test) + show(c.B) + ")"
	}
	return operand(c.Left) + string(c.Test) + operand(c.Right)
}

func bindText(t *testing.T, text string) ([][]*ir.Cond, error) {
	t.Helper()
	f, err := probespec.ParseFilter(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return Bind(f, testProbes())
}

func TestBind(t *testing.T) {
	for text, want := range map[string]string{
		"n > -1":                         "[0]>-1 never",
		`n == "x"`:                       "never [1]==x",
		"5 < n":                          "[0]>5 never",
		"n & 4":                          "[0]&4!=0 never",
		"n <= s.a[1]":                    "[0]<=[4 1 1] never",
		"$latency > 10ms || other == 1":  "[2]>10000000 [0]==1",
		"n == 1 && other == 1":           "never never",
		"!(other == 1)":                  "!never ![0]==1",
		`req->path ~ "/a*"`:              "[1]~/a never",
		`path ~ "/a"`:                    "[1]==/a never",
		"Color::Red == color":            "[3]==-1 never",
		`color & Blue != "Red"`:          "[3]&2!=-1 never",
		"s.ratio >= 2":                   "[4 0]>=2f never",
		"opt == None":                    "[5]==0 never",
		"opt != Some":                    "[5]==0 never",
		"opt.Some > 3":                   "(([5]>=0&&[5]!=0)&&[5 1]>3) never",
		"ptr != NULL && c == 'a'":        "([6]!=0&&[7]==97) never",
		`label ~ "a*" || label != "abc"`: "!never never",
	} {
		conds, err := bindText(t, text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := show(conds[0][0]) + " " + show(conds[1][0]); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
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
		{"path & 1", "path & 1", "needs an integer"},
		{"ptr > 1.5", "1.5", "whole number"},
		{"color == Bleu", "Bleu", "did you mean Blue?"},
		{"opt == Nome", "Nome", "the cases are: None Some"},
		{"s == 1", "s", "the members are: ratio a"},
		{"s.rato > 1", "rato", "did you mean ratio?"},
		{"s.a[2] > 1", "s.a[2]", "reads 2 elements"},
		{"ptr->next == 0", "next", "pointers are not followed"},
		{"s.ratio < n", "s.ratio < n", "cannot compare a float with an integer"},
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

func TestPaths(t *testing.T) {
	for name, want := range map[string]string{"n": "[[[0]] [[1]]]", "s.a[1]": "[[[4 1 1]] [[]]]", "req->path": "[[[1]] [[]]]"} {
		if paths, err := Paths(name, testProbes()); err != nil || fmt.Sprint(paths) != want {
			t.Errorf("%s: got %v, %v; want %s", name, paths, err, want)
		}
	}
	if _, err := Paths("absent", testProbes()); err == nil {
		t.Error("a name that no site has was resolved")
	}
}
