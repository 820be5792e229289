package namefilter

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	names := strings.Fields("strlen strtol _start main net/http.Get")
	for rule, want := range map[string]string{
		"str* & !strto*":        "strlen",
		"!_* & !(str* | *.Get)": "main",
		"main | str* & *len":    "strlen main",
		"[!sn_]*":               "main",
		"net*":                  "net/http.Get",
	} {
		f, err := Parse(rule)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !f(n) }), " "); got != want {
			t.Errorf("%s: got %s, want %s", rule, got, want)
		}
	}
	for _, rule := range []string{"", "a &", "(a", "a b", "[", strings.Repeat("(", 5000)} {
		if _, err := Parse(rule); err == nil {
			t.Errorf("%.10q parsed", rule)
		}
	}
}
