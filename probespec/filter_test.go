package probespec

import "testing"

// filters gives each filter as it prints, which shows how it was grouped.
var filters = map[string]string{
	"a<5||b>=-2&&!c":             "a < 5 || b >= -2 && !c",
	"(a==1||b==2)&&c!=0x10":      "(a == 1 || b == 2) && c != 16",
	"a==1&&(b==2&&c==3)":         "a == 1 && (b == 2 && c == 3)",
	`@entry("x") == ("y")`:       `@entry("x") == "y"`,
	"a+1<b*2||contains(s,'x')":   `(a + 1) < (b * 2) || contains(s, "x")`,
	"!(a==1)":                    "!a == 1",
	"(flags & 4) != 0":           "flags & 4 != 0",
	"flags&O_CREAT&&((n))":       "flags & O_CREAT && n",
	"$latency > 1.5ms":           "$latency > 1500000ns",
	"ratio <= -2.5e-3":           "ratio <= -2.5e-03",
	`path ~ "/a b/*" || c=='\n'`: `path ~ "/a b/*" || c == "\n"`,
	"(*p).a[2].b == Color::Red":  "(*p).a[2].b == Color::Red",
	"req->len>limit":             "req->len > limit",
	"n == 18446744073709551615":  "n == 18446744073709551615",
	"$delta(page-faults)>0":      "$delta(page-faults) > 0",
}

func TestFilters(t *testing.T) {
	for text, want := range filters {
		if f, err := ParseFilter(text); err != nil || f.String() != want {
			t.Errorf("%s: got %v, %v; want %s", text, f, err, want)
		}
	}
}

var badFilters = map[string]string{
	"⟦⟧":                          "expected a value",
	"a ⟦=⟧ 1":                     "compare with ==",
	"a == 1 ⟦a⟧nd b":              "the operators are",
	"a < 1 ⟦<⟧ 2":                 "expected an operator",
	"(a == 1⟦⟧":                   `expected ")"`,
	"a > ⟦10msec⟧":                "units of a duration",
	"a == ⟦18446744073709551616⟧": "does not fit",
	"s == ⟦“⟧x”":                  "typographic quote",
	"s == ⟦'x⟧":                   "never closed",
	" ⟦>⟧ 10ms":                   "the shell swallowed",
}

func TestBadFilters(t *testing.T) {
	checkFaults(t, badFilters, func(text string) error { _, err := ParseFilter(text); return err })
}
