package probespec

import (
	"fmt"
	"strings"
	"testing"
)

// expressions gives each value of a spec as it prints, which shows how it was grouped.
var expressions = map[string]string{
	"(r->cap-r->len)":             "(r->cap - r->len)",
	"(a + b*c << 2 | d)":          "(a + (b * c << 2) | d)",
	"(a<b)":                       "(a < b)",
	"(0xe+1)":                     "(14 + 1)",
	"(-a * ^b)":                   "((-(a)) * (^(b)))",
	"(@sym+8 + @sym + 8)":         "(@sym+8 + @sym + 8)",
	"(-8(%di))":                   "-8(%di)",
	"v[n-1]":                      "v[n - 1]",
	`m["key"].x`:                  `m["key"].x`,
	"$arg2[:(s32)$retval]":        "$arg2[:(s32)$retval]",
	"b[ 2 : ]":                    "b[2:]",
	"len(s.name)":                 "len(s.name)",
	"len(int)::calls":             "len(int)::calls",
	"((struct req*) ctx)->path":   "((struct req *)ctx)->path",
	"(char * const *)p":           "(char **)p",
	"(unsigned long)p->n":         "(unsigned long)p->n",
	"(std::vector<int> *)p":       "(std::vector<int> *)p",
	"((s.len)*2)":                 "(s.len * 2)",
	"(*main.Conn)($arg1).ID":      "(*main.Conn)($arg1).ID",
	"(p as *const app::Req).id":   "(*app::Req)(p).id",
	"err.(*io/fs.PathError).Path": "err.(*io/fs.PathError).Path",
	`(!ends_with(s,".go")||n>1)`:  `(!ends_with(s, ".go") || n > 1)`,
}

func TestExpressions(t *testing.T) {
	for text, want := range expressions {
		if spec, err := Parse("f " + text); err != nil || spec.String() != "f "+want {
			t.Errorf("%s: got %v, %v; want %s", text, spec, err, want)
		}
	}
}

func TestNamesAreWholeUntilSplit(t *testing.T) {
	for text, want := range map[string]string{"(a-b)": "(a - b)", "x=(p-n)->len:u8": "x=(p - n)->len:u8", "v[n/2]": "v[n / 2]", "(n%8)": "(n % 8)"} {
		spec, err := Parse("f " + text)
		if err != nil || strings.Contains(spec.Args[0].String(), " ") {
			t.Fatalf("%s: got %v, %v", text, spec, err)
		}
		if arg, ok := Split(spec.Text, spec.Args[0]); !ok || arg.String() != want {
			t.Errorf("%s splits to %v; want %s", text, arg, want)
		}
	}
}

func TestParseArgs(t *testing.T) {
	args, err := ParseArgs(`path, k=n/10:x,contains(s, ","),a==1`)
	if want := `[path k=(n / 10):x contains(s, ",") (a == 1)]`; err != nil || fmt.Sprint(args) != want {
		t.Errorf("got %v, %v; want %s", args, err, want)
	}
}
